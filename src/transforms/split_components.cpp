#include "dialect/builders.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// Whether it is put together from pieces, or repeats something that is computed.
bool sharesWork(Value value) {
  llvm::SetVector<Value> seen;
  seen.insert(value);
  for (size_t i = 0; i < seen.size(); ++i) {
    Operation* op = seen[i].getDefiningOp();
    if (isa<InsertOp>(op)) return true;
    auto reindex = dyn_cast<ReindexOp>(op);
    if (reindex && reindex.getSource().getDefiningOp<MapOp>() &&
        rankOf(reindex.getType()) > rankOf(reindex.getSource().getType())) {
      return true;
    }
    if (!isa<MapOp, ReindexOp, RollOp>(op)) continue;
    for (const Value operand : op->getOperands()) {
      if (isa<RankedTensorType>(operand.getType())) seen.insert(operand);
    }
  }
  return false;
}

/// Each part keeps the order of its terms, which depends only on their number and the nest.
void split(IndexAnalysis& analysis, ReduceOp reduce, int64_t count) {
  OpBuilder builder(reduce);
  const Location location = reduce.getLoc();
  const Value zero = indexConstant(builder, 0);
  const Value one = indexConstant(builder, 1);
  const SmallVector<Value> kept = analysis.extentValuesOf(reduce);
  SmallVector<Value> extents = analysis.extentValuesOf(reduce.getSource());
  const size_t axis = (reduce.getLeading() ? extents.size() : kept.size()) - 1;
  SmallVector<Value> starts(extents.size(), zero);
  const SmallVector<Value> steps(extents.size(), one);
  extents.erase(extents.begin() + axis);
  auto axes = llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(extents.size())));
  axes.insert(axes.begin() + axis, -1);

  SmallVector<Value> thin = kept;
  thin.back() = one;
  SmallVector<Value> place(kept.size(), zero);
  const auto others = llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(kept.size()) - 1));
  Value all = UndefinedOp::create(builder, location, reduce.getType(), kept);
  for (int64_t component = 0; component < count; ++component) {
    starts[axis] = place.back() = indexConstant(builder, component);
    const Value terms = reindexed(builder, reduce.getSource(), extents, starts, steps, axes);
    Operation* part = builder.clone(*reduce);
    part->setOperand(0, terms);
    part->getResult(0).setType(valueType(std::ssize(others), reduce.getType().getElementType()));
    all = InsertOp::create(builder, location, all.getType(),
                           rearranged(builder, part->getResult(0), thin, others), all, place);
  }
  reduce.replaceAllUsesWith(all);
}

}  // namespace

void splitComponents(Block& block) {
  for (ReduceOp reduce : llvm::to_vector(block.getOps<ReduceOp>())) {
    if (reduce.getKind() != Reduction::Sum || reduce.getType().getRank() < 2) continue;
    IndexAnalysis analysis;
    const int64_t count = analysis.extentsOf(reduce).back().asConstant().value_or(0);
    if (count < 2 || count > kShortAxis || !sharesWork(reduce.getSource())) continue;
    split(analysis, reduce, count);
    reduce.erase();
  }
}

}  // namespace nf::transforms
