#include "engine/export.h"

#include "dialect/aliases.h"
#include "engine/compiler.h"
#include "engine/pipeline.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace nf::engine {
namespace {

using namespace mlir;
using namespace ir;

std::vector<int32_t> writtenWordsOf(ModuleOp module) {
  llvm::SetVector<Value> written;
  const auto addWritten = [&](const KernelSource& kernel, auto operands) {
    const auto buffers =
        llvm::filter_to_vector(operands, [](Value one) { return isa<BufferType>(one.getType()); });
    for (auto [use, buffer] : llvm::zip(kernel.uses, buffers)) {
      if (use == 'w') written.insert(buffer);
    }
  };
  (*module.getOps<func::FuncOp>().begin()).walk([&](Operation* op) {
    if (auto store = dyn_cast<StoreOp>(op)) written.insert(store.getBuffer());
    if (auto call = dyn_cast<CallRoutineOp>(op)) written.insert(call.getBuffers().back());
    if (auto dispatch = dyn_cast<DispatchOp>(op))
      addWritten(KernelSource::of(module.lookupSymbol<KernelOp>(dispatch.getKernel())),
                 dispatch.getBuffers());
    if (auto launch = dyn_cast<LaunchOp>(op))
      addWritten(KernelSource::of(module.lookupSymbol<ThreadKernelOp>(launch.getKernel())),
                 launch.getInputs());
  });
  std::vector<int32_t> words;
  for (size_t i = 0; i < written.size(); ++i) {
    if (auto input = written[i].getDefiningOp<InputOp>())
      words.push_back(static_cast<int32_t>(input.getWord()));
    written.insert_range(originsOf(written[i]));
  }
  return words;
}

std::vector<Remark> obstaclesIn(ModuleOp module) {
  std::vector<Remark> all;
  module.walk([&](Operation* op) {
    const char* what =
        llvm::TypeSwitch<Operation*, const char*>(op)
            .Case([](CallbackOp) { return "it needs Python, as printing and library calls do"; })
            .Case([](DeferOp) {
              return "it prints, or assigns to a variable or an attribute of its caller's";
            })
            .Case([](CallCOp) { return "it calls a C function of this process"; })
            .Case([](LaterOp) { return "it returns a pullback"; })
            .Default(nullptr);
    if (what == nullptr) return;
    const auto line = op->getLoc()->findInstanceOf<FileLineColLoc>();
    all.emplace_back(line ? line.getFilename().str() : "", line ? line.getLine() : 0, what);
  });
  return all;
}

}  // namespace

ExportedProgram exportProgram(ModuleOp module, int number, const std::string& processor,
                              bool fastMath, std::vector<int32_t> routines) {
  const Target target(processor);
  differentiate(module);
  module.walk([&](RoutineOp op) {
    const auto own = static_cast<int32_t>(op.getNumber());
    if (!llvm::is_contained(routines, own)) routines.push_back(own);
    op.setNumber(llvm::find(routines, own) - routines.begin());
  });
  Dump dump("export");
  runPipeline(module, arrayPipeline(), dump);
  ExportedProgram program{{},
                          kProgramPrefix.str() + std::to_string(number),
                          target.featureBits,
                          std::move(routines),
                          writtenWordsOf(module),
                          obstaclesIn(module)};
  if (!program.obstacles.empty()) return program;
  lowerProgram(module, program.symbol, kernelPipeline({target.vectorBytes, false}, fastMath), dump);
  program.object = ObjectCompiler(target).compile(module, kProgramLevel, dump);
  return program;
}

}  // namespace nf::engine
