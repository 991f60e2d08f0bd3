// What a `ProgramBuilder` says about kernels for threads.

#include "dialect/threads.h"

#include "dialect/builders.h"
#include "runtime/thread_abi.h"
#include "staging/program_builder.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;

std::pair<ProgramBuilder::BlockId, ValueIds> ProgramBuilder::beginKernel() {
  const BlockId block = beginBlock({}, std::nullopt).first;
  kernel_ = scopes_[block].block;
  ValueIds arguments;
  for (unsigned i = 0; i < kThreadArguments; ++i) {
    const auto kind = static_cast<ThreadArgument>(i / 3);
    const bool isOfBlock =
        kind == ThreadArgument::ThreadIndex || kind == ThreadArgument::BlockExtent;
    arguments.push_back(
        add(kernel_->addArgument(builder_.getIndexType(), location_),
            {.kind = AtomInfo::Kind::Unknown,
             .least = kind >= ThreadArgument::BlockExtent ? 1 : 0,
             .most = isOfBlock ? abi::kMostBlockThreads : std::numeric_limits<int32_t>::max()}));
  }
  return {block, arguments};
}

void ProgramBuilder::requireHost() const {
  if (kernel_ != nullptr) unsupported("it works on whole arrays, or has no code for these types");
}

ValueId ProgramBuilder::threadMemory(Extent bytes, bool isShared) {
  const OpBuilder::InsertionGuard guard(builder_);
  if (bytes.isConstant()) builder_.setInsertionPointToStart(kernel_);
  const Value size =
      bytes.isConstant() ? indexConstant(builder_, bytes.constant()) : indexOf(idOf(bytes));
  const Type type = builder_.getType<BufferType>();
  return add(isShared ? Value(SharedOp::create(builder_, location_, type, size))
                      : Value(AllocOp::create(builder_, location_, type, size)));
}

std::pair<Value, Value> ProgramBuilder::placeOf(const Array& element) {
  return {bufferOf(element.buffer()), indexOf(idOf(element.view().strided().offset))};
}

Scalar ProgramBuilder::atomic(const std::string& function, const Array& element,
                              const Scalar& value, const std::optional<Scalar>& expected) {
  const DType dtype = element.dtype();
  const auto [buffer, address] = placeOf(element);
  const Value given = valueOf(storedAs(value, dtype));
  const Value compared = expected ? valueOf(storedAs(*expected, dtype)) : Value();
  return {.dtype = dtype,
          .staged = add(AtomicOp::create(builder_, location_, typeOf(dtype), function, given,
                                         buffer, address, compared))};
}

void ProgramBuilder::barrier() {
  BarrierOp::create(
      builder_, location_,
      addFailure("RuntimeError", "other threads wait at a barrier that is not reached"));
}

void ProgramBuilder::fence() { FenceOp::create(builder_, location_); }

void ProgramBuilder::warpBarrier(Extent members) {
  WarpBarrierOp::create(builder_, location_, indexOf(idOf(members)));
}

Scalar ProgramBuilder::shuffle(const Scalar& value, Extent lane, Extent members) {
  const Value given = valueOf(value);
  const auto numbers = operandsOf({idOf(lane), idOf(members)});
  return {.dtype = value.dtype,
          .weak = value.weak,
          .staged = add(ShuffleOp::create(builder_, location_, given.getType(), given, numbers[0],
                                          numbers[1]))};
}

Extent ProgramBuilder::ballot(const Scalar& condition, Extent members) {
  const Value given = valueOf(condition);
  return extentOf(add(BallotOp::create(builder_, location_, builder_.getIndexType(), given,
                                       indexOf(idOf(members)))));
}

/// The kernel stands before its launch until `outlineThreadKernels`.
void ProgramBuilder::makeLaunch(BlockId body, const ValueIds& sizes) {
  kernel_ = nullptr;
  const SmallVector<Value> words = operandsOf(sizes);
  giveBlock(body, ThreadKernelOp::create(builder_, location_, "threads").getBodyRegion());
  LaunchOp::create(builder_, location_, "threads", words, ValueRange());
}

/// By now the guards have made constants of some inputs, such as the side of a tile.
void ProgramBuilder::outlineThreadKernels() {
  SmallVector<ThreadKernelOp> kernels;
  module_->walk([&](ThreadKernelOp kernel) { kernels.push_back(kernel); });
  for (ThreadKernelOp kernel : kernels) {
    IndexAnalysis analysis;
    OpBuilder inside = OpBuilder::atBlockBegin(kernel.getBody());
    SmallVector<Value> inputs;
    for (Value value : capturedBy(kernel)) {
      const std::optional<int64_t> known =
          value.getType().isIndex() ? analysis.polynomialOf(value).asConstant() : std::nullopt;
      Value own;
      if (known) {
        own = indexConstant(inside, *known);
      } else if (isa_and_present<ConstantOp, UndefinedOp>(value.getDefiningOp())) {
        own = inside.clone(*value.getDefiningOp())->getResult(0);
      } else {
        own = kernel.getBody()->addArgument(value.getType(), value.getLoc());
        inputs.push_back(value);
      }
      value.replaceUsesWithIf(own,
                              [&](OpOperand& use) { return kernel->isAncestor(use.getOwner()); });
    }
    dropUnused(kernel);
    auto launch = llvm::cast<LaunchOp>(kernel->getNextNode());
    OpBuilder before(launch);
    launchKernel(before, kernel, launch.getSizes(),
                 [&](unsigned position) { return inputs[position]; });
    launch.erase();
  }
}

}  // namespace nf::staging
