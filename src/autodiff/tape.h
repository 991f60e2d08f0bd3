// The pushes and pops of a derivative, and which block of the reverse pass undoes which.
#pragma once

#include "autodiff/memory.h"

namespace nf::autodiff {

/// On a read that would give the same in the reverse pass.
inline constexpr llvm::StringLiteral kLastingAttribute = "nf.lasting";

/// Null if there is none.
ir::PopOp popOf(ir::PushOp push);
void erasePair(ir::PushOp push);
/// Erases what the reverse pass does not use, and the pushes for it.
void pruneTape(ir::DerivativeOp derivative);
/// All that the pushes of a region are computed from, without going through memory or blocks.
llvm::DenseSet<mlir::Value> findPushedFrom(mlir::Region& region);

class Tape {
 public:
  explicit Tape(ir::DerivativeOp derivative);

  void pair(mlir::Block* forward, mlir::Block* reverse) { partners_[forward] = reverse; }
  mlir::Block* partnerOf(mlir::Block* forward) const { return partners_.lookup(forward); }

  /// Pushes `value` where it is defined, and pops it where `out` stands.
  mlir::Value save(Emitter& out, mlir::Value value, mlir::ValueRange extents = {});
  /// Anything but an array value or a view, for use anywhere in the partner of its block.
  mlir::Value recall(mlir::Value value);
  /// After pairs have been removed.
  void forgetRecalled() { recalled_.clear(); }
  /// A buffer that holds, in the reverse pass, what this one does at `point`.
  mlir::Value recallContents(Memory& memory, mlir::Value buffer, mlir::Operation* point);
  /// The number of the iteration that the body of a reverse loop undoes, counted in this run of it.
  static mlir::Value iterationIn(Emitter& out, mlir::Block* reverse);
  /// Tells one pair of `nf.put` and `nf.item` from all others.
  static mlir::IntegerAttr newChannel(mlir::Operation* near);

 private:
  ir::DerivativeOp derivative_;
  llvm::DenseMap<mlir::Block*, mlir::Block*> partners_;
  llvm::DenseMap<mlir::Value, mlir::Value> recalled_;
};

/// For `numfuse.explain`: the number for the arguments that it was given, if they tell.
std::string describeBytes(mlir::Value bytes);

}  // namespace nf::autodiff
