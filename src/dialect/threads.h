// Questions about an `nf.thread_kernel`, and how one is finished and launched.
#pragma once

#include "dialect/control.h"

namespace nf::ir {

enum class ThreadArgument : uint8_t { ThreadIndex, BlockIndex, BlockExtent, GridExtent };
inline constexpr unsigned kThreadArguments = 12;

inline mlir::Value argumentOf(ThreadKernelOp kernel, ThreadArgument kind, int axis) {
  return kernel.getBody()->getArgument((3 * static_cast<int>(kind)) + axis);
}
inline mlir::Block::BlockArgListType inputsOf(ThreadKernelOp kernel) {
  return kernel.getBody()->getArguments().drop_front(kThreadArguments);
}
ThreadKernelOp kernelOf(LaunchOp launch);

/// An `nf.load`, `nf.store` or `nf.atomic`, taken apart. For any other operation all are null.
struct ElementAccess {
  explicit ElementAccess(mlir::Operation* op);

  mlir::Value buffer;
  mlir::Value address;
  mlir::Type type;
};

struct BufferUse {
  bool reads = false;
  bool writes = false;
  bool writesFloats = false;
  /// A loop or a branch passes it on. All of the above are then assumed.
  bool isPassedOn = false;
  /// If all accesses have one type.
  mlir::Type type;
  /// All accesses are atomic additions whose results are not used.
  bool onlyAdds = true;
};
BufferUse useOf(mlir::Value buffer);
/// The launch's buffers for which a member of `BufferUse` is true.
llvm::SmallVector<mlir::Value> buffersOf(LaunchOp launch, bool BufferUse::* trait);

/// Which values may differ between threads that run an operation together.
class Variance {
 public:
  /// The `seeds` do, and the results of each operation that `isSource` picks.
  Variance(ThreadKernelOp kernel, mlir::ValueRange seeds,
           llvm::function_ref<bool(mlir::Operation*, const Variance&)> isSource);

  bool operator()(mlir::Value value) const { return varying_.contains(value); }
  /// Whether the threads may part at a loop or a branch.
  bool diverges(mlir::Operation* control) const;

 private:
  llvm::DenseSet<mlir::Value> varying_;
};

/// Moves the kernel into the module under its name, without the inputs that it does not use, and
/// launches it. `input` gives the value for each position that it does use.
LaunchOp launchKernel(mlir::OpBuilder& builder, ThreadKernelOp kernel, mlir::ValueRange sizes,
                      llvm::function_ref<mlir::Value(unsigned)> input);

}  // namespace nf::ir
