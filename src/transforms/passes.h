// The passes that turn array statements into kernels. engine/pipeline.cpp gives their order.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::transforms {

/// The attribute by which `groupStatements` tells `outlineKernels` its groups.
inline constexpr llvm::StringLiteral kGroupAttribute = "group";

/// Replaces the writes and reads of new buffers with values, so that only what must be in memory
/// is written.
void promoteTemporaries(mlir::func::FuncOp function);

/// Stores each value that costs more to recompute than to keep, and each reduction.
void storeCostlyValues(mlir::func::FuncOp function);

/// Stores values until every write can compute its whole value, reads included, where it stands,
/// and can do so in place.
void resolveOverlaps(mlir::func::FuncOp function);

/// Numbers the statements so that those with one number can share a pass, and the numbers are a
/// valid order.
void groupStatements(mlir::func::FuncOp function);

/// Replaces each group, or each statement if there are none, with the dispatch of a kernel, which
/// it adds to the module.
void outlineKernels(mlir::func::FuncOp function);

/// Gives new buffers the memory of dead ones, and removes swaps by renaming.
void reuseMemory(mlir::func::FuncOp function);

}  // namespace nf::transforms
