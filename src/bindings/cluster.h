#pragma once

#include "bindings/python.h"

namespace nf::bindings {

void addClusterFunctions(nb::module_& module);

}  // namespace nf::bindings
