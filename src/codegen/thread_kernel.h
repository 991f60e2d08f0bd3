// Turns an `nf.thread_kernel` into a function in the LLVM dialect that follows
// runtime/thread_abi.h.
#pragma once

#include "codegen/num.h"
#include "dialect/threads.h"

namespace nf::codegen {

/// How the host goes through the threads of a kernel, which must not have been split yet.
struct ThreadOrder {
  ThreadOrder(ir::ThreadKernelOp kernel, bool isEmulated);

  /// How many iterations the function has, given the words of an `abi::LaunchSizes`.
  Num count(const Nums& sizes) const;

  /// The threads of a vector are neighbours along this axis.
  int axis = 0;
  /// A vector is a warp instead, and so runs along the flat index.
  bool isByWarps = false;
  /// No thread knows of another, so an iteration is one row of a block, and the next is the same
  /// row of the next block.
  bool isByRows = false;
  /// Some atomic operation on an input has a run of elements for each vector.
  bool updatesRuns = false;
};

/// The kernel must have been split at its barriers. Unless it is for an emulated device, its words
/// end with the size of each buffer.
void lowerThreadsForCpu(ir::ThreadKernelOp kernel, const ThreadOrder& order, int vectorBytes,
                        bool isEmulated);
void lowerThreadsForGpu(ir::ThreadKernelOp kernel);

}  // namespace nf::codegen
