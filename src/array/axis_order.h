// NumPy's rules for how a new array is laid out. An order lists the axes from the widest stride to
// the narrowest.
#pragma once

#include <span>

#include "array/operand.h"

namespace nf {

/// For the result of a ufunc or a reduction over `shape`, as NumPy's iterator chooses.
Axes iterationOrder(const Shape& shape, std::span<const Input> inputs);
/// For the result of `concatenate`.
Axes concatenationOrder(std::span<const Array> arrays);
/// For a copy of `array` with NumPy's `order` argument: 'C', 'F', 'A' or 'K'.
Axes copyOrder(const Array& array, char order);

}  // namespace nf
