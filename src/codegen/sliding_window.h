// Loads of neighbouring elements, as in a stencil, that share one load and its value from before.
#pragma once

#include <vector>

#include "codegen/memory.h"
#include "dialect/ops.h"

namespace nf::codegen {

/// A kernel's address as one that others share, and a constant number of bytes.
std::pair<mlir::Value, int64_t> splitAddress(mlir::Value address);

/// A vector as wide as a cache line straddles two of them unless it is aligned, which costs more
/// than shuffling it together from this vector's load and the previous one's.
class SlidingWindow {
 public:
  /// Those whose loads are in `block` itself, if their addresses advance by whole vectors.
  static std::vector<SlidingWindow> allIn(mlir::Block& block, int lanes);

  /// From the lowest address to the highest.
  llvm::ArrayRef<ir::LoadOp> loads() const { return loads_; }

  /// Before the first vector, with what the first of the loads gives there.
  void start(const Num& lowest);
  /// What each load gives for the next vector, from what the last one does.
  Nums advance(const Num& highest) const;

 private:
  llvm::SmallVector<ir::LoadOp> loads_;
  llvm::SmallVector<int> shifts_;  ///< In elements, from the first.
  Pointer previous_;
};

}  // namespace nf::codegen
