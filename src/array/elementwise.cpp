#include "array/elementwise.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "array/at_once.h"
#include "array/axis_order.h"
#include "array/facts.h"
#include "array/masks.h"
#include "array/promotion.h"
#include "array/recorder.h"
#include "array/routines.h"
#include "array/views.h"

namespace nf {
namespace {

/// Repeated multiplication stays well within 4 ULP up to this power.
constexpr int kMaxMultipliedPower = 6;
/// These take at most four roundings.
constexpr std::array kRootedPowers = {-4.0, -3.0, -2.5, -2.0, -1.5, -0.5, 1.5, 2.5, 3.5};
/// Programs count on using only a little of an array of zeros as large as this.
constexpr int64_t kSparseBytes = int64_t{1} << 30;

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

/// `exponent` is a multiple of a half. Dividing step by step keeps clear of overflow.
Array multiplyWithRoot(Array base, double exponent) {
  using enum Elementwise;
  const int whole = static_cast<int>(std::abs(exponent));
  const bool hasRoot = whole != std::abs(exponent);
  if (hasRoot) {  // The power of -0 and of -inf is that of their magnitude.
    const Scalar infinity = Scalar::python(std::numeric_limits<double>::infinity());
    const Scalar lowest = Scalar::python(-std::numeric_limits<double>::infinity());
    base = elementwise(Where, {elementwise(Equal, {base, lowest}), infinity,
                               elementwise(Add, {base, Scalar::python(0.0)})});
  }
  if (exponent > 0) {
    return elementwise(Multiply, {multiplyOut(base, whole), elementwise(Sqrt, {base})});
  }
  Array result = elementwise(Reciprocal, {hasRoot ? elementwise(Sqrt, {base}) : base});
  for (int i = hasRoot ? 0 : 1; i < whole; ++i) result = elementwise(Divide, {result, base});
  return result;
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
    if (isFloat(dtype) && dtype != DType::Float16 &&
        std::ranges::contains(kRootedPowers, *exponent)) {
      return elementwise(Elementwise::Positive, {multiplyWithRoot(*base, *exponent)}, out);
    }
  }
  if (isSigned(dtype) && isSigned(inputs[1].dtype()) && exponent.value_or(-1) < 0) {
    const bool isStaged = inputs[1].array() == nullptr && inputs[1].scalar().isStaged();
    const Extent least = isStaged ? Stager::active()->extentOf(inputs[1].scalar())
                                  : boundsOf(asArray(inputs[1], inputs[1].dtype())).least;
    require(less(-1, least), ErrorKind::Value,
            "Integers to negative integer powers are not allowed.");
  }
  return std::nullopt;
}

/// NumPy compares integers by their values, even where no type holds both.
std::optional<Array> compareWidely(Elementwise op, std::span<const Input> inputs,
                                   const Array* out) {
  const int narrow = inputs[0].isWeak() || inputs[1].dtype() == DType::UInt64 ? 1 : 0;
  const Input& own = inputs[narrow];
  const Input& other = inputs[1 - narrow];
  const bool isUnsigned = own.dtype() == DType::UInt64;
  if (!isInteger(own.dtype()) || !isSigned(other.dtype()) ||
      (other.isWeak() ? fits(other.scalar(), own.dtype()) == 1 : !isUnsigned)) {
    return std::nullopt;
  }
  const auto compare = [&](const Input& mine, const Input& theirs, const Array* into) {
    return elementwise(op, {narrow == 0 ? mine : theirs, narrow == 0 ? theirs : mine}, into);
  };
  const Array wide = asArray(other, DType::Int64);
  if (!isUnsigned) return compare(own, wide, out);
  const Scalar zero = Scalar::count(0);
  return elementwise(Elementwise::Where,
                     {elementwise(Elementwise::Less, {wide, zero}), compare(zero, wide, nullptr),
                      compare(own, asArray(wide, DType::UInt64), nullptr)},
                     out);
}

/// For a type that the table of operations has no code for.
void recordBorrowed(Elementwise op, const Signature& signature, std::span<const Input> operands,
                    const Array& result) {
  std::vector<DType> dtypes(operands.size(), signature.computed);
  dtypes.push_back(signature.result);
  const int32_t routine = findRoutine(infoOf(op).name, dtypes);
  std::vector<Array> arrays;
  for (const Input& operand : operands) arrays.push_back(asArray(operand, signature.computed));
  callRoutine(routine, arrays, result);
}

}  // namespace

void requireWritable(const Array& destination, DType from) {
  if (!destination.isWritable()) throw Error(ErrorKind::Value, "destination is read-only");
  if (!destination.view().hasDistinctElements()) unsupported("a write to overlapping elements");
  requireKeepsImaginary(from, destination.dtype());
}

Array asArray(const Input& input, DType dtype) {
  if (const Array* array = input.array()) {
    return array->dtype() == dtype ? *array : convert(*array, dtype, 'K');
  }
  Array result = Array::empty(dtype, {});
  assign(result, input);
  return result;
}

Array elementwise(Elementwise op, std::span<const Input> inputs, const Array* out) {
  if (op == Elementwise::Power) {
    if (std::optional<Array> special = specialPower(inputs, out)) return *special;
  } else if (infoOf(op).typing == Typing::Predicate && inputs.size() == 2) {
    if (std::optional<Array> special = compareWidely(op, inputs, out)) return *special;
  }
  const Signature signature = signatureFor(op, inputs);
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
  const bool isInline = hasCode(op, signature.computed);
  Array result = out != nullptr && isInline
                     ? *out
                     : Array::empty(signature.result, shape, iterationOrder(shape, inputs));
  if (isInline) {
    const Action action{.dtype = signature.computed, .op = op};
    const std::span<const Input> used(operands.data(), inputs.size());
    const bool isUnconverted = result.dtype() == signature.result;
    if (isUnconverted && mapAtOnce(op, signature.computed, used, result)) return result;
    auto origin = isUnconverted && result.shape() == shape ? originOf(action, used) : nullptr;
    record(action, result, used);
    if (origin) noteOrigin(result, std::move(origin));
    return result;
  }
  recordBorrowed(op, signature, {operands.data(), inputs.size()}, result);
  if (out != nullptr) assign(*out, result);
  return out != nullptr ? *out : result;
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
  if (!copyAtOnce(destination, source))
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
    Device* device = result.buffer().device;
    if (device == nullptr && bytes >= kSparseBytes && value && value->array() == nullptr &&
        value->scalar().words == Scalar().words) {
      result.buffer().storage = Storage::untouchedZeros(bytes);
      return result;
    }
    Storage::checkAvailable(bytes, device);
  }
  if (value) assign(result, *value);
  return result;
}

Array iota(Extent count) {
  if (count == 1) return create(DType::Int64, {1}, {0}, Scalar::python(int64_t{0}));
  Array result = create(DType::Int64, {count}, {0}, std::nullopt);
  if (!countAtOnce(result)) record({.kind = Action::Kind::Iota, .dtype = DType::Int64}, result, {});
  return result;
}

}  // namespace nf
