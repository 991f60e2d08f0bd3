// Loops and branches, as staging makes them: a `for` counts from 0, and a `while` has all its work
// before its test.
#pragma once

#include "dialect/ops.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::ir {

inline bool isLoop(mlir::Operation* op) { return isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op); }
inline bool isControl(mlir::Operation* op) { return isLoop(op) || isa<mlir::scf::IfOp>(op); }
/// All but the terminator.
llvm::SmallVector<mlir::Operation*> operationsOf(mlir::Block& block);
/// Whether a loop inside `scope` has the block in it.
bool isInLoop(mlir::Block* block, mlir::Operation* scope);

/// Whether `value` belongs to a block inside `scope`.
inline bool isDefinedIn(mlir::Operation* scope, mlir::Value value) {
  return scope->isAncestor(value.getParentBlock()->getParentOp());
}

/// Whether `test` holds of `root`, or of any operation inside it.
bool anyWithin(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> test);
template <class... Ops>
bool contains(mlir::Operation* root) {
  return anyWithin(root, llvm::IsaPred<Ops...>);
}

inline mlir::Block& bodyOf(mlir::Operation* op) { return op->getRegion(0).front(); }
/// A loop's body, or the two sides of a branch.
llvm::SmallVector<mlir::Block*, 2> blocksOf(mlir::Operation* op);
mlir::OperandRange initialOf(mlir::Operation* loop);
/// The operands of any operation, but for the initial values of a loop.
mlir::OperandRange ownOperandsOf(mlir::Operation* op);
mlir::Block::BlockArgListType carriedBy(mlir::Operation* loop);
/// What a loop's body or a side of a branch gives.
mlir::OperandRange passedOnBy(mlir::Block& block);
void passOn(mlir::Block& block, mlir::ValueRange values);
/// Replaces `op` with one that has a result for all that its blocks now pass on. A loop's body must
/// have an argument for each of `moreInitial`.
mlir::Operation* lengthen(mlir::Operation* op, mlir::ValueRange moreInitial = {});

/// Makes a loop or a branch pass on some variables, and gives their values after it. `visit` gets
/// each block with their values at its start, and gives those at its end.
using Variables = llvm::SmallVector<mlir::Value>;
Variables threadThrough(mlir::Operation* op, const Variables& before,
                        llvm::function_ref<Variables(mlir::Block&, const Variables&)> visit);

/// Erases what no effect of a function or a kernel depends on, such as a value beside a gradient,
/// also where loops carry it. A kernel that runs for a second time has `copies` of its inputs,
/// which nothing reads afterwards, and its checks cannot fail.
void dropUnused(mlir::Operation* function, std::optional<mlir::ValueRange> copies = std::nullopt);

}  // namespace nf::ir
