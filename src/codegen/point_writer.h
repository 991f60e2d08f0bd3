// Runs a kernel's body at single points.
#pragma once

#include "codegen/memory.h"
#include "dialect/ops.h"

namespace nf::codegen {

class PointWriter {
 public:
  /// `words` has those of runtime/block_abi.h that follow the header.
  PointWriter(mlir::OpBuilder& builder, ir::KernelOp kernel, const Pointer& words);
  static int64_t wordCount(ir::KernelOp kernel);

  Pointer buffer(mlir::Value argument) const { return buffers_.lookup(argument); }
  /// Sets the indexes of `count` loops from `first` on, given a position among their points.
  void moveTo(size_t first, size_t count, Num position);

  /// What the body has computed at one point.
  using Values = llvm::DenseMap<mlir::Value, Num>;
  /// Runs all of the body that has no effect. Other points may go before its `store`.
  Values compute();
  void store(const Values& values) const;

  /// Whether all of the kernel's addresses are linear in its one loop.
  bool isLinear() const;
  /// For such a kernel: whether `count` points from any multiple of that are an aligned run in each
  /// buffer, or are all loaded from one place.
  Num hasAlignedRuns(int count);
  /// Then this runs those points, with one access for each run.
  void runTogether(const Num& first, int count);

 private:
  Values computeAt(const Num& position, const Values& loaded = Values());
  Nums run(mlir::Block& block, Values& values);
  Num evaluate(mlir::Operation& op, const Nums& in) const;

  mlir::OpBuilder& builder_;
  mlir::Block& body_;
  Nums reciprocals_;
  Nums extents_;
  Values arguments_;
  llvm::DenseMap<mlir::Value, Pointer> buffers_;
};

}  // namespace nf::codegen
