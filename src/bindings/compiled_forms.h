// NumPy's functions and methods, other than ufuncs, that have a compiled form.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "bindings/python.h"
#include "support/operations.h"

namespace nf::bindings {

/// One for each parameter, and null where it was left out.
using Arguments = std::array<nb::handle, 6>;

struct CompiledForm {
  /// A method whose parameters differ from the function's has a dot before its name. A
  /// form with an underscore there is not NumPy's, but a part for the compositions in Python.
  std::string_view name;
  /// NumPy's names, as far as they are compiled. "name=" is optional, "*name=" gathers the rest of
  /// the positional arguments, and those after a lone "*" are keywords.
  std::string_view parameters;
  /// Gives nothing, or throws an `Error`, to leave the call to NumPy.
  nb::object (*call)(const Arguments&);
};

std::span<const CompiledForm> selectionForms();

/// A ufunc's `reduce`, with its parameters up to `keepdims`.
nb::object callReduce(Elementwise op, const Arguments& arguments);

/// A method's name finds the function of that name if it has no form of its own.
const CompiledForm* findCompiledForm(std::string_view name);

}  // namespace nf::bindings
