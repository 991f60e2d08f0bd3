#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "transforms/iterations.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// Within these, an index that is in range at both ends of a loop cannot wrap in between.
constexpr int64_t kLongestLoop = int64_t{1} << 40;
constexpr int64_t kLargestStep = int64_t{1} << 20;
/// Neither the sum nor the product of two numbers smaller than this overflows.
constexpr int64_t kSafeOperand = int64_t{1} << 31;

class Hoister {
 public:
  explicit Hoister(scf::ForOp loop) : loop_(loop), builder_(loop) {}

  void run() {
    SmallVector<Operation*> tests;
    // Not those inside branches, which may be what keeps their indexes in range.
    for (Operation& op : llvm::make_early_inc_range(*loop_.getBody())) {
      if (hoist(op)) tests.push_back(&op);
    }
    if (tests.empty()) return;
    requireBelow(loop_.getUpperBound(), indexConstant(builder_, kLongestLoop));

    auto choice =
        scf::IfOp::create(builder_, loop_.getLoc(), loop_.getResultTypes(), passes_, true, true);
    loop_->replaceAllUsesWith(choice);
    builder_.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(builder_, loop_.getLoc(), builder_.clone(*loop_)->getResults());
    loop_->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
    builder_.setInsertionPointToEnd(choice.thenBlock());
    scf::YieldOp::create(builder_, loop_.getLoc(), loop_.getResults());
    for (Operation* test : tests) {
      if (auto check = dyn_cast<CheckIndexOp>(test)) check.replaceAllUsesWith(check.getIndex());
      test->erase();
    }
    eraseDeadOperations(*loop_.getBody());
  }

 private:
  bool hoist(Operation& op) {
    if (auto check = dyn_cast<CheckIndexOp>(op)) {
      if (!isLinear(check.getIndex()) || !canMoveBefore(check.getExtent(), loop_)) return false;
      requireAtBothEnds(check.getIndex(), 0, atIteration(check.getExtent(), loop_.getLowerBound()));
      return true;
    }
    auto failure = dyn_cast<FailIfOp>(op);
    auto overflows = failure ? failure.getCondition().getDefiningOp<OverflowsOp>() : nullptr;
    if (!overflows || !isLinear(overflows.getA()) || !isLinear(overflows.getB())) return false;
    for (const Value operand : overflows->getOperands()) {
      requireAtBothEnds(operand, kSafeOperand, indexConstant(builder_, 2 * kSafeOperand));
    }
    return true;
  }

  /// Whether it is a small multiple of the counter plus what the loop does not change.
  bool isLinear(Value index) {
    const Counter counter = counterOf(analysis_, loop_);
    const Polynomial value = analysis_.polynomialOf(index);
    const std::optional<int64_t> step = counter.stepOf(value).asConstant();
    return step && std::abs(*step) <= kLargestStep && counter.isLinear(value) &&
           counter.isInvariant(analysis_, counter.startOf(value));
  }

  /// Computes `value` before the loop, for one value of the counter.
  Value atIteration(Value value, Value counter) {
    IRMapping copies;
    copies.map(loop_.getInductionVar(), counter);
    return copy(value, copies);
  }
  Value copy(Value value, IRMapping& copies) {
    if (!copies.contains(value) && !loop_.isDefinedOutsideOfLoop(value)) {
      for (const Value operand : value.getDefiningOp()->getOperands()) copy(operand, copies);
      builder_.clone(*value.getDefiningOp(), copies);
    }
    return copies.lookupOrDefault(value);
  }

  Value plus(Value value, int64_t shift) {
    return arith::AddIOp::create(builder_, loop_.getLoc(), value, indexConstant(builder_, shift));
  }

  void requireAtBothEnds(Value index, int64_t shift, Value end) {
    for (const Value counter : {Value(loop_.getLowerBound()), plus(loop_.getUpperBound(), -1)}) {
      requireBelow(plus(atIteration(index, counter), shift), end);
    }
  }

  /// As unsigned numbers, so a negative one is not.
  void requireBelow(Value value, Value end) {
    const Location location = loop_.getLoc();
    const auto asUnsigned = [&](Value index) -> Value {
      return MapOp::create(builder_, location, builder_.getIntegerType(64, false), "astype", index);
    };
    const auto test = [&](StringRef function, Value a, Value b) -> Value {
      return MapOp::create(builder_, location, builder_.getI1Type(), function, ValueRange{a, b});
    };
    const Value left = asUnsigned(value);
    const Value isBelow = test("less", left, asUnsigned(end));
    passes_ = passes_ ? test("logical_and", passes_, isBelow) : isBelow;
  }

  scf::ForOp loop_;
  OpBuilder builder_;
  IndexAnalysis analysis_;
  Value passes_;
};

}  // namespace

void hoistIndexTests(Block& block) {
  for (scf::ForOp loop : llvm::to_vector(block.getOps<scf::ForOp>())) {
    // Only such a loop is tight enough for tests to matter, and small enough to compile twice.
    if (hasOnlyScalars(*loop.getBody())) Hoister(loop).run();
  }
}

}  // namespace nf::transforms
