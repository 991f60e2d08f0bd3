// What must be known about an array's values at once, to check an index or to size a result. Each
// answer is kept until the array changes, so a loop over the same indexes or mask asks only once.
#pragma once

#include "array/array.h"

namespace nf {

/// `least` is greater than `most` if there are no elements.
struct Bounds {
  Extent least;
  Extent most;
};
/// Of integers, converted to int64.
Bounds boundsOf(const Array& integers);

/// Where, in C order, the true elements of a bool array are. The result must not be written.
Array positionsOf(const Array& mask);

}  // namespace nf
