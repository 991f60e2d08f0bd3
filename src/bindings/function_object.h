// `Function` and `Method`: one of NumPy's callables, with the compiled form that is tried first.
#pragma once

#include "bindings/python.h"

namespace nf::bindings {

void addFunctionTypes(nb::module_& module);

/// The callable of NumPy's that `object` stands for, if it is a `Function`.
nb::handle numpyOriginalOf(nb::handle object);

}  // namespace nf::bindings
