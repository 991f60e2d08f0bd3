#include "array/promotion.h"

#include <algorithm>
#include <optional>

#include "array/recorder.h"

namespace nf {
namespace {

/// The narrowest float that holds every value of `dtype`, or float64.
DType asInexact(DType dtype) {
  return isInexact(dtype) ? dtype : dtypeOf(Kind::Float, 2 * bytesOf(dtype));
}

DType withWeak(DType strong, DType weak) {
  if (isInteger(weak)) return strong == DType::Bool ? weak : strong;
  if (!isInexact(strong)) return weak;
  return isComplex(weak) ? promote(strong, DType::Complex64) : strong;
}

}  // namespace

DType promote(DType a, DType b) {
  if (kindOf(a) > kindOf(b)) std::swap(a, b);
  if (a == DType::Bool) return b;
  if (kindOf(a) == kindOf(b)) return std::max(a, b);
  if (isSigned(b)) {
    return a == DType::UInt64 ? DType::Float64
                              : dtypeOf(Kind::Signed, std::max(2 * bytesOf(a), bytesOf(b)));
  }
  const DType real = std::max(asInexact(a), realOf(b));
  return isComplex(b) ? dtypeOf(Kind::Complex, 2 * bytesOf(real)) : real;
}

DType commonType(std::span<const Input> inputs) {
  std::optional<DType> strong;
  DType weak = DType::Bool;
  bool mixesKinds = false;
  for (const Input& input : inputs) {
    if (input.isWeak()) {
      weak = promote(weak, input.dtype());
    } else {
      mixesKinds |= strong && kindOf(*strong) != kindOf(input.dtype());
      strong = strong ? promote(*strong, input.dtype()) : input.dtype();
    }
  }
  if (!strong) return weak;
  // Pairwise promotion is not associative: int8, uint8 and float16 give float16 in any order.
  if (mixesKinds && isInexact(*strong) && inputs.size() > 2) {
    std::optional<DType> inexact;
    for (const Input& input : inputs) {
      if (!input.isWeak() && isInexact(input.dtype())) {
        inexact = promote(inexact.value_or(input.dtype()), input.dtype());
      }
    }
    for (const Input& input : inputs) {
      if (inexact && !input.isWeak()) strong = inexact = promote(*inexact, input.dtype());
    }
  }
  return weak == DType::Bool ? *strong : withWeak(*strong, weak);
}

Signature signatureFor(Elementwise op, std::span<const Input> inputs) {
  const ElementwiseInfo& info = infoOf(op);
  DType computed = commonType(info.typing == Typing::Choice ? inputs.subspan(1) : inputs);
  switch (info.typing) {
    case Typing::Same:
    case Typing::Magnitude:
    case Typing::Choice: break;
    case Typing::Numeric: computed = std::max(computed, DType::Int8); break;
    case Typing::Quotient: computed = isInexact(computed) ? computed : DType::Float64; break;
    case Typing::Logical: computed = DType::Bool; break;
    case Typing::Inexact:
      if (std::ranges::any_of(inputs, &Input::isWeak)) {
        computed = asInexact(computed);
      } else {
        computed = promote(asInexact(inputs.front().dtype()), asInexact(inputs.back().dtype()));
      }
      break;
    case Typing::Predicate:
      if (isInexact(computed) && isInteger(inputs.front().dtype()) &&
          isInteger(inputs.back().dtype())) {
        unsupported("a comparison of signed integers with uint64");
      }
      break;
  }
  return {computed, resultType(info.typing, computed)};
}

Signature resolve(Elementwise op, std::span<const Input> inputs) {
  const Signature signature = signatureFor(op, inputs);
  if (!hasCode(op, signature.computed)) unsupported("this operation on this type");
  return signature;
}

Extent fits(const Scalar& integer, DType dtype) {
  if (dtype == DType::Int64) return 1;
  // Only the sign matters to uint64, and no narrower type is near the limit of an extent.
  const Extent value = integer.isStaged() ? Stager::active()->extentOf(integer)
                                          : std::clamp(integer.as<int64_t>(), 1 - Extent::kLimit,
                                                       Extent::kLimit - 1);
  const int64_t end = int64_t{1} << (std::min(8 * bytesOf(dtype), 32) - (isSigned(dtype) ? 1 : 0));
  const Extent isHighEnough = less(isSigned(dtype) ? -end - 1 : -1, value);
  return dtype == DType::UInt64 ? isHighEnough : min(isHighEnough, less(value, end));
}

Scalar adapt(const Scalar& scalar, DType dtype) {
  if (!scalar.weak || !isInteger(scalar.dtype)) return scalar;
  if (isInexact(dtype) && !scalar.isStaged()) {
    // As in NumPy, by way of a double. It also lets `2` and `2.5` share a kernel.
    return Scalar::python(static_cast<double>(scalar.as<int64_t>()));
  }
  if (isInteger(dtype)) {
    require(fits(scalar, dtype), ErrorKind::Overflow,
            "Python integer out of bounds for the array's type");
  }
  return scalar;
}

}  // namespace nf
