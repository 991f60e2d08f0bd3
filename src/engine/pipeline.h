// The passes, by name, and the orders they run in.
#pragma once

#include <string>

#include "codegen/cpu_kernel.h"
#include "engine/engine.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::engine {

/// Makes every pass known to MLIR's pipeline parser.
void registerPasses();

/// From array statements to dispatches of kernels.
std::string arrayPipeline(bool isForDevice = false);
/// From kernels, and a host function if there is one, to the LLVM dialect.
std::string kernelPipeline(const codegen::CpuOptions& options, bool fastMath = false);
/// The same for a device. The kernels of a host function are only carried in it, as text.
std::string devicePipeline(bool isEmulated);

/// Turns every derivative into ordinary code, and gives what the passes said.
std::vector<Remark> differentiate(mlir::ModuleOp module);

class Dump;
/// Gives what the passes said of their decisions. Throws if `pipeline` is not valid or one fails.
std::vector<Remark> runPipeline(mlir::ModuleOp module, const std::string& pipeline, Dump& dump);

}  // namespace nf::engine
