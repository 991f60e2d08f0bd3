// Finds or makes the plan for a batch. This header has no MLIR in it.
#pragma once

#include "array/batch.h"
#include "runtime/plan.h"

namespace nf::engine {

/// The result is valid until the next call. One thread at a time may call this or run a plan.
const Plan& planFor(Batch& batch);

}  // namespace nf::engine
