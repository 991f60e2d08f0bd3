// A function that runs one block of a GPU's threads, on the GPU or in a loop on the CPU.
#pragma once

#include "codegen/memory.h"

namespace nf::codegen {

/// Code outside `eachThread` must be the same for all of the block's threads. Threads pass values
/// from one `eachThread` to the next only through memory.
class BlockFunction {
 public:
  /// Adds an entry as runtime/block_abi.h describes, and goes on writing in it.
  BlockFunction(mlir::OpBuilder& builder, const std::string& name, int64_t wordCount,
                bool isEmulated);

  Pointer words() const { return words_; }
  Num number() const { return number_; }
  Pointer sharedBytes(int64_t bytes);
  void eachThread(llvm::function_ref<void(const Num& thread)> body);
  /// Between two uses of `eachThread`, if the second reads what the first wrote.
  void barrier();
  void finish();

 private:
  mlir::OpBuilder& builder_;
  std::string name_;
  bool isEmulated_;
  Pointer words_;
  Num number_;
};

}  // namespace nf::codegen
