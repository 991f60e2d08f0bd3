#include "codegen/nvptx.h"

#include "codegen/control_flow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/thread_abi.h"

namespace nf::codegen::nvptx {

using namespace mlir;

namespace {

constexpr unsigned kSharedSpace = 3;

}  // namespace

Pointer addKernel(OpBuilder& builder, const std::string& name, int64_t wordCount,
                  int64_t mostThreads) {
  Block& entry = addFunction(builder, name, 1);
  auto function = cast<LLVM::LLVMFuncOp>(entry.getParentOp());
  function.setCConv(LLVM::CConv::PTX_Kernel);
  function.setConvergent(true);
  function.setArgAttr(0, LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI64Type(), wordCount)));
  function.setArgAttr(0, LLVM::LLVMDialect::getAlignAttrName(), builder.getI64IntegerAttr(8));
  function.setPassthroughAttr(
      builder.getArrayAttr(builder.getStrArrayAttr({"nvvm.maxntid", std::to_string(mostThreads)})));
  return {builder, entry.getArgument(0)};
}

Num call(OpBuilder& builder, const Twine& name, const Nums& arguments,
         std::optional<DType> result) {
  const auto operands = llvm::map_to_vector(arguments, [](const Num& one) { return one.value(); });
  const StringAttr intrinsic = builder.getStringAttr("llvm.nvvm." + name);
  const Location location = builder.getUnknownLoc();
  if (!result) return LLVM::CallIntrinsicOp::create(builder, location, intrinsic, operands), Num();
  const Type type = llvmType(builder.getContext(), *result, 1);
  return {builder, *result,
          LLVM::CallIntrinsicOp::create(builder, location, type, intrinsic, operands).getResult(0)};
}

Num specialRegister(OpBuilder& builder, const Twine& name) {
  return call(builder, "read.ptx.sreg." + name, {}, DType::UInt32).to(DType::Int64);
}

void barrier(OpBuilder& builder) {
  call(builder, "barrier.cta.sync.aligned.all", {Num::integer(builder, 0, DType::Int32)});
}

Pointer sharedMemory(OpBuilder& builder, const std::string& name, int64_t bytes) {
  const Location location = builder.getUnknownLoc();
  OpBuilder outside(builder.getBlock()->getParentOp());
  const auto global = LLVM::GlobalOp::create(
      outside, location, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes), false,
      bytes > 0 ? LLVM::Linkage::Internal : LLVM::Linkage::External, name, Attribute(),
      abi::kSharedAlignment, kSharedSpace);
  return {builder, LLVM::AddrSpaceCastOp::create(
                       builder, location, builder.getType<LLVM::LLVMPointerType>(),
                       LLVM::AddressOfOp::create(builder, location, global).getResult())};
}

}  // namespace nf::codegen::nvptx
