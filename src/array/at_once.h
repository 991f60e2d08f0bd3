// Work on stored arrays of the host that is done sooner than it is recorded and launched. It gives
// a kernel's bits, so nothing but the time shows which way was taken. Each function declines
// whatever is not plainly such work, bad input included.
#pragma once

#include <optional>
#include <span>

#include "array/array.h"
#include "array/operand.h"
#include "array/views.h"
#include "support/operations.h"

namespace nf {

/// Tests turn this off, so that small arrays reach the compiler.
inline bool worksAtOnce = true;

/// The first element, or null if the array is staged, is not at hand or has writes pending.
char* storedData(const Array& array);

/// The source is broadcast and converted.
bool copyAtOnce(const Array& destination, const Input& source);
/// With NumPy's inner loop. The operands are broadcast, and converted to `computed`.
bool mapAtOnce(Elementwise op, DType computed, std::span<const Input> operands,
               const Array& result);
/// Fills a new int64 vector with 0, 1, 2, ...
bool countAtOnce(const Array& result);
/// These two take one vector of indexes, or one mask, for a vector.
std::optional<Array> gatherAtOnce(const Array& array, std::span<const Subscript> subscripts);
bool scatterAtOnce(const Array& array, std::span<const Subscript> subscripts, const Input& value);

/// The bytes of a contiguous bool array of any size, as `storedData` gives them.
std::optional<std::span<const char>> storedMask(const Array& array);
/// Whether any is `sought`. It stops at the first.
bool contains(std::span<const char> mask, bool sought);
/// Whether one of the first few elements of a stored bool array, in any layout, is `sought`.
bool beginsWith(const Array& mask, bool sought);
int64_t countTrue(std::span<const char> mask);

}  // namespace nf
