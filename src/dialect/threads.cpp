#include "dialect/threads.h"

#include "dialect/aliases.h"
#include "dialect/content_hash.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::ir {

using namespace mlir;

ThreadKernelOp kernelOf(LaunchOp launch) {
  return launch->getParentOfType<ModuleOp>().lookupSymbol<ThreadKernelOp>(launch.getKernelAttr());
}

ElementAccess::ElementAccess(Operation* op) {
  llvm::TypeSwitch<Operation*>(op).Case<LoadOp, StoreOp, AtomicOp>([&](auto access) {
    buffer = access.getBuffer();
    address = access.getAddress();
    type = (isa<LoadOp>(op) ? op->getResult(0) : op->getOperand(0)).getType();
  });
}

BufferUse useOf(Value buffer) {
  BufferUse use;
  SmallVector<Type> types;
  for (OpOperand& operand : buffer.getUses()) {
    Operation* op = operand.getOwner();
    const ElementAccess access(op);
    if (access.buffer != buffer) return {true, true, true, true, nullptr, false};
    auto atomic = dyn_cast<AtomicOp>(op);
    use.reads |= !isa<StoreOp>(op);
    use.writes |= !isa<LoadOp>(op);
    use.writesFloats |= !isa<LoadOp>(op) && isa<FloatType, ComplexType>(access.type);
    use.onlyAdds &= atomic && atomic.getFunction() == "add" && op->use_empty();
    types.push_back(access.type);
  }
  if (!types.empty() && llvm::all_equal(types)) use.type = types.front();
  return use;
}

SmallVector<Value> buffersOf(LaunchOp launch, bool BufferUse::* trait) {
  SmallVector<Value> buffers;
  for (auto [input, argument] : llvm::zip(launch.getInputs(), inputsOf(kernelOf(launch)))) {
    if (isa<BufferType>(input.getType()) && useOf(argument).*trait) buffers.push_back(input);
  }
  return buffers;
}

Variance::Variance(ThreadKernelOp kernel, ValueRange seeds,
                   function_ref<bool(Operation*, const Variance&)> isSource) {
  varying_.insert_range(seeds);
  const auto anyOf = [&](ValueRange values) { return llvm::any_of(values, std::cref(*this)); };
  for (size_t known = 0; std::exchange(known, varying_.size() + 1) != varying_.size() + 1;) {
    kernel.walk([&](Operation* op) {
      if (isa<UniformOp>(op)) return;
      const bool allVary = isControl(op) ? diverges(op) : anyOf(op->getOperands());
      if (allVary || isa<AllocOp>(op) || isSource(op, *this))
        varying_.insert_range(op->getResults());
      if (!isControl(op)) return;
      for (const OpResult result : op->getResults()) {
        const Value carried = isLoop(op) ? carriedBy(op)[result.getResultNumber()] : Value(result);
        if ((*this)(result) || anyOf(originsOf(result)) ||
            (isLoop(op) && (*this)(initialOf(op)[result.getResultNumber()]))) {
          varying_.insert_range(std::array{Value(result), carried});
        }
      }
    });
  }
}

bool Variance::diverges(Operation* control) const {
  if (auto loop = dyn_cast<scf::ForOp>(control)) return (*this)(loop.getUpperBound());
  auto loop = dyn_cast<scf::WhileOp>(control);
  return (*this)(loop ? Value(loop.getConditionOp().getCondition()) : control->getOperand(0));
}

LaunchOp launchKernel(OpBuilder& builder, ThreadKernelOp kernel, ValueRange sizes,
                      function_ref<Value(unsigned)> input) {
  SmallVector<Value> inputs;
  for (auto [position, argument] : llvm::enumerate(inputsOf(kernel))) {
    if (!argument.use_empty()) inputs.push_back(input(position));
  }
  kernel.getBody()->eraseArguments([](BlockArgument argument) {
    return argument.getArgNumber() >= kThreadArguments && argument.use_empty();
  });
  if (kernel->getBlock() != nullptr) kernel->remove();
  kernel.setSymName("threads");
  const std::string name = "threads_" + contentHash(textOf(kernel));
  auto launch = LaunchOp::create(builder, kernel.getLoc(), name, sizes, inputs);
  auto module = launch->getParentOfType<ModuleOp>();
  kernel.setSymName(name);
  module.lookupSymbol(name) != nullptr ? kernel.erase() : module.push_back(kernel);
  return launch;
}

}  // namespace nf::ir
