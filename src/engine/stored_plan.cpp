#include "engine/stored_plan.h"

#include <cstring>

#include "codegen/cpu_kernel.h"
#include "dialect/threads.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::engine {
namespace {

using namespace mlir;
using namespace ir;

class PlanWriter {
 public:
  explicit PlanWriter(ModuleOp module) {
    for (KernelOp kernel : module.getOps<KernelOp>()) {
      kernels_[kernel.getSymName()] = static_cast<int32_t>(result_.kernels.size());
      result_.kernels.push_back(KernelSource::of(kernel));
    }
  }

  StoredPlan write(Block& block) && {
    for (const Value argument : block.getArguments()) {
      if (isa<BufferType>(argument.getType())) {
        places_[argument] = slots_++;
      } else {
        places_[argument] = registers_;
        registers_ += argument.getType().isIndex() ? 1 : 2;
      }
    }
    for (arith::ConstantIndexOp constant : block.getOps<arith::ConstantIndexOp>()) {
      places_[constant] = registers_++;
      plan().literals.push_back(constant.value());
    }
    for (ConstantOp constant : block.getOps<ConstantOp>()) {
      places_[constant] = std::exchange(registers_, registers_ + 2);
      llvm::append_range(plan().literals, constant.getWords());
    }
    for (Operation& op : block) add(op);
    return std::move(result_);
  }

 private:
  Plan& plan() { return result_.plan; }

  void add(Operation& op) {
    const auto operand = [&](unsigned i) { return places_.lookup(op.getOperand(i)); };
    if (isa<arith::AddIOp, arith::MulIOp>(op)) {
      using Op = Plan::Instruction::Op;
      plan().instructions.push_back(
          {isa<arith::AddIOp>(op) ? Op::Add : Op::Multiply, operand(0), operand(1)});
      places_[op.getResult(0)] = registers_++;
    } else if (isa<AllocOp>(op)) {
      plan().allocations.push_back(operand(0));
      places_[op.getResult(0)] = slots_++;
    } else if (isa<TakeOp>(op)) {
      const int32_t slot = operand(0);
      places_[op.getResult(0)] = slot;
    } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
      addStep(op, {.kernel = kernels_.lookup(dispatch.getKernel()),
                   .reachCount = static_cast<int32_t>(dispatch.getReach().size())});
    } else if (isa<CallRoutineOp>(op)) {
      addStep(op, {.kernel = Plan::kRoutine});
    } else if (isa<func::ReturnOp>(op)) {
      for (const Value result : op.getOperands()) plan().results.push_back(places_.lookup(result));
    } else if (!isa<arith::ConstantOp, ConstantOp>(op)) {
      throw std::runtime_error("the passes left " + op.getName().getStringRef().str() +
                               " in the host program");
    }
  }

  void addStep(Operation& op, Plan::Step step) {
    if (auto line = dyn_cast<FileLineColLoc>(op.getLoc())) {
      step.statement = static_cast<int32_t>(line.getLine());
    }
    for (const Value operand : op.getOperands()) {
      if (isa<BufferType>(operand.getType())) {
        plan().buffers.push_back(places_.lookup(operand));
        ++step.bufferCount;
        continue;
      }
      for (int word = 0; word < wordsOf(dtypeOf(operand.getType())); ++word) {
        plan().constants.push_back(places_.lookup(operand) + word);
        ++step.constantCount;
      }
    }
    plan().steps.push_back(step);
  }

  StoredPlan result_;
  llvm::StringMap<int32_t> kernels_;
  /// The register or slot of each value.
  llvm::DenseMap<Value, int32_t> places_;
  int32_t registers_ = 0;
  int32_t slots_ = 0;
};

/// Visits everything that is stored, for reading or for writing: `one` takes a piece of plain data,
/// and `length` a sequence whose items follow.
void visitFields(auto& stored, auto one, auto length) {
  const auto items = [&](auto& sequence) {
    length(sequence);
    for (auto& item : sequence) one(item);
  };
  items(stored.plan.literals);
  items(stored.plan.instructions);
  items(stored.plan.allocations);
  items(stored.plan.steps);
  items(stored.plan.constants);
  items(stored.plan.buffers);
  items(stored.plan.results);
  length(stored.kernels);
  for (auto& kernel : stored.kernels) {
    items(kernel.name);
    one(kernel.shape.nest);
    one(kernel.shape.stateParts);
    one(kernel.shape.cost);
    one(kernel.shape.ordered);
    one(kernel.shape.across);
    one(kernel.shape.rank);
    one(kernel.shape.reducedLoops);
    one(kernel.shape.partsOfRow);
    items(kernel.text);
    items(kernel.uses);
  }
}

}  // namespace

KernelSource KernelSource::of(KernelOp kernel) {
  KernelSource source{kernel.getSymName().str(), codegen::shapeOf(kernel), textOf(kernel)};
  for (const Value argument : kernel.getBody()->getArguments()) {
    if (!isa<BufferType>(argument.getType())) continue;
    source.uses +=
        llvm::any_of(argument.getUsers(), llvm::IsaPred<StoreOp, UpdateAtOp, AccumulateOp>) ? 'w'
                                                                                            : 'r';
  }
  return source;
}

KernelSource KernelSource::of(ThreadKernelOp kernel) {
  KernelSource source{
      .name = kernel.getSymName().str(), .text = textOf(kernel), .kind = KernelKind::Threads};
  if (contains<CheckIndexOp, FailIfOp>(kernel)) source.kind = KernelKind::CheckedThreads;
  for (const Value input : inputsOf(kernel)) {
    if (isa<BufferType>(input.getType())) source.uses += useOf(input).writes ? 'w' : 'r';
  }
  return source;
}

StoredPlan StoredPlan::fromModule(ModuleOp module) {
  return PlanWriter(module).write((*module.getOps<func::FuncOp>().begin()).front());
}

std::string StoredPlan::serialize() const {
  std::string bytes;
  const auto write = [&](const auto& item) {
    bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
  };
  visitFields(*this, write, [&](const auto& sequence) { write(sequence.size()); });
  return bytes;
}

StoredPlan StoredPlan::deserialize(StringRef bytes) {
  const auto read = [&](auto& item) {
    std::memcpy(&item, bytes.bytes_begin(), sizeof item);
    bytes = bytes.drop_front(sizeof item);
  };
  StoredPlan stored;
  visitFields(stored, read, [&](auto& sequence) {
    size_t size = 0;
    read(size);
    sequence.resize(size);
  });
  return stored;
}

}  // namespace nf::engine
