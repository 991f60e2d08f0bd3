// Ufuncs, assignments and copies.
#pragma once

#include <optional>
#include <span>

#include "array/operand.h"
#include "support/operations.h"

namespace nf {

/// As NumPy's ufunc, with `out` if it is given.
Array elementwise(Elementwise op, std::span<const Input> inputs, const Array* out = nullptr);
inline Array elementwise(Elementwise op, std::initializer_list<Input> inputs,
                         const Array* out = nullptr) {
  return elementwise(op, std::span(inputs.begin(), inputs.size()), out);
}

/// Throws unless compiled code may store values of type `from` in it.
void requireWritable(const Array& destination, DType from);
/// An array of `dtype`: the input itself if it is one.
Array asArray(const Input& input, DType dtype);
/// `destination[...] = source`. A scalar is converted as an array of its type would be.
void assign(const Array& destination, const Input& source);
/// `array.astype(dtype, order)`.
Array convert(const Array& array, DType dtype, char order);
inline Array copy(const Array& array, char order) { return convert(array, array.dtype(), order); }
/// A view if NumPy would give one, and otherwise a copy.
Array reshape(const Array& array, const Shape& shape);
Array ravel(const Array& array);

/// A new array that holds `value`, or nothing. Throws `std::bad_alloc` now if it can never fit.
Array create(DType dtype, const Shape& shape, const Axes& order, const std::optional<Input>& value);
/// The int64 array 0, 1, ..., `count` - 1.
Array iota(Extent count);

}  // namespace nf
