// Rewrites the body of a loop as statements with one axis more, which runs over the iterations.
#pragma once

#include "dialect/ops.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::transforms {

/// Makes values without axes of the scalars that depend on the counter or on memory, and statements
/// of the stores. Gives whether there were any. Their reads may then need to be protected.
bool scalarsToValues(mlir::scf::ForOp loop);

/// Whether the counter only shifts views, by fixed steps, and all else can have another axis.
bool canAddAxis(mlir::scf::ForOp loop);

struct LoopAxis {
  mlir::Value first;  ///< The counter at index 0.
  mlir::Value count;
  mlir::Value mostCount;  ///< What memory is allocated for.
  bool isInnermost;       ///< Otherwise it is outermost.
  bool isOrdered;
};

/// Writes the new statements with `builder`, and leaves the loop as it is.
void addAxis(mlir::OpBuilder& builder, mlir::scf::ForOp loop, const LoopAxis& axis);

}  // namespace nf::transforms
