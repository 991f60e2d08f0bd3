// The passes, by name, and the orders they run in.
#pragma once

#include <string>

#include "codegen/cpu_kernel.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::engine {

/// Makes every pass known to MLIR's pipeline parser.
void registerPasses();

/// From array statements to dispatches of kernels.
std::string arrayPipeline();
/// From kernels to the LLVM dialect.
std::string kernelPipeline(const codegen::CpuOptions& options);

class Dump;
/// Throws if `pipeline` is not valid or a pass fails.
void runPipeline(mlir::ModuleOp module, const std::string& pipeline, Dump& dump);

}  // namespace nf::engine
