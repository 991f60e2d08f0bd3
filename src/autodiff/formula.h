// The derivatives of elementwise operations, from their rows in support/elementwise.def.
// The cotangent of a complex number is that of its real part plus i times that of its imaginary
// part.
#pragma once

#include "autodiff/emitter.h"

namespace nf::autodiff {

/// Whether its derivative is zero wherever there is one.
bool isStepwise(Elementwise op, DType result);

/// One application, of scalars or of array values.
struct Application {
  Elementwise op;
  Values inputs;
  mlir::Value result;
};

/// Null stands for zero, in what these two take and in what they give.
mlir::Value tangentOf(Emitter& out, const Application& call, llvm::ArrayRef<mlir::Value> tangents);
Values cotangentsOf(Emitter& out, const Application& call, mlir::Value cotangent,
                    llvm::ArrayRef<bool> isWanted);

/// The same for the operands of an `nf.map`, `nf.complex` or `nf.part`. `recall` gives what stands
/// for one of its values where `out` is.
Values cotangentsOfOperands(Emitter& out, mlir::Operation* op, mlir::Value cotangent,
                            llvm::ArrayRef<bool> isWanted,
                            llvm::function_ref<mlir::Value(mlir::Value)> recall);

}  // namespace nf::autodiff
