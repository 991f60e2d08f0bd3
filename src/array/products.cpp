#include "array/products.h"

#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/recorder.h"
#include "array/reductions.h"
#include "array/routines.h"
#include "array/views.h"

namespace nf {
namespace {

Shape batchShape(const Array& stack) {
  Shape shape;
  for (int axis = 0; axis < stack.rank() - 2; ++axis) shape.push_back(stack.shape()[axis]);
  return shape;
}

/// The first element of each matrix.
Array corners(const Array& stack) { return rearrange(stack, cOrder(stack.rank() - 2)); }

/// `stack` as BLAS can read it: of type `dtype`, and with rows or columns that are contiguous.
Array prepared(const Array& stack, DType dtype) {
  const Shape strides = stack.view().strides();
  const auto isContiguousAlong = [&](int inner, int outer) {
    return strides[inner] == bytesOf(dtype) &&
           less(strides[outer], strides[inner] * stack.shape()[inner]) != 1;
  };
  const int rows = stack.rank() - 2;
  const int columns = rows + 1;
  const bool isVector = stack.shape()[rows] == 1 || stack.shape()[columns] == 1;
  const bool fits =
      isVector || isContiguousAlong(columns, rows) || isContiguousAlong(rows, columns);
  return fits && stack.dtype() == dtype ? stack : convert(stack, dtype, 'C');
}

/// Such a product is elementwise work, and a library would spend its time on being called.
bool hasFewTerms(const Array& left, DType dtype) {
  const Extent terms = left.shape().back();
  return terms.isConstant() && terms.constant() <= kShortAxis && dtype != DType::Float16;
}

Array multiplyStacks(const Array& a, const Array& b, DType dtype) {
  Shape batch = batchShape(a);
  broadcastInto(batch, batchShape(b));
  const std::array<Array, 2> firsts = {corners(a), corners(b)};
  Axes order = iterationOrder(batch, std::array<Input, 2>{firsts[0], firsts[1]});
  Shape shape = batch;
  for (const Extent extent : {a.shape()[a.rank() - 2], b.shape().back()}) {
    order.push_back(shape.size());
    shape.push_back(extent);
  }
  Array result = Array::empty(dtype, shape, order);
  if (a.shape().back() == 0) {
    assign(result, Scalar::python(int64_t{0}));
  } else if (hasFewTerms(a, dtype) && shape.size() < kMaxRank) {
    const Array terms =
        elementwise(Elementwise::Multiply, {insertAxis(a, a.rank()), insertAxis(b, b.rank() - 2)});
    assign(result, reduce(Reduction::Sum, terms, {.axes = 1U << (terms.rank() - 2)}, dtype));
  } else {
    callRoutine(findRoutine("matmul", std::array{dtype, dtype, dtype}),
                std::array{prepared(a, dtype), prepared(b, dtype)}, result);
  }
  return result;
}

/// The product of a matrix and a vector shares its pass with other work on that matrix.
std::optional<Array> asSumOfProducts(const Array& a, const Array& b, DType dtype) {
  const bool isColumn = b.rank() == 2 && b.shape()[1] == 1;
  const bool isOnLeft = a.rank() == 2 && (b.rank() == 1 || isColumn);
  const bool repays = dtype == DType::Float64 || isInteger(dtype);  // BLAS is quicker for the rest.
  if (!repays || !(isOnLeft || (a.rank() == 1 && b.rank() == 2))) return {};
  const Array& matrix = isOnLeft ? a : b;
  Array vector = isOnLeft ? (isColumn ? removeAxis(b, 1) : b) : a;
  // As a computed value it is stored once, and not gathered for each row.
  if (!vector.view().isContiguous())
    vector = elementwise(Elementwise::Positive, {asArray(vector, dtype)});
  if (!isOnLeft) vector = insertAxis(vector, 1);
  return reduce(Reduction::Sum, elementwise(Elementwise::Multiply, {matrix, vector}),
                {.axes = isOnLeft ? 2U : 1U, .keepAxes = isOnLeft && isColumn}, dtype);
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    throw Error(ErrorKind::Value, "matmul: an operand does not have enough dimensions");
  }
  require(equal(a.shape().back(), b.shape()[std::max(b.rank() - 2, 0)]), ErrorKind::Value,
          "matmul: the operands' core dimensions do not match");
  const DType dtype = promote(a.dtype(), b.dtype());
  if (a.rank() == 1 && b.rank() == 1 && dtype != DType::Float16) {
    // As a sum of products, it shares a pass with whatever computes its operands.
    return reduce(Reduction::Sum, elementwise(Elementwise::Multiply, {a, b}), {.axes = 1}, dtype);
  }
  if (a.rank() > 2 && a.rank() < kMaxRank && b.rank() == 2 && a.view().isContiguous() &&
      !hasFewTerms(a, dtype)) {
    // One large product, in which BLAS reuses `b`.
    Shape shape = batchShape(insertAxis(a, a.rank()));
    const Array rows = reshape(a, {product(shape), a.shape().back()});
    shape.push_back(b.shape().back());
    return reshape(multiplyStacks(rows, b, dtype), shape);
  }
  if (std::optional<Array> sum = asSumOfProducts(a, b, dtype)) return *sum;
  Array result = multiplyStacks(a.rank() == 1 ? insertAxis(a, 0) : a,
                                b.rank() == 1 ? insertAxis(b, 1) : b, dtype);
  if (a.rank() == 1) result = removeAxis(result, result.rank() - 2);
  if (b.rank() == 1) result = removeAxis(result, result.rank() - 1);
  return result;
}

}  // namespace nf
