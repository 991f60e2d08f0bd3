// `a[mask] = f(a[mask], b[mask])` as `a[...] = where(mask, f(a, b), a)`, which needs neither
// positions nor a count, and fuses with its neighbours.
//
// What a mask selects, and whatever is computed from that alone, keeps its origin among its facts.
// So does a comparison, by which two masks are known to be equal. An origin keeps nothing alive.
#pragma once

#include <memory>
#include <span>

#include "array/facts.h"
#include "array/statement.h"

namespace nf {

/// Of what `action` will give, if that is of use. It must be asked before the action is recorded.
std::shared_ptr<const Origin> originOf(const Action& action, std::span<const Input> operands);
/// Of `array[mask]`, for a mask of the array's shape.
std::shared_ptr<const Origin> originOfSelection(const Array& array, const Array& mask);
void noteOrigin(const Array& result, std::shared_ptr<const Origin> origin);

/// An array of the mask's shape from which the mask selects `values`, if one is known and cheap.
std::optional<Array> expanded(const Array& values, const Array& mask);

}  // namespace nf
