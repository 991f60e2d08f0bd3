// Operations that a library does.
#pragma once

#include <span>

#include "array/array.h"
#include "runtime/routine.h"

namespace nf {

/// `result` must be new, and have the routine's dtype. The inputs are converted, and broadcast to
/// its leading axes. Their other axes must fit.
void callRoutine(int32_t routine, std::span<const Array> inputs, const Array& result);

}  // namespace nf
