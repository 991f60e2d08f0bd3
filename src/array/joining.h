// Operations that build an array out of pieces of others.
#pragma once

#include <span>

#include "array/array.h"

namespace nf {

Array concatenate(std::span<const Array> arrays, int64_t axis);
Array stack(std::span<const Array> arrays, int64_t axis);
/// `numpy.roll`, with one shift for each axis.
Array roll(const Array& array, const Shape& shifts);

}  // namespace nf
