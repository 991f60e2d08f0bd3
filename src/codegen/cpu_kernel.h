// Turns an `nf.kernel` into workgroup functions for a CPU.
#pragma once

#include "dialect/ops.h"
#include "runtime/launch.h"

namespace nf::codegen {

struct CpuOptions {
  int vectorBytes = 64;
  bool compact = false;  ///< Less code, for the quick tier. The results are the same.
};

/// The second entry of a kernel that reduces has the kernel's name and this.
inline constexpr llvm::StringLiteral kFinishSuffix = "_finish";

llvm::SmallVector<std::string, 2> entriesOf(ir::KernelOp kernel);
KernelShape shapeOf(ir::KernelOp kernel);

/// Replaces `kernel` with functions in the LLVM dialect, which must be loaded, that follow
/// runtime/abi.h.
void lowerForCpu(ir::KernelOp kernel, const CpuOptions& options);

}  // namespace nf::codegen
