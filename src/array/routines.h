// Operations that a library does.
#pragma once

#include <span>
#include <string_view>

#include "array/array.h"
#include "runtime/routine.h"

namespace nf {

/// The inner loop of NumPy's ufunc `name` for these operands, the last of which is the result.
/// The embedding program supplies it, and throws an `Error` if there is none.
inline int32_t (*findRoutine)(std::string_view name, std::span<const DType> dtypes) = nullptr;

/// `result` must be new, and have the routine's dtype. The inputs are converted, and broadcast to
/// its leading axes. Their other axes must fit.
void callRoutine(int32_t routine, std::span<const Array> inputs, const Array& result);

}  // namespace nf
