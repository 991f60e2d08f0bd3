#include "engine/compiler.h"

#include <mutex>

#include "array/trace.h"
#include "codegen/gpu_kernel.h"
#include "dialect/content_hash.h"
#include "engine/pipeline.h"
#include "engine/ptx.h"
#include "engine/source_hash.h"
#include "llvm/Config/llvm-config.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "staging/import_batch.h"
#include "support/settings.h"

namespace nf::engine {
namespace {

constexpr int kEmulatedLevel = 1;

std::string libraryFor(int level) { return "level" + std::to_string(level); }

std::string keyOf(const KernelSource& kernel, int level) {
  return kernel.name + " " + std::to_string(level);
}

}  // namespace

// A dump is of what gets compiled, so it goes without the disk cache.
Compiler::Compiler()
    : cache_(settings.dumpDirectory.empty() ? settings.cacheDirectory : "",
             NF_SOURCE_HASH " " LLVM_VERSION_STRING " " + describeHost() + " " + arrayPipeline() +
                 (settings.isDistributed ? " distributed" : "")) {}

std::unique_ptr<mlir::MLIRContext> createContext() {
  static std::once_flag once;
  std::call_once(once, registerPasses);
  mlir::DialectRegistry registry;
  ir::registerDialects(registry);
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  auto context =
      std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  return context;
}

mlir::MLIRContext& Compiler::context() {
  if (!context_) context_ = createContext();
  return *context_;
}

StoredPlan Compiler::plan(Batch& batch) {
  const auto fingerprint = std::as_bytes(batch.fingerprint());
  const std::string key =
      "plan " + std::string(reinterpret_cast<const char*>(fingerprint.data()), fingerprint.size());
  if (const std::optional<std::string> bytes = cache_.load(key))
    return StoredPlan::deserialize(*bytes);

  Dump dump("plan");
  mlir::OwningOpRef<mlir::ModuleOp> module = staging::importBatch(context(), batch);
  dump.stage("import", "mlir", [&](llvm::raw_ostream& out) { module->print(out); });
  trace().runAlone([&] { runPipeline(*module, arrayPipeline(), dump); });
  StoredPlan stored = StoredPlan::fromModule(*module);
  cache_.store(key, stored.serialize());
  return stored;
}

std::optional<KernelCode> Compiler::load(const KernelSource& kernel, int level) {
  const std::optional<std::string> object = cache_.load(keyOf(kernel, level));
  if (!object) return std::nullopt;
  return link(kernel, level, *object);
}

mlir::OwningOpRef<mlir::ModuleOp> Compiler::parse(llvm::StringRef kernel) {
  auto module = mlir::parseSourceString<mlir::ModuleOp>(
      kernel, mlir::ParserConfig(&context(), settings.verify));
  if (!module) throw std::runtime_error("a kernel could not be parsed");
  return module;
}

KernelSource Compiler::describe(llvm::StringRef kernel) {
  mlir::OwningOpRef<mlir::ModuleOp> module = parse(kernel);
  mlir::Operation& only = module->getBody()->front();
  auto threads = mlir::dyn_cast<ir::ThreadKernelOp>(only);
  return threads ? KernelSource::of(threads) : KernelSource::of(mlir::cast<ir::KernelOp>(only));
}

DeviceCode Compiler::compile(const KernelSource& kernel, Device& device) {
  const std::string processor = device.driver().processor();
  const std::string library(Device::nameOf(&device));
  const std::string key = kernel.name + " " + library + " " + processor;
  std::optional<std::string> code = cache_.load(key);
  ++(code ? stats.cacheHits : stats.kernelsCompiled);
  if (!code) {
    Dump dump("kernel-" + library);
    mlir::OwningOpRef<mlir::ModuleOp> module = parse(kernel.text);
    dump.stage("parse", "mlir", [&](llvm::raw_ostream& out) { module->print(out); });
    runPipeline(*module, devicePipeline(processor.empty()), dump);
    code = processor.empty() ? objects_.compile(*module, kEmulatedLevel, dump)
                             : compileToPtx(*module, processor, dump);
    cache_.store(key, *code);
    if (processor.empty() &&
        !settings.dumpDirectory.empty()) {  // So that a GPU's code can be read without one.
      runPipeline(*(module = parse(kernel.text)), devicePipeline(false), dump);
      compileToPtx(*module, "sm_90", dump);
    }
  }
  const auto entries = codegen::gpuEntriesOf(kernel.name, kernel.shape);
  if (!processor.empty()) return device.load(*code, entries);
  linker_.add(*code, library);
  return {linker_.find(entries.front(), library), linker_.find(entries.back(), library)};
}

KernelCode Compiler::compile(const KernelSource& kernel, int level) {
  Dump dump("kernel-O" + std::to_string(level));
  mlir::OwningOpRef<mlir::ModuleOp> module = parse(kernel.text);
  dump.stage("parse", "mlir", [&](llvm::raw_ostream& out) { module->print(out); });
  runPipeline(*module, kernelPipeline({hostVectorBytes(), level == 0}), dump);
  const std::string object = objects_.compile(*module, level, dump);
  cache_.store(keyOf(kernel, level), object);
  return link(kernel, level, object);
}

void lowerProgram(mlir::ModuleOp program, const std::string& name, const std::string& pipeline,
                  Dump& dump) {
  (*program.getOps<mlir::func::FuncOp>().begin()).setSymName(name);
  runPipeline(program, pipeline, dump);
  // Another program may have a kernel of the same name.
  for (auto function : program.getOps<mlir::LLVM::LLVMFuncOp>()) {
    if (!function.isExternal() && function.getSymName() != name) {
      function.setLinkage(mlir::LLVM::Linkage::Internal);
      function.setNoInline(true);
    }
  }
}

abi::Program Compiler::compile(mlir::ModuleOp program, bool fastMath, bool isForDevice) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  program->print(stream, mlir::OpPrintingFlags().assumeVerified());
  const int level = settings.optLevel.value_or(kProgramLevel);
  const std::string name = kProgramPrefix.str() + ir::contentHash(text + std::to_string(level) +
                                                                  (fastMath ? " fast" : "") +
                                                                  (isForDevice ? " device" : ""));
  if (const abi::Program known = programs_.lookup(name)) {
    ++stats.cacheHits;
    return known;
  }
  std::optional<std::string> object = cache_.load(name);
  if (object) {
    ++stats.cacheHits;
  } else {
    Dump dump("program");
    dump.stage("stage", "mlir", [&](llvm::raw_ostream& out) { out << text; });
    runPipeline(program, arrayPipeline(isForDevice), dump);
    stats.kernelsCompiled += isForDevice ? 1 : std::ssize(program.getBody()->getOperations());
    lowerProgram(program, name,
                 isForDevice ? devicePipeline(false)
                             : kernelPipeline({hostVectorBytes(), level == 0}, fastMath),
                 dump);
    object = objects_.compile(program, level, dump);
    cache_.store(name, *object);
  }
  linker_.add(*object, libraryFor(level));
  return programs_[name] = reinterpret_cast<abi::Program>(linker_.find(name, libraryFor(level)));
}

KernelCode Compiler::link(const KernelSource& kernel, int level, llvm::StringRef object) {
  linker_.add(object, libraryFor(level));
  const auto entry = [&](llvm::StringRef suffix) {
    return reinterpret_cast<abi::Entry>(
        linker_.find(kernel.name + suffix.str(), libraryFor(level)));
  };
  return {entry(""), kernel.shape.nest == Nest::Map ? nullptr : entry(codegen::kFinishSuffix)};
}

}  // namespace nf::engine
