// Work on stored arrays of the host that is done sooner than it is recorded and launched. None of
// it rounds, so nothing but the time shows which way was taken. Each function declines whatever is
// not plainly such work, bad input included.
#pragma once

#include <optional>
#include <span>

#include "array/array.h"
#include "array/operand.h"
#include "array/views.h"

namespace nf {

/// The first element, or null if the array is staged, is on a device or has writes pending.
char* storedData(const Array& array);

bool copyAtOnce(const Array& destination, const Input& source);
/// These two take one vector of indexes, or one mask, for a vector.
std::optional<Array> gatherAtOnce(const Array& array, std::span<const Subscript> subscripts);
bool scatterAtOnce(const Array& array, std::span<const Subscript> subscripts, const Input& value);

/// The bytes of a contiguous bool array of any size, as `storedData` gives them.
std::optional<std::span<const char>> storedMask(const Array& array);
/// Whether any is `sought`. It stops at the first.
bool contains(std::span<const char> mask, bool sought);
int64_t countTrue(std::span<const char> mask);

}  // namespace nf
