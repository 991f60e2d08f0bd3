// What of a loop must run again to make its tape.
#pragma once

#include "autodiff/memory.h"

namespace nf::autodiff {

class Replay {
 public:
  /// Marks the operations that are not needed. Copies of them have the mark too.
  Replay(Memory& memory, mlir::Operation* loop, mlir::StringAttr mark);

  /// It is not if it needs something that Python does with an effect, such as a random draw.
  bool isPossible() const { return isPossible_; }
  /// For a value that the loop carries, or that it uses from outside.
  bool needs(mlir::Value value) const { return needed_.contains(value); }
  /// Erases the marked operations from a copy of the loop.
  void strip(mlir::Operation* copy) const;

 private:
  void need(mlir::Operation* op);
  void follow(mlir::Value value);

  Memory& memory_;
  mlir::Operation* loop_;
  mlir::StringAttr mark_;
  llvm::DenseSet<mlir::Value> needed_;
  llvm::DenseSet<mlir::Operation*> running_;
  Values pending_;
  bool isPossible_ = true;
};

}  // namespace nf::autodiff
