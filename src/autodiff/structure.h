// Questions about a derivative's code that several passes ask.
#pragma once

#include "dialect/control.h"

namespace nf::autodiff {

inline bool isBuffer(mlir::Value value) { return isa<ir::BufferType>(value.getType()); }
inline bool isHandle(mlir::Value value) {
  return isa<ir::BufferType, ir::ObjectType>(value.getType());
}
inline bool isTensor(mlir::Value value) { return isa<mlir::RankedTensorType>(value.getType()); }
inline bool isView(mlir::Value value) { return isa<ir::ViewType>(value.getType()); }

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
