// The cotangents of buffers, in one block of the reverse pass.
#pragma once

#include "autodiff/tape.h"
#include "autodiff/windows.h"
#include "llvm/ADT/MapVector.h"

namespace nf::autodiff {

/// A shadow comes into being at its buffer's last use, which the reverse pass meets first, so that
/// no memory waits for it in between. If the buffer is then the same as one that has a shadow, they
/// share that.
///
/// Changes to shadows are collected, and made as late as possible and a whole stencil at a time.
class Shadows {
 public:
  /// Starts with those of the block around it, if any, which must have no changes pending.
  Shadows(WindowWriter& windows, ir::IndexAnalysis& analysis, Memory& memory, Tape& tape,
          const Shadows* outer);

  /// The buffers must be alive just before this operation of the forward pass.
  void moveBefore(mlir::Operation* next) { next_ = next; }

  bool has(mlir::Value buffer) const { return shadows_.contains(buffer); }
  /// With all changes made.
  mlir::Value of(mlir::Value buffer);
  void adopt(mlir::Value buffer, mlir::Value shadow) { shadows_.try_emplace(buffer, shadow); }
  /// At the buffer's definition.
  void forget(mlir::Value buffer);
  /// The shadows of the elements of a view, with all changes made.
  mlir::Value viewOf(mlir::Value view);

  /// The adjoint of a read.
  void add(mlir::Value view, mlir::Value value);
  /// The adjoint of a write. Gives what the shadow held, or null for zeros.
  mlir::Value take(mlir::Value view, bool clears);
  void flush();

 private:
  Values aliasesOf(mlir::Value buffer);
  mlir::Value create(mlir::Value buffer);
  mlir::Value zerosFor(mlir::Value buffer);
  mlir::Value mirrored(mlir::Value view, mlir::Value shadow);
  /// Makes the changes that may touch the buffer, except those through the layout `spared`.
  void flush(mlir::Value buffer, mlir::Value spared = nullptr);
  void flushLayout(mlir::Value root);

  WindowWriter& windows_;
  Emitter& out_;
  ir::IndexAnalysis& analysis_;
  Memory& memory_;
  Tape& tape_;
  mlir::Operation* next_ = nullptr;
  llvm::MapVector<mlir::Value, mlir::Value> shadows_;
  /// Both by the `nf.view` of the forward pass.
  llvm::MapVector<mlir::Value, Changes> pending_;
  llvm::DenseMap<mlir::Value, mlir::Value> views_;
};

/// Adds a value to a view whose elements may repeat.
void addOneByOne(Emitter& out, mlir::Value value, mlir::Value view);

}  // namespace nf::autodiff
