// From the LLVM dialect to code that runs in this process.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/dump.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
class PassInstrumentationCallbacks;
class TargetMachine;
namespace orc {
class LLJIT;
}
}  // namespace llvm

namespace nf::engine {

/// What the names of a host program's functions begin with, and no others.
inline constexpr llvm::StringLiteral kProgramPrefix = "program_";

/// The processor's name and features.
std::string describeHost();
int hostVectorBytes();

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, llvm::LLVMContext& context,
                                        llvm::TargetMachine& machine, Dump& dump);
/// `pipeline` is in the syntax of LLVM's `opt`.
void runPasses(llvm::Module& module, llvm::TargetMachine& machine, llvm::StringRef pipeline,
               llvm::PassInstrumentationCallbacks* callbacks = nullptr);

/// What code for another process may use.
struct Target {
  /// From LLVM's name for a processor, or "native". Throws `std::invalid_argument`.
  explicit Target(const std::string& name);

  std::string processor;
  std::vector<std::string> features;
  uint64_t featureBits = 0;  ///< As standalone/library.h has them.
  int vectorBytes;
};

class ObjectCompiler {
 public:
  explicit ObjectCompiler(std::optional<Target> target = std::nullopt);
  ~ObjectCompiler();

  /// An object file for the target, or else for this processor. `level` is from 0 to 3.
  std::string compile(mlir::ModuleOp module, int level, Dump& dump);

 private:
  std::optional<Target> target_;
  std::array<std::unique_ptr<llvm::TargetMachine>, 4> machines_;
};

/// Owns the one LLJIT. Its code lives as long as it does.
class Linker {
 public:
  Linker();
  ~Linker();

  /// Each library has its own names, so a kernel can be added once to each.
  void add(llvm::StringRef object, const std::string& library);
  void* find(llvm::StringRef symbol, const std::string& library);

 private:
  std::unique_ptr<llvm::orc::LLJIT> jit_;
};

}  // namespace nf::engine
