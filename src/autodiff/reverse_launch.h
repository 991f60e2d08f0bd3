// The adjoint of an `nf.launch`.
#pragma once

#include "autodiff/tape.h"

namespace nf::autodiff {

/// Each thread runs again, on copies of what it changes, and then undoes its own work with the
/// barriers in reverse order. So nothing is saved of a launch but the arrays that it reads.
///
/// `adjoints` has, for each input, its shadow, or a buffer to which a scalar's cotangent is added,
/// or null if it is not active.
void reverseLaunch(Emitter& out, Tape& tape, Memory& memory, ir::LaunchOp launch,
                   llvm::ArrayRef<mlir::Value> adjoints);

}  // namespace nf::autodiff
