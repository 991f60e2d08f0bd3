// Writes a point program out as an `nf.kernel` and the arguments of its dispatch.
#pragma once

#include <variant>

#include "transforms/point_program.h"

namespace nf::transforms {

struct WrittenKernel {
  mlir::OwningOpRef<ir::KernelOp> kernel;  ///< Not named yet.
  ir::Index extents;
  /// Sizes that the host must compute, and scalars that it has.
  std::vector<std::variant<ir::Polynomial, mlir::Value>> constants;
  llvm::SmallVector<mlir::Value> buffers;
  llvm::SmallVector<int32_t> footprints;
};

/// Each extent, stride, offset and bound gets an argument of its own even where two happen to be
/// equal, so that the kernel depends on the program's structure alone.
WrittenKernel writeKernel(mlir::MLIRContext* context, const ir::IndexAnalysis& analysis,
                          const PointProgram& program);

}  // namespace nf::transforms
