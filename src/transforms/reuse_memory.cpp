#include "dialect/builders.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

void renameAfterSwaps(Block& block) {
  llvm::DenseMap<Value, Value> holder;
  for (Operation& op : llvm::make_early_inc_range(block)) {
    if (auto swap = dyn_cast<SwapOp>(op)) {
      const Value first = holder.lookup_or(swap.getFirst(), swap.getFirst());
      const Value second = holder.lookup_or(swap.getSecond(), swap.getSecond());
      holder[swap.getFirst()] = second;
      holder[swap.getSecond()] = first;
      swap.erase();
      continue;
    }
    for (OpOperand& operand : op.getOpOperands()) {
      operand.set(holder.lookup_or(operand.get(), operand.get()));
    }
  }
}

class Recycler {
 public:
  explicit Recycler(Block& block) : block_(block) {
    for (Operation& op : block) {
      for (Value operand : op.getOperands()) {
        const bool isOwn = lastUse_.contains(operand) ||
                           (operand.getParentBlock() == &block && staysInBlock(operand));
        if (isOwn) lastUse_[operand] = &op;
      }
    }
  }

  void run() {
    for (Operation& op : block_) {
      if (!isa<DispatchOp, CallRoutineOp>(op)) continue;
      for (OpOperand& operand : op.getOpOperands()) {
        Value buffer = operand.get();
        if (!buffer.getDefiningOp<AllocOp>() || inUse_.contains(buffer)) continue;
        const bool isOwn = lastUse_.contains(buffer);
        if (!isOwn && !isFirstUse(op, buffer)) continue;
        Value dead = findOverwritten(operand);
        if (!dead && isOwn) dead = takeFree(buffer);
        if (!dead) continue;
        if (Operation* last = lastUse_.lookup(buffer)) {
          lastUse_[dead] = last;
        } else {
          lastUse_.erase(dead);
        }
        buffer.replaceAllUsesWith(dead);
      }
      for (const Value operand : op.getOperands()) {
        if (!lastUse_.contains(operand)) continue;
        inUse_.insert(operand);
        if (lastUse_[operand] == &op && !llvm::is_contained(free_, operand))
          free_.push_back(operand);
      }
    }
  }

 private:
  bool haveOneSize(Value a, Value b) {
    const auto bytes = [&](Value buffer) {
      return analysis_.polynomialOf(buffer.getDefiningOp()->getOperands().back());
    };
    return bytes(a) == bytes(b);
  }

  bool isFirstUse(Operation& op, Value buffer) {
    return buffer.getParentBlock() == &block_ &&
           llvm::none_of(buffer.getUsers(), [&](Operation* user) {
             return block_.findAncestorOpInBlock(*user)->isBeforeInBlock(&op);
           });
  }

  /// Overwriting an input as it is read keeps one array fewer in the cache.
  Value findOverwritten(OpOperand& fresh) {
    if (auto dispatch = dyn_cast<DispatchOp>(fresh.getOwner())) {
      const OperandRange buffers = dispatch.getBuffers();
      const int32_t own =
          dispatch.getFootprints()[fresh.getOperandNumber() - buffers.getBeginOperandIndex()];
      for (auto [input, footprint] : llvm::zip(buffers, dispatch.getFootprints())) {
        const bool holdsValues = inUse_.contains(input) || input.getDefiningOp<TakeOp>();
        if (own >= 0 && footprint == own && holdsValues && lastUse_.lookup(input) == dispatch &&
            llvm::count(buffers, input) == 1 && haveOneSize(input, fresh.get())) {
          return input;
        }
      }
    }
    return nullptr;
  }

  /// The most recently used is the most likely to be in the cache.
  Value takeFree(Value fresh) {
    for (const auto* candidate = free_.end(); candidate != free_.begin();) {
      const Value dead = *--candidate;
      if (!haveOneSize(dead, fresh)) continue;
      free_.erase(candidate);
      return dead;
    }
    return nullptr;
  }

  Block& block_;
  IndexAnalysis analysis_;
  llvm::DenseMap<Value, Operation*> lastUse_;
  llvm::DenseSet<Value> inUse_;
  SmallVector<Value> free_;
};

}  // namespace

void reuseMemory(Block& block) {
  renameAfterSwaps(block);
  Recycler(block).run();
  eraseDeadOperations(block);
}

}  // namespace nf::transforms
