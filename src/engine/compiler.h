// Makes plans and the code of their kernels, or finds them on disk.
#pragma once

#include <memory>
#include <optional>

#include "array/batch.h"
#include "engine/disk_cache.h"
#include "engine/engine.h"
#include "engine/native_code.h"
#include "engine/stored_plan.h"

namespace nf::engine {

/// Scalar loops need all of LLVM's optimisations, which kernels do not.
inline constexpr int kProgramLevel = 3;

/// After the array passes: to the LLVM dialect, with one external function of that name.
void lowerProgram(mlir::ModuleOp program, const std::string& name, const std::string& pipeline,
                  Dump& dump);

class Compiler {
 public:
  Compiler();

  StoredPlan plan(Batch& batch);
  /// The kernel's code at an optimisation level, if the disk cache has it.
  std::optional<KernelCode> load(const KernelSource& kernel, int level);
  KernelCode compile(const KernelSource& kernel, int level);
  DeviceCode compile(const KernelSource& kernel, Device& device);
  /// A host program is optimised at once, and for the CPU together with its kernels.
  abi::Program compile(mlir::ModuleOp program, bool fastMath, bool isForDevice);
  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef kernel);
  KernelSource describe(llvm::StringRef kernel);
  size_t programCount() const { return programs_.size(); }

 private:
  /// Made on first use: a process that finds everything on disk never starts MLIR.
  mlir::MLIRContext& context();
  KernelCode link(const KernelSource& kernel, int level, llvm::StringRef object);

  DiskCache cache_;
  std::unique_ptr<mlir::MLIRContext> context_;
  ObjectCompiler objects_;
  Linker linker_;
  llvm::StringMap<abi::Program> programs_;
};

}  // namespace nf::engine
