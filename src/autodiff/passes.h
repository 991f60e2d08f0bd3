// The passes that turn an `nf.derivative` into ordinary code. engine/pipeline.cpp gives their
// order.
#pragma once

#include <string>

#include "dialect/ops.h"

namespace nf::autodiff {

/// What a pass throws if there is no derivative to be had.
struct Refusal {
  mlir::Location location;
  std::string reason;
};

/// The one that is due: no other is inside it or before it. Null if there is none.
ir::DerivativeOp nextDerivative(mlir::Operation* root);

/// Gives the derivative its own copy of each buffer from outside that it may write to.
void protectCaller(ir::DerivativeOp derivative);

/// Writes products, folds, scans other than sums, and scatters whose order matters as loops, if
/// they are to be differentiated.
void expandRecurrences(ir::DerivativeOp derivative);

/// Moves the scalars that a loop does not change out of it, so that they are saved only once.
void hoistInvariants(ir::DerivativeOp derivative);

/// Computes a tangent beside each value that needs one, if the derivative is `forward`.
void addTangents(ir::DerivativeOp derivative);

/// Otherwise, writes the reverse pass. It pops whatever it needs, and keeps the cotangents of
/// scalars in cells.
void addReversePass(ir::DerivativeOp derivative);

/// Replaces cells with values, which loops carry and branches give.
void carryGradients(ir::DerivativeOp derivative);

/// Lets the function read the caller's array in place of its own copy, if neither changes.
void shareArguments(ir::DerivativeOp derivative);

/// Marks the reads that the reverse pass can repeat. A buffer that a loop reads more of than it
/// holds is copied before the loop, if that is what it takes.
void saveOnce(ir::DerivativeOp derivative);

/// In each block, pushes the fewest bytes from which all that is popped can be computed again.
void cutTape(ir::DerivativeOp derivative);

/// Makes long loops run in segments, which runtime/schedule.h chooses.
void checkpointLoops(ir::DerivativeOp derivative);

/// Replaces the pushes in loops with stores by iteration, and those in branches with results.
void removeTapes(ir::DerivativeOp derivative);

/// Puts the code in the derivative's place, and the reverse pass in that of each pull.
void inlineDerivative(ir::DerivativeOp derivative);

/// Passes on what arrays without axes hold, where that is a scalar of the host program.
void forwardScalars(mlir::Block& block);

/// Keeps one of each set of equal pure operations.
void mergeEqualValues(mlir::Block& block);

/// Hands on a buffer that is copied and never used again.
void moveInsteadOfCopying(mlir::Block& block);

}  // namespace nf::autodiff
