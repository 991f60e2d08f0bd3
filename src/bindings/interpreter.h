// Sharing the interpreter with other threads and with signal handlers during long work.
#pragma once

#include <functional>

#include "bindings/python.h"

namespace nf::bindings {

/// Gives the trace its hooks for this, and the module `aside` and `wait_until_idle`.
void addInterpreterSharing(nb::module_& module);

}  // namespace nf::bindings
