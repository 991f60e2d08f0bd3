#include "codegen/block.h"

#include "codegen/control_flow.h"
#include "codegen/nvptx.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/block_abi.h"

namespace nf::codegen {

using namespace mlir;

BlockFunction::BlockFunction(OpBuilder& builder, const std::string& name, int64_t wordCount,
                             bool isEmulated)
    : builder_(builder), name_(name), isEmulated_(isEmulated) {
  if (isEmulated) {
    Block& entry = addFunction(builder, name, 2);
    words_ = {builder, entry.getArgument(0)};
    number_ = Pointer(builder, entry.getArgument(1)).load(DType::Int64);
  } else {
    words_ = nvptx::addKernel(builder, name, wordCount, abi::kBlockThreads);
    number_ = nvptx::specialRegister(builder, "ctaid.x");
  }
}

Pointer BlockFunction::sharedBytes(int64_t bytes) {
  return isEmulated_ ? Pointer::onStack(builder_, bytes)
                     : nvptx::sharedMemory(builder_, name_ + "_shared", bytes);
}

void BlockFunction::eachThread(function_ref<void(const Num&)> body) {
  if (!isEmulated_) return body(nvptx::specialRegister(builder_, "tid.x"));
  forLoop(number_.constant(0), number_.constant(abi::kBlockThreads), 1, {},
          [&](const Num& thread, const Nums&) { return body(thread), Nums{}; });
}

void BlockFunction::barrier() {
  if (!isEmulated_) nvptx::barrier(builder_);
}

void BlockFunction::finish() {
  LLVM::ReturnOp::create(builder_, builder_.getUnknownLoc(), ValueRange());
}

}  // namespace nf::codegen
