// The derivatives of what libraries compute.
#pragma once

#include "autodiff/emitter.h"

namespace nf::autodiff {

/// One `nf.routine`, with the values in its views.
struct RoutineValues {
  llvm::StringRef name;
  Values inputs;
  mlir::Value result;
};

/// Reads them, just before the routine and just after it.
RoutineValues valuesOf(ir::RoutineOp routine);

/// As those of formula.h. They throw a `Refusal` for a routine without a rule.
mlir::Value tangentOf(Emitter& out, const RoutineValues& call,
                      llvm::ArrayRef<mlir::Value> tangents);
Values cotangentsOf(Emitter& out, const RoutineValues& call, mlir::Value cotangent,
                    llvm::ArrayRef<bool> isWanted);

}  // namespace nf::autodiff
