#include "dialect/builders.h"
#include "dialect/threads.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::ir {

using namespace mlir;

namespace {

using Values = SmallVector<Value>;

class Liveness {
 public:
  Liveness(Operation* root, std::optional<ValueRange> copies) {
    root->walk([&](Operation* op) {
      if (isa<WriteOp, SetOp, ScatterOp>(op)) {
        const Value buffer = bufferOf(op->getOperands().back());
        if (buffer.getDefiningOp<AllocOp>()) return writes_[buffer].push_back(op);
      }
      if (const Value buffer = isa<LoadOp>(op) ? nullptr : ElementAccess(op).buffer) {
        if (isa_and_present<AllocOp, SharedOp>(buffer.getDefiningOp()) ||
            (copies && llvm::is_contained(*copies, buffer)))
          return writes_[buffer].push_back(op);
      }
      if (copies && isa<CheckIndexOp, FailIfOp>(op)) return;
      if (op->hasTrait<OpTrait::IsTerminator>() && isControl(op->getParentOp())) return;
      // A `while` may never end.
      if (isa<scf::WhileOp, EndOp, func::ReturnOp>(op) ||
          (!isControl(op) && !wouldOpBeTriviallyDead(op)))
        keep(op);
    });
    while (!pending_.empty()) follow(pending_.pop_back_val());
  }

  bool has(Value value) const { return values_.contains(value); }
  bool has(Operation* op) const { return ops_.contains(op); }

 private:
  void keep(Operation* op) {
    if (op == nullptr || !ops_.insert(op).second) return;
    keep(op->getParentOp());
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      pending_.push_back(loop.getConditionOp().getCondition());
    llvm::append_range(pending_, ownOperandsOf(op));
  }

  /// A loop carries a value in all its places or in none.
  void follow(Value value) {
    if (!values_.insert(value).second) return;
    Operation* op =
        isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
    keep(op);
    for (Operation* write : writes_.lookup(value)) keep(write);
    pending_.append(originsOf(value));
    for (size_t i = 0; isLoop(op) && i < op->getNumResults(); ++i) {
      const Values places = {carriedBy(op)[i], op->getResult(i)};
      if (llvm::is_contained(places, value)) pending_.append(places);
    }
  }

  llvm::DenseMap<Value, SmallVector<Operation*>> writes_;
  llvm::DenseSet<Value> values_;
  llvm::DenseSet<Operation*> ops_;
  Values pending_;
};

void shorten(Operation* op, const llvm::BitVector& isDropped) {
  Values kept;
  SmallVector<Value> operands(ownOperandsOf(op));
  for (const OpResult result : op->getResults()) {
    if (isDropped[result.getResultNumber()]) continue;
    kept.push_back(result);
    if (isLoop(op)) operands.push_back(initialOf(op)[result.getResultNumber()]);
  }
  const auto amongLast = [&](unsigned count) {
    llvm::BitVector bits(count);
    for (const unsigned i : isDropped.set_bits()) bits.set(count - isDropped.size() + i);
    return bits;
  };
  OperationState state(op->getLoc(), op->getName(), operands, ValueRange(kept).getTypes(),
                       op->getAttrs());
  for (Region& region : op->getRegions()) {
    Block& block = region.front();
    block.back().eraseOperands(amongLast(block.back().getNumOperands()));
    if (isLoop(op)) {
      const llvm::BitVector arguments = amongLast(block.getNumArguments());
      for (const unsigned i : arguments.set_bits()) block.getArgument(i).dropAllUses();
      block.eraseArguments(arguments);
    }
    state.addRegion()->takeBody(region);
  }
  Operation* shorter = OpBuilder(op).create(state);
  for (auto [old, result] : llvm::zip(kept, shorter->getResults())) old.replaceAllUsesWith(result);
  op->dropAllUses();
  op->erase();
}

}  // namespace

void dropUnused(Operation* function, std::optional<ValueRange> copies) {
  const Liveness live(function, copies);
  SmallVector<Operation*> dead;
  SmallVector<std::pair<Operation*, llvm::BitVector>> shortened;
  bodyOf(function).walk([&](Operation* op) {
    if (!live.has(op) && !op->hasTrait<OpTrait::IsTerminator>()) return dead.push_back(op);
    llvm::BitVector isDropped;
    for (const Value result : op->getResults()) isDropped.push_back(!live.has(result));
    if (isControl(op) && isDropped.any()) shortened.emplace_back(op, isDropped);
  });
  for (Operation* op : dead) {
    op->dropAllDefinedValueUses();
    op->erase();
  }
  for (const auto& [op, isDropped] : shortened) shorten(op, isDropped);
}

}  // namespace nf::ir
