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

struct Signature {
  DType computed;
  DType result;
};
/// The loop that NumPy's ufunc would choose. Throws if it has no compiled form.
Signature resolve(Elementwise op, std::span<const Input> inputs);

/// A Python scalar as an operand of a computation in `dtype`. Throws if an `int` does not fit.
Scalar adapt(const Scalar& scalar, DType dtype);

}  // namespace nf
