#pragma once

#include "dialect/ops.h"
#include "runtime/footprint.h"

namespace nf::engine {

Addressing addressingOf(ir::KernelOp kernel);

}  // namespace nf::engine
