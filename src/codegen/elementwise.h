#pragma once

#include "codegen/num.h"
#include "support/operations.h"

namespace nf::codegen {

/// On a module: its real additions, subtractions, multiplications and divisions may be contracted
/// and reordered. The insides of other functions never are, since they depend on each rounding.
inline constexpr llvm::StringLiteral kFastMathAttribute = "nf.fast_math";

/// The code in `op`'s row of support/elementwise.def, converted to `result`.
Num emitElementwise(Elementwise op, Nums operands, DType result);

/// For `nf.map`, constants, and arithmetic on indexes and parts, given its operands. Absent for any
/// other operation.
Num emitScalarOperation(mlir::OpBuilder& builder, mlir::Operation& op, const Nums& in);

}  // namespace nf::codegen
