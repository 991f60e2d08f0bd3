#include "engine/pipeline.h"

#include <array>

#include "codegen/elementwise.h"
#include "codegen/host_program.h"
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

struct ArrayPass {
  StringLiteral name;
  void (*run)(Block&);
};

constexpr std::array kArrayPasses = {
    ArrayPass{"unroll-short-sums", transforms::unrollShortSums},
    // Start from as few stores as possible. Each of the next two passes adds some back.
    ArrayPass{"promote-temporaries", transforms::promoteTemporaries},
    // Before overlaps, because a value that is stored anyway no longer cares what is overwritten.
    ArrayPass{"store-costly-values", transforms::storeCostlyValues},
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

/// Runs on the module, because outlining adds to it.
class OnEachFunction : public Pass {
 public:
  OnEachFunction(TypeID id, const ArrayPass& pass) : Pass(id, "builtin.module"), pass_(pass) {}

  StringRef getName() const override { return pass_.name; }
  StringRef getArgument() const override { return pass_.name; }
  void getDependentDialects(DialectRegistry& registry) const override {
    ir::registerDialects(registry);
  }

 protected:
  bool canScheduleOn(RegisteredOperationName name) const override {
    return name.getStringRef() == getOpName();
  }
  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<OnEachFunction>(*this);
  }
  void runOnOperation() override {
    for (const func::FuncOp function :
         llvm::to_vector(cast<ModuleOp>(getOperation()).getOps<func::FuncOp>())) {
      SmallVector<Block*> blocks;
      function->walk([&](Block* block) { blocks.push_back(block); });
      for (Block* block : blocks) pass_.run(*block);
    }
  }

 private:
  ArrayPass pass_;
};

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
    if (fastMath_)
      getOperation()->setAttr(codegen::kFastMathAttribute, UnitAttr::get(&getContext()));
    for (const func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      codegen::lowerHostProgram(function);
    }
    for (const ir::KernelOp kernel : llvm::to_vector(getOperation().getOps<ir::KernelOp>())) {
      codegen::lowerForCpu(kernel, {vectorBytes_, compact_});
    }
  }

 private:
  Option<int> vectorBytes_{*this, "vector-bytes", llvm::cl::init(64)};
  Option<bool> fastMath_{*this, "fast-math"};
  Option<bool> compact_{*this, "compact"};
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
  static TypeIDAllocator ids;
  for (const ArrayPass& pass : kArrayPasses) {
    registerPass(
        [&pass, id = ids.allocate()] { return std::make_unique<OnEachFunction>(id, pass); });
  }
  PassRegistration<LowerForCpu>();
}

std::string arrayPipeline() {
  if (!settings.passes.empty()) return settings.passes;
  return llvm::join(llvm::map_range(kArrayPasses, [](const ArrayPass& pass) { return pass.name; }),
                    ",");
}

std::string kernelPipeline(const codegen::CpuOptions& options, bool fastMath) {
  return "lower-for-cpu{vector-bytes=" + std::to_string(options.vectorBytes) +
         (options.compact ? " compact" : "") + (fastMath ? " fast-math}" : "}");
}

std::vector<Remark> runPipeline(ModuleOp module, const std::string& pipeline, Dump& dump) {
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  std::vector<Remark> remarks;
  const ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic& diagnostic) {
    const auto line = dyn_cast<FileLineColLoc>(diagnostic.getLocation());
    if (line && diagnostic.getSeverity() == DiagnosticSeverity::Remark) {
      remarks.emplace_back(line.getFilename().str(), line.getLine(), diagnostic.str());
    } else {
      stream << diagnostic << "\n";
    }
  });
  auto manager = PassManager::on<ModuleOp>(module.getContext());
  manager.enableVerifier(settings.verify);
  manager.addInstrumentation(std::make_unique<DumpAfterEachPass>(dump));
  if (failed(parsePassPipeline(pipeline, manager, stream)) || failed(manager.run(module))) {
    throw std::runtime_error("the passes \"" + pipeline + "\" failed: " + errors);
  }
  return remarks;
}

}  // namespace nf::engine
