// What generated code needs of NVIDIA's GPUs in particular.
#pragma once

#include "codegen/memory.h"

namespace nf::codegen::nvptx {

/// Adds a kernel whose one parameter is an array of words, and goes on writing in it. It must run
/// with up to `mostThreads` in a block.
Pointer addKernel(mlir::OpBuilder& builder, const std::string& name, int64_t wordCount,
                  int64_t mostThreads);

/// Calls the intrinsic "llvm.nvvm." + `name`.
Num call(mlir::OpBuilder& builder, const llvm::Twine& name, const Nums& arguments,
         std::optional<DType> result = std::nullopt);
/// As an int64.
Num specialRegister(mlir::OpBuilder& builder, const llvm::Twine& name);
void barrier(mlir::OpBuilder& builder);
/// With 0 bytes, the memory whose size the launch gives.
Pointer sharedMemory(mlir::OpBuilder& builder, const std::string& name, int64_t bytes);

}  // namespace nf::codegen::nvptx
