// A plan with its kernels as source: what the passes give, and what the disk cache keeps.
#pragma once

#include <string>
#include <vector>

#include "dialect/ops.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/plan.h"

namespace nf::engine {

struct KernelSource {
  std::string name;
  KernelShape shape;
  std::string text;                     ///< The kernel, printed.
  std::string uses;                     ///< As in `Kernel`.
  KernelKind kind = KernelKind::Array;  ///< A plan has no others.

  static KernelSource of(ir::KernelOp kernel);
  static KernelSource of(ir::ThreadKernelOp kernel);
};

struct StoredPlan {
  Plan plan;  ///< Without its kernels.
  std::vector<KernelSource> kernels;

  /// From a module that has been through the array pipeline.
  static StoredPlan fromModule(mlir::ModuleOp module);
  std::string serialize() const;
  /// `bytes` must come from `serialize` in this same build.
  static StoredPlan deserialize(llvm::StringRef bytes);
};

}  // namespace nf::engine
