#include "engine/pipeline.h"

#include <array>

#include "autodiff/passes.h"
#include "codegen/elementwise.h"
#include "codegen/gpu_kernel.h"
#include "codegen/host_program.h"
#include "codegen/thread_kernel.h"
#include "engine/dump.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "support/settings.h"
#include "transforms/passes.h"

namespace nf::engine {
namespace {

using namespace mlir;

/// Marks an error that is the user's to mend.
constexpr StringLiteral kRefusalNote = "there is no derivative";

struct ArrayPass {
  StringLiteral name;
  void (*run)(Block&);
};

struct DerivativePass {
  StringLiteral name;
  void (*run)(ir::DerivativeOp);
};

struct ThreadPass {
  StringLiteral name;
  void (*run)(ir::ThreadKernelOp);
};

/// Lowering runs it. It has a name so that it can be tested.
constexpr std::array kThreadPasses = {ThreadPass{"split-at-barriers", transforms::splitAtBarriers}};

/// They follow "promote-temporaries", so that they see formulas, and work on one derivative.
constexpr std::array kDerivativePasses = {
    // First, so that nothing from outside is ever active.
    DerivativePass{"protect-caller", autodiff::protectCaller},
    DerivativePass{"expand-recurrences", autodiff::expandRecurrences},
    // Before any push, since a value is pushed where it is defined.
    DerivativePass{"hoist-invariants", autodiff::hoistInvariants},
    DerivativePass{"add-tangents", autodiff::addTangents},
    DerivativePass{"add-reverse-pass", autodiff::addReversePass},
    // What nothing uses then shows, and so need not be saved.
    DerivativePass{"carry-gradients", autodiff::carryGradients},
    // When the copy no longer tells the variable from its original.
    DerivativePass{"share-arguments", autodiff::shareArguments},
    // A read that can be repeated is free for the cut.
    DerivativePass{"save-once", autodiff::saveOnce},
    DerivativePass{"cut-tape", autodiff::cutTape},
    // When it is known what a loop tapes. This removes the tapes of the loops that it takes.
    DerivativePass{"checkpoint-loops", autodiff::checkpointLoops},
    DerivativePass{"remove-tapes", autodiff::removeTapes},
    DerivativePass{"inline-derivative", autodiff::inlineDerivative},
};

/// Between derivatives, and after the last.
constexpr std::array kCleaningPasses = {
    ArrayPass{"forward-scalars", autodiff::forwardScalars},
    ArrayPass{"drop-unused",
              [](Block& block) {
                if (isa<func::FuncOp>(block.getParentOp())) ir::dropUnused(block.getParentOp());
              }},
    ArrayPass{"merge-equal-values", autodiff::mergeEqualValues},
    ArrayPass{"move-instead-of-copying", autodiff::moveInsteadOfCopying},
};

constexpr std::array kArrayPasses = {
    // Only for a device. First, because it makes temporaries.
    ArrayPass{"keep-scalars-on-device", transforms::keepScalarsOnDevice},
    ArrayPass{"lower-copies", transforms::lowerCopies},
    ArrayPass{"unroll-short-sums", transforms::unrollShortSums},
    // Start from as few stores as possible. Each of the next two passes adds some back.
    ArrayPass{"promote-temporaries", transforms::promoteTemporaries},
    ArrayPass{"split-components", transforms::splitComponents},
    // Before overlaps, because a value that is stored anyway no longer cares what is overwritten.
    ArrayPass{"store-costly-values", transforms::storeCostlyValues},
    ArrayPass{"alternate-buffers", transforms::alternateBuffers},
    ArrayPass{"resolve-overlaps", transforms::resolveOverlaps},
    // When it is known what an iteration stores, since a lifted loop stores that for many at once.
    ArrayPass{"lift-loops", transforms::liftLoops},
    ArrayPass{"share-loops", transforms::shareLoops},
    // Those two needed the indexes of single elements.
    ArrayPass{"lower-elements", transforms::lowerElements},
    // Every statement now stands alone, so those over one range can be put together.
    ArrayPass{"group-statements", transforms::groupStatements},
    // A value that was stored only for the rest of its own group stays in registers after all.
    ArrayPass{"outline-kernels", transforms::outlineKernels},
    // When the order of the kernels and the buffers that they really touch are known.
    ArrayPass{"reuse-memory", transforms::reuseMemory},
    ArrayPass{"hoist-allocations", transforms::hoistAllocations},
    // Last, because it copies loops.
    ArrayPass{"hoist-index-tests", transforms::hoistIndexTests},
};

void runOn(ModuleOp module, const ArrayPass& pass) {
  for (const func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    SmallVector<Block*> blocks;
    function->walk([&](Block* block) { blocks.push_back(block); });
    for (Block* block : blocks) pass.run(*block);
  }
}

void runOn(ModuleOp module, const DerivativePass& pass) {
  if (const ir::DerivativeOp derivative = autodiff::nextDerivative(module)) pass.run(derivative);
}

void runOn(ModuleOp module, const ThreadPass& pass) {
  llvm::for_each(module.getOps<ir::ThreadKernelOp>(), pass.run);
}

/// Runs on the module, because outlining adds to it.
template <class Row>
class PassOfTable : public Pass {
 public:
  PassOfTable(TypeID id, const Row& pass) : Pass(id, "builtin.module"), pass_(pass) {}
  StringRef getName() const override { return pass_.name; }
  StringRef getArgument() const override { return pass_.name; }
  void getDependentDialects(DialectRegistry& registry) const override {
    ir::registerDialects(registry);
  }

 protected:
  bool canScheduleOn(RegisteredOperationName name) const override {
    return name.getStringRef() == getOpName();
  }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<PassOfTable>(*this); }
  void runOnOperation() override {
    try {
      runOn(cast<ModuleOp>(getOperation()), pass_);
    } catch (const autodiff::Refusal& refusal) {
      emitError(refusal.location, refusal.reason).attachNote() << kRefusalNote;
      signalPassFailure();
    }
  }

 private:
  Row pass_;
};

template <class Row, size_t Count>
void registerAll(const std::array<Row, Count>& passes) {
  static TypeIDAllocator ids;
  for (const Row& pass : passes) {
    registerPass(
        [&pass, id = ids.allocate()] { return std::make_unique<PassOfTable<Row>>(id, pass); });
  }
}

template <class Table>
std::string namesOf(const Table& passes) {
  return llvm::join(llvm::map_range(passes, [](const auto& pass) { return pass.name; }), ",");
}

void lowerThreadsForHost(ir::ThreadKernelOp kernel, int vectorBytes, bool isEmulated) {
  const codegen::ThreadOrder order(kernel, isEmulated);
  transforms::splitAtBarriers(kernel);
  codegen::lowerThreadsForCpu(kernel, order, vectorBytes, isEmulated);
}

SmallVector<ir::ThreadKernelOp> threadKernelsOf(ModuleOp module) {
  return llvm::to_vector(module.getOps<ir::ThreadKernelOp>());
}

class LowerForCpu : public PassWrapper<LowerForCpu, OperationPass<ModuleOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerForCpu)
  LowerForCpu() = default;
  LowerForCpu(const LowerForCpu& other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "lower-for-cpu"; }
  void getDependentDialects(DialectRegistry& registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

 protected:
  void runOnOperation() override {
    if (vectorBytes_ < 64)
      getOperation()->setAttr(codegen::kNarrowAttribute, UnitAttr::get(&getContext()));
    if (fastMath_)
      getOperation()->setAttr(codegen::kFastMathAttribute, UnitAttr::get(&getContext()));
    for (const func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      codegen::lowerHostProgram(function, false);
    }
    for (const ir::KernelOp kernel : llvm::to_vector(getOperation().getOps<ir::KernelOp>())) {
      codegen::lowerForCpu(kernel, {vectorBytes_, compact_});
    }
    for (const ir::ThreadKernelOp kernel : threadKernelsOf(getOperation()))
      lowerThreadsForHost(kernel, vectorBytes_, false);
  }

 private:
  Option<int> vectorBytes_{*this, "vector-bytes", llvm::cl::init(64)};
  Option<bool> fastMath_{*this, "fast-math"};
  Option<bool> compact_{*this, "compact"};
};

class LowerForGpu : public PassWrapper<LowerForGpu, OperationPass<ModuleOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerForGpu)
  LowerForGpu() = default;
  LowerForGpu(const LowerForGpu& other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "lower-for-gpu"; }
  void getDependentDialects(DialectRegistry& registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

 protected:
  void runOnOperation() override {
    const auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (const func::FuncOp function : functions) codegen::lowerHostProgram(function, true);
    for (ir::KernelOp kernel : llvm::to_vector(getOperation().getOps<ir::KernelOp>())) {
      functions.empty() ? codegen::lowerForGpu(kernel, emulated_) : kernel.erase();
    }
    for (ir::ThreadKernelOp kernel : threadKernelsOf(getOperation())) {
      if (!functions.empty()) {
        kernel.erase();
      } else {
        emulated_ ? lowerThreadsForHost(kernel, 0, true) : codegen::lowerThreadsForGpu(kernel);
      }
    }
  }

 private:
  Option<bool> emulated_{*this, "emulated"};
};

class DumpAfterEachPass : public PassInstrumentation {
 public:
  explicit DumpAfterEachPass(Dump& dump) : dump_(dump) {}
  void runAfterPass(Pass* pass, Operation* module) override {
    dump_.stage(pass->getArgument(), "mlir", [&](raw_ostream& out) { module->print(out); });
  }

 private:
  Dump& dump_;
};

}  // namespace

void registerPasses() {
  registerAll(kDerivativePasses);
  registerAll(kCleaningPasses);
  registerAll(kArrayPasses);
  registerAll(kThreadPasses);
  PassRegistration<LowerForCpu>();
  PassRegistration<LowerForGpu>();
}

std::string arrayPipeline(bool isForDevice) {
  if (!settings.passes.empty()) return settings.passes;
  return namesOf(llvm::make_filter_range(kArrayPasses, [&](const ArrayPass& pass) {
    // One thread feeds a device.
    return pass.run != (isForDevice ? transforms::shareLoops : transforms::keepScalarsOnDevice);
  }));
}

std::string devicePipeline(bool isEmulated) {
  return isEmulated ? "lower-for-gpu{emulated}" : "lower-for-gpu";
}

std::vector<Remark> differentiate(ModuleOp module) {
  std::vector<Remark> remarks;
  while (autodiff::nextDerivative(module)) {
    Dump dump("derivative");
    dump.stage("stage", "mlir", [&](raw_ostream& out) { module->print(out); });
    llvm::append_range(remarks, runPipeline(module,
                                            "promote-temporaries," + namesOf(kDerivativePasses) +
                                                "," + namesOf(kCleaningPasses),
                                            dump));
  }
  return remarks;
}

std::string kernelPipeline(const codegen::CpuOptions& options, bool fastMath) {
  return "lower-for-cpu{vector-bytes=" + std::to_string(options.vectorBytes) +
         (options.compact ? " compact" : "") + (fastMath ? " fast-math}" : "}");
}

std::vector<Remark> runPipeline(ModuleOp module, const std::string& pipeline, Dump& dump) {
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  std::vector<Remark> remarks;
  std::optional<Remark> refusal;
  const ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic& diagnostic) {
    const auto line = dyn_cast<FileLineColLoc>(diagnostic.getLocation());
    if (line && diagnostic.getSeverity() == DiagnosticSeverity::Remark) {
      remarks.emplace_back(line.getFilename().str(), line.getLine(), diagnostic.str());
    } else if (llvm::any_of(diagnostic.getNotes(),
                            [](Diagnostic& note) { return note.str() == kRefusalNote; })) {
      refusal.emplace(Remark{line ? line.getFilename().str() : "", line ? line.getLine() : 0,
                             diagnostic.str()});
    } else {
      stream << diagnostic << "\n";
    }
  });
  auto manager = PassManager::on<ModuleOp>(module.getContext());
  manager.enableVerifier(settings.verify);
  manager.addInstrumentation(std::make_unique<DumpAfterEachPass>(dump));
  if (failed(parsePassPipeline(pipeline, manager, stream)) || failed(manager.run(module))) {
    if (refusal) throw NoDerivative{*refusal};
    throw std::runtime_error("the passes \"" + pipeline + "\" failed: " + errors);
  }
  return remarks;
}

}  // namespace nf::engine
