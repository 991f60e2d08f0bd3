#include "engine/ptx.h"

#include <mutex>

#include "engine/native_code.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "runtime/device.h"
#include "support/settings.h"

namespace nf::engine {
namespace {

using namespace llvm;

std::unique_ptr<TargetMachine> machineFor(const std::string& processor) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  // From this version on, a kernel's parameters may have more than 4 KiB.
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, processor, "+ptx81", options, std::nullopt, std::nullopt,
                                CodeGenOptLevel::Aggressive));
}

void linkLibdevice(Module& module) {
  bool isNeeded = false;
  for (Function& function : module) {
    if (!function.isDeclaration() || function.isIntrinsic()) continue;
    function.setName("__nv_" + function.getName().str());
    isNeeded = true;
  }
  if (!isNeeded) return;
  SMDiagnostic diagnostic;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(settings.findCudaFile("libdevice"), diagnostic, module.getContext());
  if (!library) {
    throw DeviceError(
        "this function needs NVIDIA's libdevice on a GPU; install numfuse[cuda] or a CUDA toolkit");
  }
  library->setDataLayout(module.getDataLayout());
  library->setTargetTriple(module.getTargetTriple());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded)) {
    throw DeviceError("NVIDIA's libdevice could not be linked");
  }
  // They serve rare arguments, and would otherwise be copied into every use.
  for (Function& function : module) {
    if (function.isDeclaration() || function.getCallingConv() == CallingConv::PTX_Kernel) continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.removeFnAttr(Attribute::AlwaysInline);
    function.removeFnAttr(Attribute::InlineHint);
    function.addFnAttr(Attribute::NoInline);
  }
}

}  // namespace

std::string compileToPtx(mlir::ModuleOp module, const std::string& processor, Dump& dump) {
  const std::unique_ptr<TargetMachine> machine = machineFor(processor);
  LLVMContext context;
  const std::unique_ptr<Module> code = translate(module, context, *machine, dump);
  linkLibdevice(*code);
  runPasses(*code, *machine, "default<O2>");
  dump.stage("optimize", "ll", [&](raw_ostream& out) { code->print(out, nullptr); });

  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile);
  passes.run(*code);
  dump.stage("generate-code", "ptx", [&](raw_ostream& out) { out << text; });
  return std::string(text);
}

}  // namespace nf::engine
