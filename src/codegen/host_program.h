// Turns a host function with control flow into a function that follows runtime/host_abi.h.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::codegen {

/// Replaces `function` with one of the same name in the LLVM dialect. The kernels that it
/// dispatches must not have been lowered yet. A program for a device carries their text instead of
/// calling them.
void lowerHostProgram(mlir::func::FuncOp function, bool isForDevice);

}  // namespace nf::codegen
