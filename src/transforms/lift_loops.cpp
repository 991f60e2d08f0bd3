#include "dialect/builders.h"
#include "dialect/control.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "transforms/iterations.h"
#include "transforms/loop_axis.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// A launch cannot be interrupted, so a long loop is lifted in blocks of about this many points.
constexpr int64_t kPointsInBlock = int64_t{1} << 25;
/// Unless that would leave vectors along the new axis partly empty.
constexpr int64_t kLeastInnermost = 64;
/// How many times larger than what the loop writes anyway a temporary may become.
constexpr int64_t kMaxGrowth = 64;
/// All of an ordered loop's body goes into one kernel.
constexpr int kMaxOrderedOperations = 400;

/// Whether it is worth a closer look, which takes a copy.
bool hasOnlyPlainCode(scf::ForOp loop) {
  return !anyWithin(loop, [](Operation* op) {
    const bool isPlain = isa<scf::ForOp>(op)
                             ? op->getNumResults() == 0
                             : isa<AllocOp, ReadOp, GatherOp, WriteOp, GetOp, SetOp>(op) ||
                                   (op->getNumRegions() == 0 && isMemoryEffectFree(op));
    return !isPlain;
  });
}

/// The statements of one loop, and what may be done with them.
class Body {
 public:
  explicit Body(scf::ForOp loop) : loop_(loop), counter_(counterOf(analysis_, loop)) {
    for (const WriteOp write : loop.getOps<WriteOp>()) {
      for (const Access& access :
           statements_.emplace_back(footprintOf(analysis_, write)).accesses) {
        if (loop.isDefinedOutsideOfLoop(access.buffer)) shared_.push_back(access);
      }
    }
  }

  Iterations iterations() const { return relateIterations(analysis_, shared_, counter_); }

  /// Whether each temporary is about as small as something that an iteration leaves behind.
  bool hasSmallTemporaries() {
    return llvm::all_of(loop_.getOps<AllocOp>(), [&](AllocOp alloc) {
      Index sizes;
      double growth = 1;
      for (const Polynomial& extent : analysis_.extentsOf(alloc->user_begin()->getResult(0))) {
        const std::optional<int64_t> constant = extent.asConstant();
        growth *= static_cast<double>(constant.value_or(1));
        if (!constant) sizes.push_back(extent);
      }
      return growth <= kMaxGrowth && llvm::any_of(shared_, [&](const Access& access) {
               if (!access.writes) return false;
               return llvm::all_of(sizes, [&](const Polynomial& size) {
                 return llvm::count(sizes, size) <= llvm::count(access.space, size);
               });
             });
    });
  }

  /// Whether the statements can be one kernel, with enough points for its vectors.
  bool canShareAPass() const {
    const Index& space = statements_.front().space;
    int operations = 0;
    std::vector<Access> all;
    for (const Footprint& statement : statements_) {
      if (statement.reduce || statement.space != space) return false;
      operations += statement.operations;
      llvm::append_range(all, statement.accesses);
    }
    const auto isInTheWay = [&](const Access& write) {
      return write.writes && llvm::any_of(all, [&](const Access& other) {
               return overlapOf(analysis_, write, other) == Overlap::Possible;
             });
    };
    return operations <= kMaxOrderedOperations && analysis_.typicalVolume(space) > kShortAxis &&
           llvm::none_of(all, isInTheWay);
  }

  /// Whether vectors along the iterations would find more of their elements side by side.
  bool runsAlongMemory() {
    double gain = 0;
    for (const Access& access : shared_) {
      if (!access.element.value || access.space.empty()) continue;
      const Polynomial address = analysis_.addressOf(access.element);
      const Polynomial now =
          address.coefficientOf(IndexAnalysis::loopAtom(access.space.size() - 1));
      gain += analysis_.typicalVolume(access.space) *
              ((isFar(now) ? 1 : 0) - (isFar(counter_.stepOf(address)) ? 1 : 0));
    }
    return gain > 0;
  }

  bool isEmpty() const { return statements_.empty(); }
  bool hasNonNegativeCount() const { return analysis_.isNonNegative(counter_.count); }
  /// A few iterations gain nothing from sharing a launch.
  bool isTiny() const { return counter_.count.asConstant().value_or(kShortAxis + 1) <= kShortAxis; }

  /// Computes before the loop how many points an iteration has.
  Value countPoints(OpBuilder& builder) {
    Polynomial points;
    for (const Footprint& statement : statements_) {
      Polynomial product = 1;
      for (const Polynomial& extent : statement.space) product = product * extent;
      points = points + product;
    }
    llvm::SetVector<Operation*> moves;
    for (const Polynomial::Term& term : points.terms()) {
      for (const Atom atom : term.atoms) canMoveBefore(analysis_.hostValueOf(atom), loop_, &moves);
    }
    for (Operation* op : moves) op->moveBefore(loop_);
    return IndexWriter(analysis_).write(builder, points);
  }

 private:
  scf::ForOp loop_;
  IndexAnalysis analysis_;
  Counter counter_;
  std::vector<Footprint> statements_;
  std::vector<Access> shared_;
};

Value apply(OpBuilder& builder, StringRef function, Value a, Value b,
            std::optional<int64_t> least = std::nullopt) {
  auto map = MapOp::create(builder, builder.getUnknownLoc(), builder.getIndexType(), function,
                           ValueRange{a, b});
  if (least) map->setAttr(kLeastAttribute, builder.getI64IntegerAttr(*least));
  return map;
}

/// Starts a loop over blocks of the iterations of `axis`, which becomes one of those.
void beginBlocks(OpBuilder& builder, Value points, LoopAxis& axis) {
  const Location location = builder.getUnknownLoc();
  const auto constant = [&](int64_t value) { return indexConstant(builder, value); };
  const Value one = constant(1);
  const Value limit = constant(kPointsInBlock);
  const Value share = apply(builder, "floor_divide", limit, apply(builder, "maximum", points, one));
  const Value length =
      apply(builder, "maximum", share, constant(axis.isInnermost ? kLeastInnermost : 1));
  axis.mostCount = apply(builder, "minimum", length, axis.count);
  const Value last = arith::SubIOp::create(builder, location, axis.count, one);
  const Value blocks =
      arith::AddIOp::create(builder, location, apply(builder, "floor_divide", last, length), one);
  auto loop = scf::ForOp::create(builder, location, axis.first, blocks, one);
  builder.setInsertionPointToStart(loop.getBody());
  axis.first = arith::MulIOp::create(builder, location, loop.getInductionVar(), length);
  const Value left = arith::SubIOp::create(builder, location, axis.count, axis.first);
  axis.count = apply(builder, "minimum", length, left, 1);
}

/// Replaces `loop` and the loops inside it. If that fails, it leaves `loop` in some other state.
bool lift(scf::ForOp loop, bool isOutermost) {
  Block& block = *loop.getBody();
  for (const scf::ForOp inner : llvm::to_vector(block.getOps<scf::ForOp>())) {
    if (!lift(inner, false)) return false;
  }
  mergeEqualViews(block);
  if (scalarsToValues(loop)) {
    if (!canAddAxis(loop)) return false;
    storeCostlyValues(block);
    resolveOverlaps(block);
  }
  if (!canAddAxis(loop)) return false;
  Body body(loop);
  if (body.isEmpty() || (isOutermost && body.isTiny())) return false;
  const Iterations iterations = body.iterations();
  const bool isOrdered = iterations == Iterations::Pointwise;
  if (iterations == Iterations::Dependent ||
      !(isOrdered ? isOutermost && body.canShareAPass() : body.hasSmallTemporaries())) {
    return false;
  }
  OpBuilder builder(loop);
  const Value zero = indexConstant(builder, 0);
  Value count = loop.getUpperBound();
  if (!body.hasNonNegativeCount()) count = apply(builder, "maximum", count, zero, 0);
  LoopAxis axis{zero, count, count, !isOrdered && !body.isTiny() && body.runsAlongMemory(),
                isOrdered};
  if (isOutermost) {
    beginBlocks(builder, body.countPoints(builder), axis);
    explain(loop.getLoc(), isOrdered ? "the loop runs inside one kernel"
                                     : "the iterations are independent, and run as one");
  }
  addAxis(builder, loop, axis);
  loop.erase();
  return true;
}

bool tryToLift(scf::ForOp loop) {
  if (!hasOnlyPlainCode(loop)) return false;
  auto copy = cast<scf::ForOp>(OpBuilder(loop).clone(*loop));
  const bool isLifted = lift(copy, true);
  (isLifted ? loop : copy).erase();
  return isLifted;
}

}  // namespace

void liftLoops(Block& block) {
  if (isa<func::FuncOp>(block.getParentOp())) offerLoops(block, tryToLift);
}

}  // namespace nf::transforms
