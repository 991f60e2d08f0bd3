#include "dialect/aliases.h"
#include "dialect/builders.h"
#include "dialect/control.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;
using Values = SmallVector<Value>;

/// Elsewhere a launch for each scalar would cost more than waiting once.
bool hasArrayWork(Block& block) {
  return llvm::any_of(block.getOps<WriteOp>(), [](WriteOp write) {
    return rankOf(write.getView().getType()) > 0 || write.getValue().getDefiningOp<ReduceOp>();
  });
}

bool isNumber(Value value) { return isa<FloatType, ComplexType, IntegerType>(value.getType()); }

/// What a scalar is made from, if the device could make it.
Values sourcesOf(Value value) {
  if (auto map = value.getDefiningOp<MapOp>()) return map.getInputs();
  Values sources(originsOf(value));
  const auto result = dyn_cast<OpResult>(value);
  if (result && isa<scf::WhileOp>(result.getOwner()))
    sources.push_back(initialOf(result.getOwner())[result.getResultNumber()]);
  return sources;
}

class Mover {
 public:
  explicit Mover(Operation* function) : function_(function) {
    function->walk([&](Block* block) {
      if (hasArrayWork(*block)) withArrayWork_.insert(block);
    });
    findWhatStays();
    findWhatMoves();
  }

  void run() {
    SmallVector<Operation*> users;
    function_->walk([&](Operation* op) {
      if (isa<SplatOp>(op) ? moves_.contains(op->getOperand(0)) : isLaunched(op))
        users.push_back(op);
    });
    for (Operation* op : users) {
      OpBuilder builder(op);
      const Value value = onDevice(builder, op->getOperand(0));
      if (auto splat = dyn_cast<SplatOp>(op)) {
        splat.replaceAllUsesWith(rearranged(builder, value, splat.getExtents(), {}));
      } else {
        WriteOp::create(builder, op->getLoc(), value, op->getOperand(1));
        op->erase();
      }
    }
    // Only now, so that they come after every read of what they replace.
    while (!unfinished_.empty()) passOnAll(unfinished_.pop_back_val());
    for (auto [end, value, home] : finalWrites_) {
      OpBuilder builder(end);
      WriteOp::create(builder, end->getLoc(), value,
                      viewOf(builder, home, elementTypeOf(value.getType())));
    }
    dropUnused(function_);
    function_->walk([](Block* block) { mergeEqualViews(*block); });
  }

 private:
  bool isLaunched(Operation* op) const {
    return isa<SetOp>(op) && withArrayWork_.contains(op->getBlock());
  }

  /// Those that the host needs anyway, for a test, an index or a call.
  void findWhatStays() {
    Values pending;
    function_->walk([&](Operation* op) {
      if (isa<SplatOp>(op) || isLaunched(op)) return;
      ValueRange needed = ownOperandsOf(op);
      if (isa<MapOp>(op) && isNumber(op->getResult(0)) && withArrayWork_.contains(op->getBlock()))
        return;
      if (op->hasTrait<OpTrait::IsTerminator>() && isControl(op->getParentOp()) &&
          doesArrayWork(op->getParentOp())) {
        needed = needed.take_front(isa<scf::ConditionOp>(op) ? 1 : 0);
      }
      llvm::append_range(pending, needed);
    });
    while (!pending.empty()) {
      const Value value = pending.pop_back_val();
      if (stays_.insert(value).second) pending.append(sourcesOf(value));
    }
  }

  bool doesArrayWork(Operation* control) const {
    const auto look = [&](Block* block) {
      return withArrayWork_.contains(block) ? WalkResult::interrupt() : WalkResult::advance();
    };
    return control->walk(look).wasInterrupted();
  }

  void findWhatMoves() {
    for (size_t known = 1; std::exchange(known, moves_.size()) != moves_.size();) {
      function_->walk([&](Operation* op) {
        for (const OpResult result : op->getResults()) {
          if (!isNumber(result) || stays_.contains(result)) continue;
          const bool isLoaded = isa<GetOp>(op) && withArrayWork_.contains(op->getBlock());
          if (!isLoaded &&
              llvm::none_of(sourcesOf(result), [&](Value one) { return moves_.contains(one); }))
            continue;
          moves_.insert(result);
          if (isLoop(op)) moves_.insert(carriedBy(op)[result.getResultNumber()]);
        }
      });
    }
  }

  static Value viewOf(OpBuilder& builder, Value buffer, Type element) {
    return ViewOp::create(builder, buffer.getLoc(), builder.getType<ViewType>(0, element), buffer,
                          indexConstant(builder, 0), ValueRange(), ValueRange(), true);
  }

  /// As an array value without axes.
  Value onDevice(OpBuilder& builder, Value scalar) {
    const Location location = scalar.getLoc();
    const Type type = valueType(0, typeOf(scalar.getContext(), dtypeOf(scalar.getType())));
    if (!moves_.contains(scalar)) {
      if (scalar.getType().isIndex())
        scalar = MapOp::create(builder, location, elementTypeOf(type), "astype", scalar);
      return SplatOp::create(builder, location, type, scalar, ValueRange());
    }
    return ReadOp::create(builder, location, type,
                          viewOf(builder, homeOf(scalar), scalar.getType()));
  }

  /// The buffer that holds it. Later passes do away with those that need not exist.
  Value homeOf(Value scalar) {
    if (const auto carried = dyn_cast<BlockArgument>(scalar)) {
      Operation* loop = carried.getOwner()->getParentOp();
      return homeOf(loop->getResult(carried.getArgNumber() - (isa<scf::ForOp>(loop) ? 1 : 0)));
    }
    if (const Value known = homes_.lookup(scalar)) return known;
    Operation* op = scalar.getDefiningOp();
    OpBuilder builder(op);
    ViewOp view = allocateArray(builder, {}, scalar.getType());
    homes_[scalar] = view.getBuffer();
    const Type type = valueTypeOf(view.getType());
    Value value;
    if (auto map = dyn_cast<MapOp>(op)) {
      const auto inputs = llvm::map_to_vector(
          map.getInputs(), [&](Value input) { return onDevice(builder, input); });
      value = MapOp::create(builder, op->getLoc(), type, map.getFunction(), inputs);
    } else if (isa<GetOp>(op)) {
      value = ReadOp::create(builder, op->getLoc(), type, op->getOperand(0));
    } else {
      unfinished_.push_back(cast<OpResult>(scalar));
      if (isLoop(op))
        value = onDevice(builder, initialOf(op)[cast<OpResult>(scalar).getResultNumber()]);
    }
    if (value) WriteOp::create(builder, op->getLoc(), value, view);
    return view.getBuffer();
  }

  void passOnAll(OpResult result) {
    for (Block* block : blocksOf(result.getOwner())) {
      OpBuilder builder(&block->back());
      const Value value = onDevice(builder, passedOnBy(*block)[result.getResultNumber()]);
      finalWrites_.emplace_back(&block->back(), value, homes_.lookup(result));
    }
  }

  Operation* function_;
  llvm::DenseSet<Block*> withArrayWork_;
  llvm::DenseSet<Value> stays_;
  llvm::DenseSet<Value> moves_;
  llvm::DenseMap<Value, Value> homes_;
  SmallVector<OpResult> unfinished_;
  SmallVector<std::tuple<Operation*, Value, Value>> finalWrites_;
};

}  // namespace

void keepScalarsOnDevice(Block& block) {
  if (isa<func::FuncOp>(block.getParentOp())) Mover(block.getParentOp()).run();
}

}  // namespace nf::transforms
