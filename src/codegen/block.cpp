#include "codegen/block.h"

#include "codegen/control_flow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/block_abi.h"

namespace nf::codegen {

using namespace mlir;

namespace {

constexpr unsigned kSharedSpace = 3;

}  // namespace

BlockFunction::BlockFunction(OpBuilder& builder, const std::string& name, int64_t wordCount,
                             bool isEmulated)
    : builder_(builder), name_(name), isEmulated_(isEmulated) {
  Block& entry = addFunction(builder, name, isEmulated ? 2 : 1);
  words_ = {builder, entry.getArgument(0)};
  if (isEmulated) {
    number_ = Pointer(builder, entry.getArgument(1)).load(DType::Int64);
    return;
  }
  auto function = cast<LLVM::LLVMFuncOp>(entry.getParentOp());
  function.setCConv(LLVM::CConv::PTX_Kernel);
  function.setArgAttr(0, LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI64Type(), wordCount)));
  function.setArgAttr(0, LLVM::LLVMDialect::getAlignAttrName(), builder.getI64IntegerAttr(8));
  function.setPassthroughAttr(builder.getArrayAttr(
      builder.getStrArrayAttr({"nvvm.maxntid", std::to_string(abi::kBlockThreads)})));
  number_ = specialRegister("ctaid.x");
}

Num BlockFunction::specialRegister(StringRef name) {
  auto call = LLVM::CallIntrinsicOp::create(
      builder_, builder_.getUnknownLoc(), builder_.getI32Type(),
      builder_.getStringAttr("llvm.nvvm.read.ptx.sreg." + name), ValueRange());
  return Num(builder_, DType::UInt32, call.getResult(0)).to(DType::Int64);
}

Pointer BlockFunction::sharedBytes(int64_t bytes) {
  if (isEmulated_) return Pointer::onStack(builder_, bytes);
  const Location location = builder_.getUnknownLoc();
  OpBuilder outside(builder_.getBlock()->getParentOp());
  const auto global = LLVM::GlobalOp::create(
      outside, location, LLVM::LLVMArrayType::get(builder_.getI8Type(), bytes), false,
      LLVM::Linkage::Internal, name_ + "_shared", Attribute(), 16, kSharedSpace);
  return {builder_, LLVM::AddrSpaceCastOp::create(
                        builder_, location, builder_.getType<LLVM::LLVMPointerType>(),
                        LLVM::AddressOfOp::create(builder_, location, global).getResult())};
}

void BlockFunction::eachThread(function_ref<void(const Num&)> body) {
  if (!isEmulated_) return body(specialRegister("tid.x"));
  forLoop(number_.constant(0), number_.constant(abi::kBlockThreads), 1, {},
          [&](const Num& thread, const Nums&) { return body(thread), Nums{}; });
}

void BlockFunction::barrier() {
  if (isEmulated_) return;
  LLVM::CallIntrinsicOp::create(builder_, builder_.getUnknownLoc(),
                                builder_.getStringAttr("llvm.nvvm.barrier.cta.sync.aligned.all"),
                                Num::integer(builder_, 0, DType::Int32).value());
}

void BlockFunction::finish() {
  LLVM::ReturnOp::create(builder_, builder_.getUnknownLoc(), ValueRange());
}

}  // namespace nf::codegen
