#include "engine/engine.h"

#include <limits>
#include <map>

#include "engine/addressing.h"
#include "engine/compiler.h"
#include "engine/pipeline.h"
#include "llvm/ADT/StringMap.h"
#include "support/settings.h"

namespace nf::engine {
namespace {

constexpr int kQuickLevel = 0;
constexpr int kOptimizedLevel = 2;
/// The work after which a kernel is worth optimising.
constexpr double kHotWork = 4e6;
/// Past either of these the engine starts afresh, which keeps a long run's memory flat.
constexpr size_t kMaxPlans = 8192;
constexpr size_t kMaxKernels = 4096;

/// Starts on quick code unless it has much to do at once, and moves to optimised code when hot.
class TieredKernel final : public Kernel {
 public:
  TieredKernel(Compiler& compiler, KernelSource source)
      : compiler_(compiler), source_(std::move(source)) {
    kind = source_.kind;
    shape = source_.shape;
    uses = source_.uses;
  }

  const DeviceCode& codeFor(Device& device) override {
    if (const auto known = onDevices_.find(&device); known != onDevices_.end())
      return known->second;
    return onDevices_.emplace(&device, compiler_.compile(source_, device)).first->second;
  }

  const std::string& name() const override { return source_.name; }
  const std::string& text() const override { return source_.text; }
  const Addressing& addressing() override {
    if (!addressing_)
      addressing_ = addressingOf(*compiler_.parse(source_.text)->getOps<ir::KernelOp>().begin());
    return *addressing_;
  }

  void improve() override {
    const bool isFirst = code.run == nullptr;
    const int best = settings.optLevel.value_or(kOptimizedLevel);
    const bool isHot = !isFirst || -workUntilImproved >= kHotWork || settings.optLevel;
    std::optional<KernelCode> cached = compiler_.load(source_, best);
    const bool isFinal = cached || isHot;
    if (!isFinal) cached = compiler_.load(source_, kQuickLevel);
    code = cached ? *cached : compiler_.compile(source_, isFinal ? best : kQuickLevel);
    if (isFirst) ++(cached ? stats.cacheHits : stats.kernelsCompiled);
    workUntilImproved += isFinal ? std::numeric_limits<double>::infinity() : kHotWork;
  }

 private:
  Compiler& compiler_;
  KernelSource source_;
  std::map<Device*, DeviceCode> onDevices_;
  std::optional<Addressing> addressing_;
};

class Engine {
 public:
  bool isFull() const {
    return plans_.size() >= kMaxPlans || kernels_.size() + compiler_.programCount() >= kMaxKernels;
  }
  Compiler& compiler() { return compiler_; }

  const Plan* planFor(Batch& batch, bool mayCompile) {
    const auto bytes = std::as_bytes(batch.fingerprint());
    const llvm::StringRef key(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (auto found = plans_.find(key); found != plans_.end()) {
      ++stats.cacheHits;
      return &found->second;
    }
    if (!mayCompile) return nullptr;
    StoredPlan stored = compiler_.plan(batch);
    for (KernelSource& source : stored.kernels)
      stored.plan.kernels.push_back(kernelFor(std::move(source)));
    return &plans_.try_emplace(key, std::move(stored.plan)).first->second;
  }

  Kernel& kernelAt(const char* text) {
    Kernel*& known = kernelsByAddress_[text];
    if (known == nullptr) known = &kernelFrom(text);
    return *known;
  }
  Kernel& kernelFrom(const char* text) { return *kernelFor(compiler_.describe(text)); }

 private:
  const std::shared_ptr<Kernel>& kernelFor(KernelSource source) {
    std::shared_ptr<Kernel>& kernel = kernels_[source.name];
    if (kernel) {
      ++stats.cacheHits;
    } else {
      kernel = std::make_shared<TieredKernel>(compiler_, std::move(source));
    }
    return kernel;
  }

  Compiler compiler_;
  llvm::StringMap<std::shared_ptr<Kernel>> kernels_;
  llvm::DenseMap<const char*, Kernel*> kernelsByAddress_;
  llvm::StringMap<Plan> plans_;
};

const std::shared_ptr<Engine>& currentEngine(bool mayRenew = true) {
  static auto& engine = *new std::shared_ptr<Engine>;  // Outlives LLVM's statics.
  if (!engine || (mayRenew && engine->isFull())) engine = std::make_shared<Engine>();
  return engine;
}

}  // namespace

const Plan* planFor(Batch& batch, bool mayCompile) {
  return currentEngine()->planFor(batch, mayCompile);
}

std::shared_ptr<Kernel> kernelFrom(const char* text, bool isInPlan) {
  const std::shared_ptr<Engine>& engine = currentEngine(!isInPlan);
  return {engine, &engine->kernelFrom(text)};
}

Kernel& CompiledProgram::kernelFor(const char* text) const {
  return static_cast<Engine*>(owner.get())->kernelAt(text);
}

CompiledProgram compileProgram(mlir::ModuleOp module, bool fastMath, bool isForDevice) {
  // Before the cache, because its routines have numbers that hold only in this process.
  differentiate(module);
  const std::shared_ptr<Engine>& engine = currentEngine();
  return {engine->compiler().compile(module, fastMath, isForDevice), engine};
}

std::vector<Remark> explainProgram(mlir::ModuleOp module, bool isForDevice) {
  std::vector<Remark> remarks = differentiate(module);
  Dump dump("explanation");
  llvm::append_range(remarks, runPipeline(module, arrayPipeline(isForDevice), dump));
  return remarks;
}

}  // namespace nf::engine
