// `Staging`, through which numfuse/_jit writes a program, and the values that it deals in.
#pragma once

#include "bindings/python.h"

namespace nf::bindings {

void addStagingTypes(nb::module_& module);

}  // namespace nf::bindings
