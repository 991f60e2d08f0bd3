// NumPy's own inner loops, as routines.
#pragma once

#include "bindings/python.h"

namespace nf::bindings {

/// Also supplies `findRoutine`.
void addBorrowedLoops(nb::module_& module);

}  // namespace nf::bindings
