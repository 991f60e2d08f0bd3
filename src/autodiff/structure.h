// Loops and branches, as staging makes them: a `for` counts from 0, and a `while` has all its work
// before its test.
#pragma once

#include "dialect/ops.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::autodiff {

inline bool isLoop(mlir::Operation* op) { return isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op); }
inline bool isBuffer(mlir::Value value) { return isa<ir::BufferType>(value.getType()); }
inline bool isHandle(mlir::Value value) {
  return isa<ir::BufferType, ir::ObjectType>(value.getType());
}
inline bool isTensor(mlir::Value value) { return isa<mlir::RankedTensorType>(value.getType()); }
inline bool isView(mlir::Value value) { return isa<ir::ViewType>(value.getType()); }

bool isDefinedIn(mlir::Operation* scope, mlir::Value value);
/// Whether a loop inside `scope` has the block in it.
bool isInLoop(mlir::Block* block, mlir::Operation* scope);
llvm::SmallVector<mlir::Operation*> operationsOf(mlir::Block& block);
/// Those of type `Op`, inner ones first, but for what is in rules.
template <class Op = mlir::Operation*>
llvm::SmallVector<Op> allIn(mlir::Region& region) {
  llvm::SmallVector<Op> found;
  for (mlir::Operation& op : region.getOps()) {
    for (mlir::Region& inner : op.getRegions()) {
      if (!isa<ir::RuleOp>(op)) found.append(allIn<Op>(inner));
    }
    if constexpr (std::is_pointer_v<Op>) {
      found.push_back(&op);
    } else if (auto wanted = dyn_cast<Op>(op)) {
      found.push_back(wanted);
    }
  }
  return found;
}

inline mlir::Block& bodyOf(mlir::Operation* loop) { return loop->getRegion(0).front(); }
mlir::OperandRange initialOf(mlir::Operation* loop);
mlir::Block::BlockArgListType carriedBy(mlir::Operation* loop);
/// What a loop's body or a side of a branch gives.
mlir::OperandRange passedOnBy(mlir::Block& block);
void passOn(mlir::Block& block, mlir::ValueRange values);
/// Replaces `op` with one that has a result for all that its blocks now pass on. A loop's body must
/// have an argument for each of `moreInitial`.
mlir::Operation* lengthen(mlir::Operation* op, mlir::ValueRange moreInitial = {});

/// Makes a `while` count its iterations.
void addCounter(mlir::scf::WhileOp loop);
/// The number of the iteration, in the body. Null for any other block.
mlir::Value counterOf(mlir::Block* body);
/// How many iterations there were. It may be negative.
mlir::Value countOf(mlir::Operation* loop);

llvm::SmallVector<ir::PullOp> pullsOf(ir::DerivativeOp derivative);
/// Whether the reverse pass runs just once, in the derivative's block, and so shares its values.
bool isPulledInPlace(ir::DerivativeOp derivative);

}  // namespace nf::autodiff
