#include "dialect/builders.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// In the order of the kernel that it replaces, so that the bits stay the same.
void unroll(IndexAnalysis& analysis, ReduceOp reduce, int64_t count) {
  OpBuilder builder(reduce);
  const Location location = reduce.getLoc();
  const DType dtype = dtypeOf(reduce.getType());
  const Type type = reduce.getType().clone(typeOf(builder.getContext(), accumulatorOf(dtype)));
  const auto convert = [&](Value value, Type to) -> Value {
    return value.getType() == to ? value : MapOp::create(builder, location, to, "astype", value);
  };
  const auto addTo = [&](Value& total, Value term) {
    if (!term) return;
    total = total ? MapOp::create(builder, location, type, "add", ValueRange{term, total}) : term;
  };

  const SmallVector<Value> extents = analysis.extentValuesOf(reduce);
  auto axes = llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(extents.size())));
  axes.push_back(-1);
  SmallVector<Value> starts(axes.size(), indexConstant(builder, 0));
  const SmallVector<Value> steps(axes.size(), indexConstant(builder, 1));
  SmallVector<Value> parts(partsOfRow(dtype));
  for (int64_t index = 0; index < count; ++index) {
    starts.back() = indexConstant(builder, index);
    const Value term = ReindexOp::create(builder, location, reduce.getType(), reduce.getSource(),
                                         extents, starts, steps, axes);
    addTo(parts[index % parts.size()], convert(term, type));
  }
  for (size_t half = parts.size() / 2; half > 0; half /= 2) {
    for (size_t part = 0; part < half; ++part) addTo(parts[part], parts[part + half]);
  }
  if (isInexact(dtype)) {  // No sum is -0.0.
    const Value zero =
        ConstantOp::create(builder, location, elementTypeOf(type), ArrayRef<int64_t>{0, 0});
    addTo(parts.front(), SplatOp::create(builder, location, type, zero, extents));
  }
  reduce.replaceAllUsesWith(convert(parts.front(), reduce.getType()));
  reduce.erase();
}

}  // namespace

void unrollShortSums(Block& block) {
  for (ReduceOp reduce : llvm::to_vector(block.getOps<ReduceOp>())) {
    if (reduce.getKind() != Reduction::Sum || reduce.getLeading() || reduce.getLoops() != 1 ||
        reduce.getType().getRank() == 0 || bytesOf(dtypeOf(reduce.getType())) < 4) {
      continue;
    }
    IndexAnalysis analysis;
    const int64_t count = analysis.extentsOf(reduce.getSource()).back().asConstant().value_or(0);
    if (count > 0 && count <= kMaxComponents) unroll(analysis, reduce, count);
  }
}

}  // namespace nf::transforms
