#pragma once

#include "array/batch.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::staging {

/// A module with one function that does what `batch` does. Its arguments are the batch's, and then
/// the stored buffers; its results are the buffers that survive and are not pinned.
mlir::OwningOpRef<mlir::ModuleOp> importBatch(mlir::MLIRContext& context, Batch& batch);

}  // namespace nf::staging
