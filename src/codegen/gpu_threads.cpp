#include "codegen/atomics.h"
#include "codegen/control_flow.h"
#include "codegen/nvptx.h"
#include "codegen/thread_kernel.h"
#include "codegen/thread_writer.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/abi.h"
#include "runtime/thread_abi.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;

class GpuThreadWriter final : ThreadWriter {
 public:
  GpuThreadWriter(OpBuilder& builder, ThreadKernelOp kernel, const Pointer& words)
      : ThreadWriter(builder, kernel, words),
        status_(nextWord_.loadPointer()),
        nextShared_(nvptx::sharedMemory(builder, (kernel.getSymName() + "_shared").str(), 0)) {
    for (const auto& [kind, name] : {std::pair(ThreadArgument::ThreadIndex, "tid."),
                                     {ThreadArgument::BlockIndex, "ctaid."},
                                     {ThreadArgument::BlockExtent, "ntid."},
                                     {ThreadArgument::GridExtent, "nctaid."}}) {
      for (int axis = 0; axis < 3; ++axis)
        argument(kind, axis) = nvptx::specialRegister(builder, Twine(name) + Twine("xyz"[axis]));
    }
  }

  void run() {
    writeBlock(*kernel_.getBody());
    LLVM::ReturnOp::create(builder_, builder_.getUnknownLoc(), ValueRange());
  }

 private:
  /// The first thread to fail is the one that is reported. Barriers do not wait for one that has
  /// ended.
  void failIf(const Num& condition, int64_t failure, function_ref<Nums()> values) override {
    returnIf(condition, [&] {
      const Num none = Num::integer(builder_, 0, DType::Int32);
      const Num earlier = updateAtomically("astype", status_ + offsetof(abi::Status, error),
                                           none.constant(failure + 1), none);
      when(earlier == 0, Expect::Nothing, [&] {
        for (auto [i, value] : llvm::enumerate(values()))
          (status_ + static_cast<int64_t>(offsetof(abi::Status, values) + (8 * i))).store(value);
      });
    });
  }

  bool writeOwn(Operation& op) override {
    return llvm::TypeSwitch<Operation*, bool>(&op)
        .Case<AllocOp, SharedOp, AtomicOp, ShuffleOp, BallotOp>(
            [&](auto known) { return lower(known), true; })
        .Case([&](BarrierOp) { return nvptx::barrier(builder_), true; })
        .Case([&](FenceOp) { return nvptx::call(builder_, "membar.gl", {}), true; })
        .Case([&](WarpBarrierOp own) {
          return nvptx::call(builder_, "bar.warp.sync", {narrow(own.getMembers())}), true;
        })
        .Case([&](UniformOp own) { return values_[own] = get(own.getValue()), true; })
        .Default(false);
  }

  Num narrow(Value index) { return numberOf(index).to(DType::UInt32); }

  void lower(AllocOp op) {
    const Num bytes = numberOf(op.getBytes());
    const std::optional<int64_t> known = bytes.known();
    memory_[op] =
        known ? Pointer::onStack(builder_, *known)
              : Pointer(builder_, LLVM::AllocaOp::create(builder_, builder_.getUnknownLoc(),
                                                         status_.value().getType(),
                                                         builder_.getI8Type(), bytes.value(), 16));
  }

  void lower(SharedOp op) {
    const Num room =
        (numberOf(op.getBytes()) + (abi::kSharedAlignment - 1)) & -abi::kSharedAlignment;
    memory_[op] = std::exchange(nextShared_, nextShared_ + room);
  }

  void lower(AtomicOp op) {
    const auto [base, offset] = placeOf(ElementAccess(op));
    const Pointer element = base + offset.all();
    const Num value = numberOf(op.getValue());
    const Num expected = numberOf(op.getExpected());
    // A thread's own memory has no atomic instructions, and needs none.
    const bool isOwn = op.getBuffer().getDefiningOp<AllocOp>() != nullptr;
    const Num old = isOwn ? element.load(value.dtype())
                          : updateAtomically(op.getFunction(), element, value, expected);
    if (isOwn) element.store(updated(op.getFunction(), old, value, expected));
    values_[op] = old;
  }

  void lower(ShuffleOp op) {
    const Num members = narrow(op.getMembers());
    const Num lane = narrow(op.getLane());
    const auto word = [&](const Num& bits) {
      return nvptx::call(
                 builder_, "shfl.sync.idx.i32",
                 {members, bits.to(DType::UInt32), lane, lane.constant(abi::kWarpThreads - 1)},
                 DType::UInt32)
          .to(bits.dtype());
    };
    const Num moved = numberOf(op.getValue()).eachPart([&](const Num& part) {
      if (part.dtype() == DType::Bool) return word(part);
      const Num bits = part.bits();
      const Num low = word(bits);
      return (bytesOf(bits.dtype()) == 8 ? low | word(bits >> 32) << 32 : low).as(part.dtype());
    });
    values_[op] = moved;
  }

  void lower(BallotOp op) {
    const Num bits =
        nvptx::call(builder_, "vote.ballot.sync",
                    {narrow(op.getMembers()), numberOf(op.getCondition())}, DType::UInt32);
    values_[op] = bits.to(DType::Int64);
  }

  Pointer status_;
  Pointer nextShared_;
};

}  // namespace

void lowerThreadsForGpu(ThreadKernelOp kernel) {
  int64_t words = abi::kLaunchSizeWords + 1;
  for (const Value input : inputsOf(kernel)) {
    words += isa<BufferType>(input.getType()) ? 1 : wordsOf(dtypeOf(input.getType()));
  }
  OpBuilder builder(kernel);
  GpuThreadWriter(
      builder, kernel,
      nvptx::addKernel(builder, kernel.getSymName().str(), words, abi::kMostBlockThreads))
      .run();
  kernel.erase();
}

}  // namespace nf::codegen
