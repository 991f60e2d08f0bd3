// Which memory each buffer of a derivative may be, and what may write to it when.
#pragma once

#include "autodiff/emitter.h"
#include "llvm/ADT/SetVector.h"

namespace nf::autodiff {

/// Stands for all the memory that one operation makes, or for inputs that may overlap.
using Site = const void*;
using Sites = llvm::SmallSetVector<Site, 2>;

/// The buffers whose contents an operation itself may read, and those that it is given to write.
Values buffersReadBy(mlir::Operation* op);
Values buffersWrittenBy(mlir::Operation* op);

/// What uses a buffer, also through views, as operations of the buffer's own block.
llvm::SmallVector<mlir::Operation*> usersOf(mlir::Value buffer);
/// Whether the block of `op` allocates the buffer, and nothing has used it before.
bool isFirstUse(mlir::Operation* op, mlir::Value buffer);

/// It covers the derivative, and what follows up to its last pull.
class Memory {
 public:
  explicit Memory(ir::DerivativeOp derivative);

  /// Where a loop, a branch or a list gets a value from.
  Values originsOf(mlir::Value value) const;
  Sites sitesOf(mlir::Value buffer);
  /// They need not be defined at one point.
  bool mayShare(mlir::Value a, mlir::Value b);
  /// What of `scope`, which includes itself, may write to a buffer that is defined outside it or
  /// anywhere in it.
  llvm::SmallVector<mlir::Operation*> writersIn(mlir::Operation* scope, mlir::Value buffer);
  bool isReadIn(mlir::Operation* scope, mlir::Value buffer);
  /// Whether what `buffer` holds at `point` stays until the reverse pass, or only to the end of the
  /// derivative.
  bool isLasting(mlir::Value buffer, mlir::Operation* point, bool untilReversed = true);
  /// The outermost loop or branch around `point` that the buffer is constant in, or else `point`.
  mlir::Operation* widestConstantScope(mlir::Value buffer, mlir::Operation* point);

  /// Its atoms are defined no later than just after the buffer.
  ir::Polynomial sizeOf(ir::IndexAnalysis& analysis, mlir::Value buffer);
  /// The same, computed where `out` stands.
  mlir::Value sizeOf(Emitter& out, mlir::Value buffer);

 private:
  struct Writer {
    mlir::Operation* op;
    mlir::Value buffer;  ///< Null for whatever the embedding program can reach.
    bool reachesInputs = false;
  };

  void note(mlir::Operation* op);
  /// The values that make the memory which `buffer` may be.
  const Values& makersOf(mlir::Value buffer);
  bool mayWrite(const Writer& writer, mlir::Value buffer);
  bool mayRunAfter(mlir::Operation* later, mlir::Operation* point, mlir::Block* within) const;

  ir::DerivativeOp derivative_;
  llvm::DenseMap<int64_t, Values> channels_;
  llvm::DenseMap<mlir::Value, Values> makers_;
  llvm::DenseMap<mlir::Value, mlir::Value> sizes_;
  llvm::DenseSet<Site> exposed_;
  std::vector<Writer> writers_;
};

}  // namespace nf::autodiff
