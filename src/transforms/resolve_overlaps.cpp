#include "dialect/builders.h"
#include "dialect/overlap.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// How many times smaller than a result its inputs must be for them to be copied instead.
constexpr double kLeastSaving = 4;

class Resolver {
 public:
  explicit Resolver(Block& block) : ops_(llvm::to_vector(llvm::make_pointer_range(block))) {
    for (auto [position, op] : llvm::enumerate(ops_)) positions_[op] = position;
    for (Operation* op : llvm::reverse(ops_)) {
      size_t last = positions_[op];
      if (op->getNumResults() == 1 && isa<RankedTensorType>(op->getResult(0).getType())) {
        for (Operation* user : op->getUsers()) last = std::max(last, lastNeeded_.lookup(user));
      }
      lastNeeded_[op] = last;
    }
  }

  void run() {
    for (Operation* op : ops_) {
      if (isRead(op)) {
        openReads_.push_back(op);
      } else if (isStatement(op)) {
        const Access written = accessOf(analysis_, op);
        protectEarlierReads(op, [&](Operation* read) {
          return analysis_.mayAlias(bufferOf(read->getOperand(0)), written.buffer) &&
                 overlapOf(analysis_, accessOf(analysis_, read), written) != Overlap::None;
        });
        if (isa<RoutineOp>(op) || !overwritesOwnInput(op)) continue;
        if (auto write = dyn_cast<WriteOp>(op)) {
          if (!saveSmallInputs(write)) writeOutOfPlace(write);
        } else {
          storeInputs(cast<ScatterOp>(op));
        }
      } else if (isBarrier(op)) {
        protectEarlierReads(op, [&](Operation* read) {
          return mayWrite(analysis_, op, bufferOf(read->getOperand(0)));
        });
      }
    }
  }

 private:
  /// Saves whatever was read before `op` overwrites it and is still needed afterwards.
  void protectEarlierReads(Operation* op, function_ref<bool(Operation* read)> overwrites) {
    const size_t now = positions_[op];
    llvm::erase_if(openReads_, [&](Operation* read) {
      if (lastNeeded_[read] <= now) return true;
      if (!overwrites(read)) return false;
      storeWhatOutlives(read->getResult(0), now);
      return true;
    });
  }

  /// Stores the latest results that it can, since those are usually the fewest.
  void storeWhatOutlives(Value read, size_t now) {
    llvm::SetVector<Value> derived;
    derived.insert(read);
    for (size_t i = 0; i < derived.size(); ++i) {
      const Value value = derived[i];
      // The operations that this pass adds have no position, and count as early.
      if (llvm::any_of(value.getUsers(), [&](auto* op) { return positions_.lookup(op) > now; })) {
        explain(value.getLoc(), "stored, because what it reads is overwritten before it is used");
        storeInTemporary(analysis_, value);
        continue;
      }
      for (Operation* user : value.getUsers()) derived.insert_range(user->getResults());
    }
  }

  bool overwritesOwnInput(Operation* statement) {
    const Footprint footprint = footprintOf(analysis_, statement);
    return llvm::any_of(llvm::drop_begin(footprint.accesses), [&](const Access& read) {
      return overlapOf(analysis_, footprint.accesses.front(), read) == Overlap::Possible;
    });
  }

  /// The extents that a read really goes through, and where each is among those it is broadcast to.
  std::pair<SmallVector<Value>, SmallVector<int32_t>> distinctPart(ReadOp read) {
    auto reindex = read.getView().getDefiningOp<ReindexOp>();
    const bool isPlain = reindex && reindex.getSource().getDefiningOp<ViewOp>();
    std::pair<SmallVector<Value>, SmallVector<int32_t>> part;
    for (auto [axis, extent] : llvm::enumerate(analysis_.extentValuesOf(read))) {
      if (isPlain && !llvm::is_contained(reindex.getAxes(), axis)) continue;
      part.first.push_back(extent);
      part.second.push_back(static_cast<int32_t>(axis));
    }
    return part;
  }

  /// In `a -= a[0]`, copying the row is enough.
  bool saveSmallInputs(WriteOp write) {
    const Footprint footprint = footprintOf(analysis_, write);
    llvm::SetVector<ReadOp> reads;
    double volume = 0;
    for (const Access& access : llvm::drop_begin(footprint.accesses)) {
      if (overlapOf(analysis_, footprint.accesses.front(), access) != Overlap::Possible) continue;
      if (!access.read) return false;
      if (reads.insert(access.read)) {
        volume += analysis_.typicalVolume(analysis_.polynomialsOf(distinctPart(access.read).first));
      }
    }
    if (volume * kLeastSaving > analysis_.typicalVolume(footprint.accesses.front().space)) {
      return false;
    }
    for (ReadOp read : reads) {
      OpBuilder builder(read->getNextNode());
      const auto [extents, axes] = distinctPart(read);
      SmallVector<int32_t> inverse(rankOf(read.getType()), -1);
      for (auto [own, axis] : llvm::enumerate(axes)) inverse[axis] = static_cast<int32_t>(own);
      const Value part = rearranged(builder, read, extents, inverse);
      read.getResult().replaceAllUsesExcept(
          rearranged(builder, part, analysis_.extentValuesOf(read), axes), part.getDefiningOp());
      explain(read.getLoc(), "stored, because it is overwritten while it is in use");
      storeInTemporary(analysis_, part);
    }
    return true;
  }

  void writeOutOfPlace(WriteOp write) {
    OpBuilder builder(write);
    const Location location = write.getLoc();
    const Value value = write.getValue();
    const Type element = elementTypeOf(value.getType());
    ViewOp root = rootOf(write.getView());
    if (root.getWhole() && staysInBlock(root.getBuffer()) &&
        coverageOf(analysis_, write.getView()) <= Coverage::Interior) {
      // Copying the border along is cheaper than copying the interior back.
      const Value before = ReadOp::create(builder, location, valueTypeOf(root.getType()), root);
      ViewOp fresh = allocateArray(builder, root.getExtents(), element);
      write->setOperands({contentsAfter(builder, write, before), fresh});
      builder.setInsertionPointAfter(write);
      SwapOp::create(builder, location, root.getBuffer(), fresh.getBuffer());
      return;
    }
    storeFirst(write.getValueMutable());
  }

  void storeInputs(ScatterOp scatter) {
    storeFirst(scatter.getValueMutable());
    if (overwritesOwnInput(scatter)) storeFirst(scatter.getOffsetsMutable());
  }

  void storeFirst(OpOperand& input) {
    OpBuilder builder(input.getOwner());
    const Location location = input.getOwner()->getLoc();
    const Value value = input.get();
    explain(location, "copied through a temporary, because it may overwrite what it reads");
    const Value temporary =
        allocateArray(builder, analysis_.extentValuesOf(value), elementTypeOf(value.getType()));
    WriteOp::create(builder, location, value, temporary);
    input.assign(ReadOp::create(builder, location, value.getType(), temporary));
  }

  IndexAnalysis analysis_;
  SmallVector<Operation*> ops_;
  llvm::DenseMap<Operation*, size_t> positions_;
  /// The position of the last statement that computes an operation.
  llvm::DenseMap<Operation*, size_t> lastNeeded_;
  SmallVector<Operation*> openReads_;
};

}  // namespace

void resolveOverlaps(Block& block) {
  Resolver(block).run();
  eraseDeadOperations(block);
}

}  // namespace nf::transforms
