// Which bytes each row of a kernel touches, so that the runtime can interleave it with others.
#pragma once

#include "transforms/point_program.h"

namespace nf::transforms {

/// The fields of one `abi::Reach` after another, or nothing if the kernel's outermost loop cannot
/// be cut or any of its addresses cannot be bounded.
llvm::SmallVector<ir::Polynomial, 0> reachOf(const ir::IndexAnalysis& analysis,
                                             const PointProgram& program,
                                             llvm::ArrayRef<mlir::Value> buffers);

}  // namespace nf::transforms
