#include "array/elementwise.h"

#include <cmath>

#include "array/axis_order.h"
#include "array/promotion.h"
#include "array/recorder.h"
#include "array/views.h"

namespace nf {
namespace {

/// Repeated multiplication stays well within 4 ULP up to this power.
constexpr int kMaxMultipliedPower = 6;
/// Programs count on using only a little of an array of zeros as large as this.
constexpr int64_t kSparseBytes = int64_t{1} << 30;

void requireWritable(const Array& destination, DType from) {
  if (!destination.isWritable()) throw Error(ErrorKind::Value, "destination is read-only");
  if (!destination.view().hasDistinctElements()) unsupported("a write to overlapping elements");
  if (isComplex(from) && !isComplex(destination.dtype()) && destination.dtype() != DType::Bool) {
    unsupported("a conversion that discards imaginary parts");  // NumPy warns.
  }
}

std::optional<double> realValueOf(const Input& input) {
  if (input.array() != nullptr || input.scalar().isStaged()) return std::nullopt;
  const Scalar& scalar = input.scalar();
  switch (scalar.dtype) {
    case DType::Int32: return scalar.as<int32_t>();
    case DType::Int64: return static_cast<double>(scalar.as<int64_t>());
    case DType::Float32: return scalar.as<float>();
    case DType::Float64: return scalar.as<double>();
    default: return std::nullopt;
  }
}

Array multiplyOut(const Array& base, int exponent) {
  if (exponent == 1) return base;
  Array result = elementwise(Elementwise::Square, {multiplyOut(base, exponent / 2)});
  return exponent % 2 == 0 ? result : elementwise(Elementwise::Multiply, {result, base});
}

/// Powers with common exponents, which are far cheaper than the general one.
std::optional<Array> specialPower(std::span<const Input> inputs, const Array* out) {
  const Array* base = inputs[0].array();
  const std::optional<double> exponent = realValueOf(inputs[1]);
  const DType dtype = commonType(inputs);
  if (base != nullptr && exponent && base->dtype() == dtype) {
    if (*exponent == 2) return elementwise(Elementwise::Square, {*base}, out);
    if (isFloat(dtype) && *exponent == 0.5) return elementwise(Elementwise::Sqrt, {*base}, out);
    if (isFloat(dtype) && *exponent == -1) {
      return elementwise(Elementwise::Reciprocal, {*base}, out);
    }
    if (*exponent >= 1 && *exponent <= kMaxMultipliedPower && *exponent == std::floor(*exponent) &&
        dtype != DType::Float16 && !isComplex(dtype)) {
      const Array power = multiplyOut(*base, static_cast<int>(*exponent));
      return elementwise(Elementwise::Positive, {power}, out);
    }
  }
  if (isSigned(dtype) && isSigned(inputs[1].dtype()) && exponent.value_or(-1) < 0) {
    if (inputs[1].array() != nullptr || !inputs[1].scalar().isStaged()) {
      unsupported("an integer power whose exponent may be negative");
    }
    require(less(-1, Stager::active()->extentOf(inputs[1].scalar())), ErrorKind::Value,
            "Integers to negative integer powers are not allowed.");
  }
  return std::nullopt;
}

}  // namespace

Array elementwise(Elementwise op, std::span<const Input> inputs, const Array* out) {
  if (op == Elementwise::Power) {
    if (std::optional<Array> special = specialPower(inputs, out)) return *special;
  }
  const Signature signature = resolve(op, inputs);
  if (out != nullptr) {  // Types are checked before shapes, as in NumPy.
    if (!canCastSameKind(signature.result, out->dtype())) {
      throw Error(ErrorKind::Type, "cannot cast the output with casting rule 'same_kind'");
    }
    requireWritable(*out, signature.result);
  }
  std::array<Input, 3> operands;
  Shape shape;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Array* array = inputs[i].array()) {
      broadcastInto(shape, array->shape());
      operands[i] = *array;
    } else {
      const bool isCondition = op == Elementwise::Where && i == 0;
      operands[i] = adapt(inputs[i].scalar(), isCondition ? DType::Bool : signature.computed);
    }
  }
  if (out != nullptr) requireBroadcastable(shape, out->shape());
  Array result =
      out != nullptr ? *out : Array::empty(signature.result, shape, iterationOrder(shape, inputs));
  record({.dtype = signature.computed, .op = op}, result, {operands.data(), inputs.size()});
  return result;
}

void assign(const Array& destination, const Input& source) {
  requireWritable(destination, source.dtype());
  if (const Array* array = source.array()) {
    if (array->view().isSameAs(destination.view())) return;  // As `a[1:] += b` ends with.
    if (array->rank() > destination.rank() && array->shape()[0] == 1) {
      return assign(destination, removeAxis(*array, 0));
    }
    requireBroadcastable(array->shape(), destination.shape());
  }
  record({.dtype = destination.dtype()}, destination, {source});
}

Array convert(const Array& array, DType dtype, char order) {
  Array result = Array::empty(dtype, array.shape(), copyOrder(array, order));
  assign(result, array);
  return result;
}

Array reshape(const Array& array, const Shape& shape) {
  const Shape complete = completeShape(shape, array.size());
  if (std::optional<Array> view = reshapedView(array, complete)) return *view;
  return reshape(copy(array, 'C'), complete);
}

Array ravel(const Array& array) {
  const Shape flat = {array.size()};
  const std::optional<Array> view = reshapedView(array, flat);
  return view && view->view().isContiguous() ? *view : reshape(copy(array, 'C'), flat);
}

Array create(DType dtype, const Shape& shape, const Axes& order,
             const std::optional<Input>& value) {
  for (const Extent extent : shape) {
    require(less(-1, extent), ErrorKind::Value, "negative dimensions are not allowed");
  }
  Array result = Array::empty(dtype, shape, order);
  if (Stager::active() == nullptr) {
    trace().waitUntilIdle();
    const int64_t bytes = (result.size() * bytesOf(dtype)).constant();
    if (bytes >= kSparseBytes && value && value->array() == nullptr &&
        value->scalar().words == Scalar().words) {
      result.buffer().storage = Storage::untouchedZeros(bytes);
      return result;
    }
    Storage::checkAvailable(bytes);
  }
  if (value) assign(result, *value);
  return result;
}

Array iota(Extent count) {
  if (count == 1) return create(DType::Int64, {1}, {0}, Scalar::python(int64_t{0}));
  Array result = create(DType::Int64, {count}, {0}, std::nullopt);
  record({.kind = Action::Kind::Iota, .dtype = DType::Int64}, result, {});
  return result;
}

}  // namespace nf
