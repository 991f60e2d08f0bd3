#pragma once

#include "codegen/num.h"
#include "support/operations.h"

namespace nf::codegen {

/// The code in `op`'s row of support/elementwise.def, converted to `result`.
Num emitElementwise(Elementwise op, Nums operands, DType result);

}  // namespace nf::codegen
