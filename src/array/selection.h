// Indexing by arrays of integers and by masks.
#pragma once

#include <span>
#include <vector>

#include "array/operand.h"
#include "array/views.h"
#include "support/operations.h"

namespace nf {

/// What becomes of an index that is out of range, as in `numpy.take`.
enum class IndexMode : uint8_t { Raise, Wrap, Clip };

/// `array[subscripts]`, where at least one of them is an array.
Array gather(const Array& array, std::span<const Subscript> subscripts,
             IndexMode mode = IndexMode::Raise);
/// `array[subscripts] = value`.
void scatter(const Array& array, std::span<const Subscript> subscripts, const Input& value);
/// `ufunc.at`. An operation of one operand ignores `value`.
void updateAt(Elementwise op, const Array& array, std::span<const Subscript> subscripts,
              const Input& value, IndexMode mode);

/// The indexes along each axis of a bool array's true elements, in C order.
std::vector<Array> indexesOf(const Array& mask);
Array bincount(const Array& bins, const Array* weights, Extent leastCount);
Array searchSorted(const Array& sorted, const Input& keys, bool right);

}  // namespace nf
