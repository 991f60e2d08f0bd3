// The `nf` dialect. ops.td describes it.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "support/dtype.h"
#include "support/operations.h"

namespace nf::ir {

/// On an `index` argument of a function, or an operation that gives an index: its least value.
inline constexpr llvm::StringLiteral kLeastAttribute = "nf.least";

/// In a kernel: on a test that fails only near the ends of the nest, and on the branch whose first
/// side is for where all those hold. Its other side is right everywhere.
inline constexpr llvm::StringLiteral kBorderAttribute = "nf.border";
/// On a write, and then on its store: much else will happen before it is read, as with a tape.
inline constexpr llvm::StringLiteral kColdAttribute = "nf.cold";
/// On an integer input, in a program that is only explained: its value in the call.
inline constexpr llvm::StringLiteral kExampleAttribute = "nf.example";

mlir::Type typeOf(mlir::MLIRContext* context, DType dtype);
/// These three take a view's type, a value's or an element's.
DType dtypeOf(mlir::Type type);
mlir::Type elementTypeOf(mlir::Type type);
int64_t rankOf(mlir::Type type);

/// How many 64-bit words a scalar takes among the arguments of a kernel.
inline int64_t wordsOf(DType dtype) { return std::max(bytesOf(dtype) / 8, 1); }
/// What a sum or a product of such terms is kept in while it runs.
inline DType accumulatorOf(DType dtype) {
  if (!isInexact(dtype)) return dtype;
  return isComplex(dtype) ? DType::Complex128 : DType::Float64;
}

/// The name must be in the table.
Elementwise elementwiseNamed(llvm::StringRef name);

mlir::RankedTensorType valueType(int64_t rank, mlir::Type element);
mlir::RankedTensorType valueTypeOf(mlir::Type view);

/// A kernel of either kind, as it is hashed, stored and parsed again.
std::string textOf(mlir::Operation* kernel);

/// Makes everything that programs in this dialect use available.
void registerDialects(mlir::DialectRegistry& registry);

}  // namespace nf::ir

#include "dialect/dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/types.h.inc"
#define GET_OP_CLASSES
#include "dialect/ops.h.inc"
