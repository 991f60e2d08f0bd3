// NumPy's rules for types.
#pragma once

#include <span>

#include "array/operand.h"
#include "support/operations.h"

namespace nf {

/// `numpy.promote_types`.
DType promote(DType a, DType b);
/// `numpy.result_type`, in which Python's scalars are weak.
DType commonType(std::span<const Input> inputs);
/// Whether NumPy's "same_kind" rule allows the conversion.
inline bool canCastSameKind(DType from, DType to) { return kindOf(from) <= kindOf(to); }

/// NumPy warns when a conversion drops imaginary parts, so those are left to it.
inline void requireKeepsImaginary(DType from, DType to) {
  if (isComplex(from) && !isComplex(to) && to != DType::Bool) {
    unsupported("a conversion that discards imaginary parts");
  }
}

struct Signature {
  DType computed;
  DType result;
};
/// The loop that NumPy's ufunc would choose, if it has one.
Signature signatureFor(Elementwise op, std::span<const Input> inputs);
/// As `signatureFor`, but throws unless it `hasCode`.
Signature resolve(Elementwise op, std::span<const Input> inputs);

/// Whether a Python `int` is in the range of an integer type: 0 or 1.
Extent fits(const Scalar& integer, DType dtype);
/// A Python scalar as an operand of a computation in `dtype`. Throws if an `int` does not fit.
Scalar adapt(const Scalar& scalar, DType dtype);

}  // namespace nf
