// Turns an `nf.kernel` into functions for blocks of a GPU's threads.
#pragma once

#include "dialect/ops.h"
#include "runtime/launch.h"

namespace nf::codegen {

llvm::SmallVector<std::string, 2> gpuEntriesOf(llvm::StringRef name, const KernelShape& shape);

/// Replaces `kernel` with functions in the LLVM dialect, which must be loaded, that follow
/// runtime/block_abi.h.
void lowerForGpu(ir::KernelOp kernel, bool isEmulated);

}  // namespace nf::codegen
