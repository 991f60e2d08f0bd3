// Compiled code for batches and for staged functions. One thread at a time may compile or run it.
#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "array/batch.h"
#include "runtime/host_abi.h"
#include "runtime/plan.h"

namespace mlir {
class MLIRContext;
class ModuleOp;
}  // namespace mlir

namespace nf::engine {

/// As `TraceHooks::plan`.
const Plan* planFor(Batch& batch, bool mayCompile);

/// From the text of an `nf.kernel`. Unless it `isInPlan`, this counts as a call of `planFor`.
std::shared_ptr<Kernel> kernelFrom(const char* text, bool isInPlan);

/// With every dialect loaded.
std::unique_ptr<mlir::MLIRContext> createContext();

struct CompiledProgram {
  abi::Program entry = nullptr;
  std::shared_ptr<void> owner;  ///< Keeps the code in memory.

  /// For the text of one that a program for a device submits.
  Kernel& kernelFor(const char* text) const;
};
/// Both of these use up the module.
CompiledProgram compileProgram(mlir::ModuleOp module, bool fastMath, bool isForDevice);
/// A file, a line in it, and a decision about that line.
using Remark = std::tuple<std::string, int, std::string>;
std::vector<Remark> explainProgram(mlir::ModuleOp module, bool isForDevice);
/// What both throw if a line keeps a derivative from being taken.
struct NoDerivative {
  Remark reason;
};

}  // namespace nf::engine
