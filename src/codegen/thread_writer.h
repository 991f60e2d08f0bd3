// The code of an `nf.thread_kernel`, for one thread or for several as a vector.
#pragma once

#include "codegen/lanes.h"
#include "dialect/threads.h"

namespace nf::codegen {

/// It has what all processors share: arithmetic, checks, and control flow under a mask.
class ThreadWriter {
 public:
  virtual ~ThreadWriter() = default;

 protected:
  /// `words` are as runtime/thread_abi.h describes them.
  ThreadWriter(mlir::OpBuilder& builder, ir::ThreadKernelOp kernel, const Pointer& words);

  struct Place {
    Pointer base;
    Lanes offset;
  };
  virtual Place placeOf(const ir::ElementAccess& access);
  /// Of a buffer that a loop or a branch passes on.
  virtual Lanes addressOf(mlir::Value buffer) { return memory_.lookup(buffer).address(); }
  /// Whether a value that a loop or a branch gives needs a vector.
  virtual bool varies(mlir::Value) const { return false; }
  /// Ends the thread if the scalar `condition` holds. `values` gives those of the status.
  virtual void failIf(const Num& condition, int64_t failure, llvm::function_ref<Nums()> values) = 0;
  virtual void beginIteration(mlir::Block&) {}
  /// Gives false if it leaves the operation to this class.
  virtual bool writeOwn(mlir::Operation& op) = 0;

  void write(mlir::Operation& op);
  /// Gives the operands of the terminator.
  llvm::SmallVector<Lanes, 0> writeBlock(mlir::Block& block);
  Lanes get(mlir::Value value);
  Num numberOf(mlir::Value value) { return value ? get(value).all() : Num(); }
  Num integer(int64_t value) const { return Num::integer(builder_, value); }
  Lanes& argument(ir::ThreadArgument kind, int axis) {
    return values_[argumentOf(kernel_, kind, axis)];
  }
  /// The next of the words.
  Num takeWord(DType dtype = DType::Int64);

  mlir::OpBuilder& builder_;
  ir::ThreadKernelOp kernel_;
  Pointer nextWord_;
  llvm::DenseMap<mlir::Value, Lanes> values_;
  /// Of the buffers that are arguments, or that the kernel makes.
  llvm::DenseMap<mlir::Value, Pointer> memory_;
  /// The lanes that are on, of which there is at least one. Absent for scalar code.
  Num mask_;

 private:
  Lanes evaluate(mlir::Operation& op);
  Lanes checkedIndex(ir::CheckIndexOp check);
  void fail(const Num& condition, int64_t failure, llvm::ArrayRef<Lanes> values);
  Nums shaped(llvm::ArrayRef<Lanes> values, mlir::ValueRange targets);
  void define(mlir::ValueRange targets, llvm::ArrayRef<Num> numbers);
  Nums masked(const Num& mask, llvm::function_ref<Nums()> body);
  void writeBranch(mlir::scf::IfOp op);
  void writeLoop(mlir::Operation* loop);
};

}  // namespace nf::codegen
