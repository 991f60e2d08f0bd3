// From the LLVM dialect to assembly for NVIDIA's GPUs.
#pragma once

#include <string>

#include "engine/dump.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::engine {

/// `processor` is as in "sm_90". Functions of the C library come from NVIDIA's libdevice, and it
/// throws `DeviceError` if they are needed and that is not installed.
std::string compileToPtx(mlir::ModuleOp module, const std::string& processor, Dump& dump);

}  // namespace nf::engine
