#include "array/reductions.h"

#include <algorithm>

#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/recorder.h"
#include "array/views.h"
#include "support/settings.h"

namespace nf {
namespace {

/// An array's axes, other than those of extent 1, in the order of the loops that reduce it.
struct Loops {
  Axes order;  ///< All the axes, as they lie in memory.
  Axes kept;
  Axes reduced;
  Extent reducedCount = 1;
  Nest nest = Nest::Rows;
};

Loops loopsOf(const Array& array, const ReduceOver& over, const Axes& order) {
  Loops loops{.order = order};
  Extent keptInside = 1;
  for (const int axis : order) {
    const Extent extent = array.shape()[axis];
    if (extent == 1) continue;
    if (over.axes[axis]) {
      loops.reduced.push_back(axis);
      loops.reducedCount = loops.reducedCount * extent;
      keptInside = 1;
    } else {
      loops.kept.push_back(axis);
      keptInside = keptInside * extent;
    }
  }
  // Vectors run along memory, unless that leaves most of their lanes empty.
  if (!keptInside.isConstant() || keptInside.constant() > kShortAxis) loops.nest = Nest::Columns;
  return loops;
}

Loops loopsOf(const Array& array, const ReduceOver& over) {
  const Input input = array;
  return loopsOf(array, over, iterationOrder(array.shape(), {&input, 1}));
}

/// The result, with an axis of extent 1 for each reduced one.
Array emptyResult(DType dtype, const Array& array, const ReduceOver& over, const Axes& order) {
  Shape shape = array.shape();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (over.axes[axis]) shape[axis] = 1;
  }
  return Array::empty(dtype, shape, order);
}

Array dropReducedAxes(const Array& result, const ReduceOver& over) {
  if (over.keepAxes) return result;
  Axes kept;
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (!over.axes[axis]) kept.push_back(axis);
  }
  return rearrange(result, kept);
}

void recordReduction(Reduction kind, DType dtype, const Array& array, const Loops& loops,
                     const Array& result, Elementwise step = Elementwise::Cast) {
  const bool byRows = loops.nest == Nest::Rows;
  Axes nest = byRows ? loops.kept : loops.reduced;
  for (const int axis : byRows ? loops.reduced : loops.kept) nest.push_back(axis);
  const Action action{.kind = Action::Kind::Reduce,
                      .dtype = dtype,
                      .op = step,
                      .reduction = kind,
                      .nest = loops.nest,
                      .reducedAxes = static_cast<uint8_t>(loops.reduced.size())};
  record(action, rearrange(result, kind == Reduction::Scan ? nest : loops.kept),
         {rearrange(array, nest)});
}

/// A few terms become elementwise operations, which fuse with whatever uses the result.
void recordUnrolled(Reduction kind, const Array& array, const Loops& loops, const Array& result) {
  const Action combine{.dtype = result.dtype(), .op = infoOf(kind).combine};
  for (int64_t index = 0; index < loops.reducedCount.constant(); ++index) {
    Array term = array;
    int64_t rest = index;
    for (int i = loops.reduced.size() - 1; i >= 0; --i) {
      const int64_t extent = array.shape()[loops.reduced[i]].constant();
      term = window(term, loops.reduced[i], rest % extent, 1);
      rest /= extent;
    }
    if (index > 0) {
      record(combine, result, {result, term});
    } else if (kind == Reduction::Sum && isInexact(result.dtype())) {
      record(combine, result, {Scalar::python(0.0), term});  // No sum is -0.0.
    } else {
      assign(result, term);
    }
  }
}

void requireTerms(const Loops& loops) {
  require(less(0, loops.reducedCount), ErrorKind::Value, "a reduction of nothing has no value");
}

/// The type that NumPy reduces or accumulates in.
DType typeFor(Elementwise op, const Array& array, std::optional<DType> dtype) {
  if (!dtype && (op == Elementwise::Add || op == Elementwise::Multiply) &&
      !isInexact(array.dtype())) {
    dtype = kindOf(array.dtype()) == Kind::Unsigned ? DType::UInt64 : DType::Int64;
  }
  const Input term = Scalar{dtype.value_or(array.dtype())};
  const auto [computed, result] = resolve(op, std::array{term, term});
  if (computed != result || computed != dtype.value_or(computed) ||
      (op == Elementwise::Power && isSigned(computed))) {
    unsupported("this reduction in this type");
  }
  requireKeepsImaginary(array.dtype(), computed);
  return computed;
}

Array fold(Elementwise op, const Array& array, const ReduceOver& over, DType dtype) {
  using enum Elementwise;
  const bool isReorderable =
      identityOf(op) || op == Maximum || op == Minimum || op == Fmax || op == Fmin;
  if (!isReorderable && over.axes.count() > 1) unsupported("this reduction over several axes");
  const Loops loops = loopsOf(array, over);
  if (!identityOf(op)) requireTerms(loops);
  const Array result = emptyResult(dtype, array, over, loops.order);
  const Scalar start = isInexact(dtype)
                           ? Scalar::python(identityOf(op).value_or(0))
                           : Scalar::count(static_cast<int64_t>(identityOf(op).value_or(0)));
  if (loops.reducedCount == 0) {
    assign(result, start);
  } else if (loops.reducedCount != 1) {
    const auto* known = std::ranges::find(kReductions, op, &ReductionInfo::combine);
    const bool hasAnyOrder = identityOf(op) && known != kReductions.end();
    if (hasAnyOrder && !settings.isDistributed) {  // Ranks cannot merge bits.
      recordReduction(static_cast<Reduction>(known - kReductions.begin()), dtype, array, loops,
                      result);
    } else {
      recordReduction(Reduction::Fold, dtype, array, loops, result, op);
    }
  } else if (identityOf(op)) {
    record({.dtype = dtype, .op = op}, result, {start, array});
  } else {
    assign(result, array);
  }
  return dropReducedAxes(result, over);
}

Array skippingNan(bool seeksMost, const Array& array, const ReduceOver& over) {
  using enum Elementwise;
  const Reduction kind = seeksMost ? Reduction::Max : Reduction::Min;
  if (!isFloat(array.dtype())) return reduce(kind, array, over);
  const Array isNan = elementwise(IsNan, {array});
  const double worst = std::numeric_limits<double>::infinity() * (seeksMost ? -1 : 1);
  const Array best = reduce(kind, elementwise(Where, {isNan, Scalar::python(worst), array}), over);
  // In the array's own type, so that it shares the pass.
  const Array hasNoNumber = reduce(Reduction::Min, asArray(isNan, array.dtype()), over);
  return elementwise(Where,
                     {hasNoNumber, Scalar::python(std::numeric_limits<double>::quiet_NaN()), best});
}

/// In two passes, which ranks can share: each has only a number to merge.
Array firstExtreme(Reduction kind, const Array& array, const ReduceOver& over) {
  using enum Elementwise;
  Array position = asArray(Scalar::count(0), DType::Int64);
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Array outer =
        elementwise(Multiply, {insertAxis(position, axis), Scalar::count(array.shape()[axis])});
    position = elementwise(Add, {outer, iota(array.shape()[axis])});
  }
  const Array best =
      reduce(kind == Reduction::ArgMin ? Reduction::Min : Reduction::Max, array, {over.axes, true});
  const Array wins = elementwise(
      LogicalOr, {elementwise(Equal, {array, best}), elementwise(NotEqual, {array, array})});
  return reduce(Reduction::Min, elementwise(Where, {wins, position, Scalar::count(array.size())}),
                over);
}

/// `total / count` in the type that NumPy's division by an `intp` has, stored back in `total`.
Array divideInPlace(const Array& total, Extent count) {
  if (count.isConstant() && count.constant() <= 0) unsupported("a mean of nothing");  // It warns.
  return elementwise(Elementwise::Divide, {total, Scalar::count(max(count, 0))}, &total);
}

}  // namespace

Array reduce(Reduction kind, const Array& array, const ReduceOver& over,
             std::optional<DType> dtype) {
  const DType type = typeFor(infoOf(kind).combine, array, dtype);
  const bool hasIdentity = kind == Reduction::Sum || kind == Reduction::Product;
  if (!hasIdentity && isComplex(type)) return fold(infoOf(kind).combine, array, over, type);
  const Loops loops = loopsOf(array, over);
  if (!hasIdentity) requireTerms(loops);
  const Array result = emptyResult(type, array, over, loops.order);
  const Extent count = loops.reducedCount;
  if (count == 0) {
    assign(result, Scalar::python(int64_t{kind == Reduction::Product ? 1 : 0}));
  } else if (count == 1 || (count.isConstant() && count.constant() <= kShortAxis &&
                            !loops.kept.empty() && type != DType::Float16)) {
    recordUnrolled(kind, array, loops, result);
  } else {
    recordReduction(kind, type, array, loops, result);
  }
  return dropReducedAxes(result, over);
}

Array findPosition(Reduction kind, const Array& array, const ReduceOver& over) {
  const Loops loops =
      over.axes.count() == 1 ? loopsOf(array, over) : loopsOf(array, over, cOrder(array.rank()));
  if (isComplex(array.dtype())) unsupported("an ordering of complex numbers");
  requireTerms(loops);
  if (settings.isDistributed && loops.kept.empty()) return firstExtreme(kind, array, over);
  const Array result = emptyResult(DType::Int64, array, over, loops.order);
  if (loops.reducedCount == 1) {
    assign(result, Scalar::python(int64_t{0}));
  } else {
    recordReduction(kind, array.dtype(), array, loops, result);
  }
  // Unlike other reductions, NumPy lays these out in C order.
  return dropReducedAxes(result.view().isContiguous() ? result : copy(result, 'C'), over);
}

Array extremeOf(Reduction kind, const Array& integers) {
  const ReduceOver all{.axes = (1U << integers.rank()) - 1};
  const Loops loops = loopsOf(integers, all);
  const Array result = emptyResult(DType::Int64, integers, all, loops.order);
  if (loops.reducedCount == 1) {
    assign(result, integers);
  } else {
    recordReduction(kind, DType::Int64, integers, loops, result);
  }
  return dropReducedAxes(result, all);
}

Array reduce(Elementwise op, const Array& array, const ReduceOver& over,
             std::optional<DType> dtype) {
  const DType type = typeFor(op, array, dtype);
  if (op == Elementwise::LogicalOr) op = Elementwise::Add;
  if (op == Elementwise::LogicalAnd) op = Elementwise::Multiply;
  if ((op == Elementwise::Fmax || op == Elementwise::Fmin) && !isComplex(type)) {
    return skippingNan(op == Elementwise::Fmax, asArray(array, type), over);
  }
  using enum Reduction;
  for (const Reduction kind : {Sum, Product, Min, Max}) {
    if (infoOf(kind).combine == op) return reduce(kind, array, over, type);
  }
  return fold(op, array, over, type);
}

Array accumulate(Elementwise op, const Array& array, int axis, std::optional<DType> dtype) {
  const DType type = typeFor(op, array, dtype);
  const Loops loops = loopsOf(array, {.axes = 1U << axis});
  Array result = Array::empty(type, array.shape(), loops.order);
  if (loops.reducedCount == 1) {
    assign(result, array);
  } else {
    recordReduction(Reduction::Scan, type, array, loops, result, op);
  }
  return result;
}

Array mean(const Array& array, const ReduceOver& over, std::optional<DType> dtype) {
  if (dtype && !isInexact(*dtype)) unsupported("a mean in an integer type");
  const bool viaFloat32 = !dtype && array.dtype() == DType::Float16;
  if (viaFloat32) dtype = DType::Float32;
  if (!dtype && !isInexact(array.dtype())) dtype = DType::Float64;
  const Array result =
      divideInPlace(reduce(Reduction::Sum, array, over, dtype), loopsOf(array, over).reducedCount);
  return viaFloat32 ? convert(result, DType::Float16, 'K') : result;
}

Array variance(const Array& array, const ReduceOver& over, Extent ddof) {
  const DType dtype = isInexact(array.dtype()) ? array.dtype() : DType::Float64;
  const Array deviations =
      elementwise(Elementwise::Subtract, {array, mean(array, {over.axes, true}, dtype)});
  const auto square = [](const Array& x) { return elementwise(Elementwise::Square, {x}); };
  const Array squares = isComplex(dtype)
                            ? elementwise(Elementwise::Add, {square(complexPart(deviations, false)),
                                                             square(complexPart(deviations, true))})
                            : square(deviations);
  return divideInPlace(reduce(Reduction::Sum, squares, over),
                       loopsOf(array, over).reducedCount - ddof);
}

}  // namespace nf
