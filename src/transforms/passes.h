// The passes that turn array statements into kernels. engine/pipeline.cpp gives their order,
// and runs each on every block of a function, inner ones first. Views and array values never
// leave the block that defines them.
#pragma once

#include "dialect/ops.h"

namespace nf::transforms {

/// The attribute by which `groupStatements` tells `outlineKernels` its groups.
inline constexpr llvm::StringLiteral kGroupAttribute = "group";

/// Keeps in memory the scalars that come from arrays and go only to arrays, so that the host need
/// not wait for a device to fetch them. It starts from a function's body.
void keepScalarsOnDevice(mlir::Block& block);

/// Replaces each `nf.copy` with an allocation and a statement.
void lowerCopies(mlir::Block& block);

/// Makes elementwise work of sums over a last axis of a few components, so that they fuse.
/// Not for narrow types, whose many lanes would be loaded one by one.
void unrollShortSums(mlir::Block& block);

/// Replaces the writes and reads of new buffers with values, so that only what must be in memory
/// is written.
void promoteTemporaries(mlir::Block& block);

/// Makes one sum for each of a few components of a result, so that one pass does their common work
/// once.
void splitComponents(mlir::Block& block);

/// Stores each value that costs more to recompute than to keep, and each reduction.
void storeCostlyValues(mlir::Block& block);

/// Lets a stencil in a loop write to a second buffer, which then takes the first one's place, if
/// the program has allocated that.
void alternateBuffers(mlir::Block& block);

/// Stores values until every write can compute its whole value, reads included, where it stands,
/// and can do so in place.
void resolveOverlaps(mlir::Block& block);

/// Turns loops into axes of the statements in them: those whose iterations are independent, and
/// those that only carry each point's own values forward. It starts from a function's body.
void liftLoops(mlir::Block& block);

/// Puts each outermost loop that is left, and whose iterations are independent, into an
/// `nf.share`. It starts from a function's body.
void shareLoops(mlir::Block& block);

/// Replaces `nf.get` and `nf.set` with loads and stores at addresses.
void lowerElements(mlir::Block& block);

/// Numbers the statements so that those with one number can share a pass, and the numbers are a
/// valid order. No group reaches across a barrier.
void groupStatements(mlir::Block& block);

/// Replaces each group, or each statement if there are none, with the dispatch of a kernel, which
/// it adds to the module.
void outlineKernels(mlir::Block& block);

/// Gives new buffers the memory of dead ones, and removes swaps by renaming.
void reuseMemory(mlir::Block& block);

/// Moves the allocations of a loop's body out of the loop where it can, and small ones to the
/// stack.
void hoistAllocations(mlir::Block& block);

/// Tests the indexes of an innermost loop once, at both of its ends. That test never fails the
/// program: it chooses between a copy of the loop without checks and one with them.
void hoistIndexTests(mlir::Block& block);

/// For a processor that runs a block's threads in turn: puts what each thread does between two
/// barriers into an `nf.threads`. Loops and branches with a barrier become the whole block's.
void splitAtBarriers(ir::ThreadKernelOp kernel);

}  // namespace nf::transforms
