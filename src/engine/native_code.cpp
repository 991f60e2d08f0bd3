#include "engine/native_code.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "support/settings.h"

namespace nf::engine {
namespace {

using namespace llvm;

void check(Error error) {
  if (error) throw std::runtime_error("LLVM: " + toString(std::move(error)));
}

template <class T>
T checked(Expected<T> result) {
  check(result.takeError());
  return static_cast<T>(std::move(*result));
}

void setOption(StringRef name, bool value) {
  if (cl::Option* option = cl::getRegisteredOptions().lookup(name))
    static_cast<cl::opt<bool>*>(option)->setValue(value);
}

const orc::JITTargetMachineBuilder& host() {
  static const orc::JITTargetMachineBuilder builder = [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    // By default x86 turns selects in loops back into branches, which data makes unpredictable.
    setOption("x86-cmov-converter", false);
    auto detected = checked(orc::JITTargetMachineBuilder::detectHost());
    detected.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
    detected.getOptions().AllowFPOpFusion = FPOpFusion::Strict;
    return detected;
  }();
  return builder;
}

int vectorBytesWith(ArrayRef<std::string> features) {
  if (is_contained(features, "+avx512bw")) return 64;
  return is_contained(features, "+avx") ? 32 : 16;
}

/// Kernels arrive vectorised and inlined, so a few clean-ups are all they need. At level 3 the host
/// program, with the kernels that it inlines, then gets all of LLVM's optimisations.
void optimize(Module& module, TargetMachine& machine, int level) {
  // LLVM's time grows faster than a function does, and a long one mostly launches kernels.
  constexpr size_t kMostBlocks = 2500;
  const auto isLong = [](const Function& function) {
    return function.getName().starts_with(kProgramPrefix) && function.size() > kMostBlocks;
  };
  const auto longOne = llvm::find_if(module, isLong);
  bool isPastCleanUps = false;
  PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback([&](StringRef, const Any& unit) {
    const auto* const* loop = any_cast<const Loop*>(&unit);
    const auto* const* own = any_cast<const Function*>(&unit);
    if (loop == nullptr && own == nullptr) return true;
    const Function* function = own != nullptr ? *own : (*loop)->getHeader()->getParent();
    return function->getName().starts_with(kProgramPrefix) == isPastCleanUps;
  });
  runPasses(module, machine,
            "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
            "loop-mssa(loop-rotate,licm),early-cse,adce)",
            &callbacks);
  isPastCleanUps = true;
  if (longOne != module.end()) {
    longOne->addFnAttr(Attribute::NoInline);
    longOne->addFnAttr(Attribute::OptimizeNone);
  } else if (level == 3) {
    runPasses(module, machine, "default<O3>", &callbacks);
  }
}

}  // namespace

std::unique_ptr<Module> translate(mlir::ModuleOp module, LLVMContext& context,
                                  TargetMachine& machine, Dump& dump) {
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> code =
      mlir::translateModuleToLLVMIR(module, context, "kernel", !settings.verify);
  if (!code) throw std::runtime_error("a kernel could not be translated to LLVM IR");
  code->setDataLayout(machine.createDataLayout());
  code->setTargetTriple(machine.getTargetTriple());
  dump.stage("translate", "ll", [&](raw_ostream& out) { code->print(out, nullptr); });
  return code;
}

void runPasses(Module& module, TargetMachine& machine, StringRef pipeline,
               PassInstrumentationCallbacks* callbacks) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine, {}, std::nullopt, callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  check(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

std::string describeHost() {
  std::vector<std::string> features = host().getFeatures().getFeatures();
  llvm::sort(features);
  return host().getCPU() + " " + join(features, "");
}

int hostVectorBytes() { return vectorBytesWith(host().getFeatures().getFeatures()); }

Target::Target(const std::string& name) : processor(name == "native" ? host().getCPU() : name) {
  const auto own = checked(orc::JITTargetMachineBuilder(host()).createTargetMachine());
  if (!own->getMCSubtargetInfo()->isCPUStringValid(processor))
    throw std::invalid_argument("LLVM knows no processor \"" + name + "\"");
  const std::unique_ptr<MCSubtargetInfo> info(own->getTarget().createMCSubtargetInfo(
      own->getTargetTriple(), processor, name == "native" ? host().getFeatures().getString() : ""));
#define NF_FEATURE(feature) "+" feature,
  constexpr std::array kFeatures = std::to_array<const char*>({
#include "standalone/features.def"
  });
  for (auto [bit, feature] : enumerate(kFeatures)) {
    if (!own->getTargetTriple().isX86() || !info->checkFeatures(feature)) continue;
    features.emplace_back(feature);
    featureBits |= uint64_t{1} << bit;
  }
  vectorBytes = vectorBytesWith(features);
}

ObjectCompiler::ObjectCompiler(std::optional<Target> target) : target_(std::move(target)) {}
ObjectCompiler::~ObjectCompiler() = default;

std::string ObjectCompiler::compile(mlir::ModuleOp module, int level, Dump& dump) {
  std::unique_ptr<TargetMachine>& machine = machines_.at(level);
  if (!machine) {
    orc::JITTargetMachineBuilder builder = host();
    if (target_) {
      // Only the features that the library can check for. The processor just tunes the code.
      builder.setCPU(builder.getTargetTriple().isX86() ? "x86-64" : target_->processor)
          .setFeatures(join(target_->features, ","));
    }
    machine = checked(
        builder.setCodeGenOptLevel(static_cast<CodeGenOptLevel>(level)).createTargetMachine());
  }
  LLVMContext context;
  const std::unique_ptr<Module> code = translate(module, context, *machine, dump);
  for (Function& function : *code) {
    if (target_ && !function.isDeclaration()) function.addFnAttr("tune-cpu", target_->processor);
  }
  if (level > 0) {
    optimize(*code, *machine, level);
    dump.stage("optimize", "ll", [&](raw_ostream& out) { code->print(out, nullptr); });
  }
  // Its analysis of a long function's loops takes cubic time, even where the function is left
  // alone.
  setOption("disable-lsr", any_of(*code, [](const Function& one) { return one.hasOptNone(); }));
  std::string object = checked(orc::SimpleCompiler(*machine)(*code))->getBuffer().str();
  dump.stage("generate-code", "o", [&](raw_ostream& out) { out << object; });
  return object;
}

Linker::Linker()
    : jit_(checked(orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(host())
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create())) {}

Linker::~Linker() = default;

void Linker::add(StringRef object, const std::string& name) {
  orc::JITDylib* library = jit_->getJITDylibByName(name);
  if (library == nullptr) {
    Expected<orc::JITDylib&> created = jit_->createJITDylib(name);
    check(created.takeError());
    library = &*created;
  }
  check(jit_->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)));
}

void* Linker::find(StringRef symbol, const std::string& name) {
  return checked(jit_->lookup(*jit_->getJITDylibByName(name), symbol)).toPtr<void*>();
}

}  // namespace nf::engine
