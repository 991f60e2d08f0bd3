// The kernel that undoes what another's threads do.
#pragma once

#include "dialect/ops.h"
#include "mlir/IR/OwningOpRef.h"

namespace nf::autodiff {

/// Both kernels take the original's inputs, then an adjoint buffer for each, and then one more.
struct ReversedThread {
  /// Its last input is the size of each thread's tape.
  mlir::OwningOpRef<ir::ThreadKernelOp> kernel;
  /// Raises the int64 in its last input to that size. Null if loops save nothing.
  mlir::OwningOpRef<ir::ThreadKernelOp> measuring;
  /// Beyond twice the original's.
  int64_t moreSharedBytes = 0;
};

ReversedThread reverseThread(ir::ThreadKernelOp original, llvm::ArrayRef<bool> isActive);

}  // namespace nf::autodiff
