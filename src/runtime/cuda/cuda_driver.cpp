#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "runtime/block_abi.h"
#include "runtime/cuda/libraries.h"
#include "runtime/thread_abi.h"
#include "support/settings.h"

namespace nf {
namespace {

using cuda::Function;

// The numbers of the driver's enumerations.
constexpr int kOutOfMemory = 2;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kReleaseThreshold = 4;
constexpr int kReservedMemory = 5;
constexpr int kUsedMemory = 7;
constexpr int kLocalBytes = 3;
constexpr int kMostDynamicShared = 8;
constexpr int kStackLimit = 0;
constexpr int kNonBlocking = 1;
constexpr int kRelaxedCapture = 2;
constexpr int kForAnyStream = 1;

/// A kernel must ask for more shared memory than this.
constexpr int64_t kUsualSharedBytes = 48 << 10;
constexpr size_t kStackForCalls = 1024;
constexpr size_t kMostStackBytes = 512 << 10;

/// A later GPU runs the assembly for an earlier one.
constexpr std::array kProcessors = {90, 80, 75, 70};

void* openDriver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) {
    throw DeviceError(std::string("the device \"cuda\" needs NVIDIA's driver (") + dlerror() +
                      "); \"cuda-emulated\" runs the same kernels without one");
  }
  return driver;
}

/// The first visible GPU, or one for each rank. It uses the primary context and the default stream,
/// as other libraries do.
class CudaDriver final : public Driver {
 public:
  CudaDriver() {
    check(Function<unsigned>(driver_, "cuInit"), 0);
    int device = 0;
    int count = 0;
    check(Function<int*>(driver_, "cuDeviceGetCount"), &count);
    check(Function<int*, int>(driver_, "cuDeviceGet"), &device,
          settings.rankOnHost % std::max(count, 1));
    const Function<int*, int, int> attribute(driver_, "cuDeviceGetAttribute");
    int major = 0;
    int minor = 0;
    check(attribute, &major, kCapabilityMajor, device);
    check(attribute, &minor, kCapabilityMinor, device);
    const auto* level =
        std::ranges::find_if(kProcessors, [&](int one) { return one <= (10 * major) + minor; });
    if (level == kProcessors.end()) throw DeviceError("this GPU's compute capability is below 7.0");
    processor_ = "sm_" + std::to_string(*level);
    check(Function<void**, int>(driver_, "cuDevicePrimaryCtxRetain"), &context_, device);
    invoke(Function<void**, int>(driver_, "cuDeviceGetDefaultMemPool"), &pool_, device);
    // The pool would otherwise give its memory back at every synchronisation.
    uint64_t kept = std::numeric_limits<uint64_t>::max();
    invoke(Function<void*, int, void*>(driver_, "cuMemPoolSetAttribute"), pool_, kReleaseThreshold,
           &kept);
  }

  std::string processor() const override { return processor_; }

  DeviceCode load(const std::string& assembly, std::span<const std::string> entries) override {
    void* module = nullptr;
    invoke(loadModule_, &module, assembly.c_str());
    DeviceCode code{.owner = {module, [this](void* loaded) {
                                if (setContext_(context_) == 0 && synchronize_(nullptr) == 0)
                                  unloadModule_(loaded);
                              }}};
    invoke(findFunction_, &code.run, module, entries.front().c_str());
    if (entries.size() > 1) invoke(findFunction_, &code.finish, module, entries.back().c_str());
    return code;
  }

  char* allocate(size_t bytes) override {
    char* data = nullptr;
    invoke(allocate_, &data, std::max<size_t>(bytes, 1), nullptr);
    return data;
  }
  void free(char* data) noexcept override {
    if (setContext_(context_) == 0) free_(data, nullptr);
  }
  std::shared_ptr<char> reserve(size_t bytes) override {
    char* data = nullptr;
    invoke(Function<char**, size_t, unsigned>(driver_, "cuMemAllocManaged"), &data,
           std::max<size_t>(bytes, 1), kForAnyStream);
    return {data, [this, release = Function<char*>(driver_, "cuMemFree_v2")](char* block) {
              if (setContext_(context_) == 0) release(block);
            }};
  }
  double availableMemory() override {
    size_t unused = 0;
    size_t total = 0;
    uint64_t reserved = 0;
    uint64_t used = 0;
    invoke(memoryInfo_, &unused, &total);
    invoke(poolAttribute_, pool_, kReservedMemory, &reserved);
    invoke(poolAttribute_, pool_, kUsedMemory, &used);
    return static_cast<double>(unused + reserved - used);
  }
  void upload(char* to, const char* from, size_t bytes) override {
    invoke(upload_, to, from, bytes);
  }
  void download(char* to, const char* from, size_t bytes) override {
    invoke(download_, to, from, bytes);
  }

  void launch(const BlockLaunch& launch) override { launchOn(nullptr, launch); }

  /// The default stream cannot be captured.
  std::function<void()> makeGraph(std::span<const BlockLaunch> launches) override {
    if (recording_ == nullptr)
      invoke(Function<void**, unsigned>(driver_, "cuStreamCreate"), &recording_, kNonBlocking);
    invoke(beginCapture_, recording_, kRelaxedCapture);
    void* graph = nullptr;
    try {
      for (const BlockLaunch& one : launches) launchOn(recording_, one);
    } catch (...) {
      if (endCapture_(recording_, &graph) == 0) destroyGraph_(graph);
      throw;
    }
    invoke(endCapture_, recording_, &graph);
    const std::shared_ptr<void> model(graph, destroyGraph_);
    void* ready = nullptr;
    invoke(instantiate_, &ready, graph, 0);
    return [this, owner = std::shared_ptr<void>(ready, destroyReady_)] {
      invoke(launchGraph_, owner.get(), nullptr);
    };
  }

  abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool isChecked,
                            const std::function<void()>&) override {
    abi::LaunchSizes sizes{};
    std::memcpy(&sizes, words.data(), sizeof sizes);
    if (sizes.sharedBytes > kUsualSharedBytes)
      invoke(setAttribute_, entry, kMostDynamicShared, static_cast<int>(sizes.sharedBytes));
    if (sizes.stackBytes > 0) reserveStack(entry, sizes.stackBytes);
    if (status_ == nullptr) {
      status_ = allocate(sizeof(abi::Status));
      clearStatus();
    }
    std::vector<int64_t> all(words.begin(), words.end());
    all.push_back(reinterpret_cast<int64_t>(status_));
    const void* parameter = all.data();
    invoke(launch_, entry, sizes.grid[0], sizes.grid[1], sizes.grid[2], sizes.block[0],
           sizes.block[1], sizes.block[2], sizes.sharedBytes, nullptr, &parameter, nullptr);
    abi::Status status{};
    if (isChecked) download(reinterpret_cast<char*>(&status), status_, sizeof status);
    if (status.error != 0) clearStatus();
    return status;
  }

  bool takes(const RoutineCall& routine) override {
    check(setContext_, context_);
    return libraries_.take(routine);
  }
  void call(const RoutineCall& routine, std::span<const int64_t>,
            std::span<const abi::Binding> buffers) override {
    check(setContext_, context_);
    libraries_.call(routine, buffers.data());
  }

  void synchronize() override {
    if (getpid() == process_) invoke(synchronize_, nullptr);
  }

 private:
  void launchOn(void* stream, const BlockLaunch& launch) {
    if (launch.blocks > std::numeric_limits<int32_t>::max())
      throw DeviceError("a kernel has too many points for one launch");
    const void* parameter = launch.words.data();
    invoke(launch_, launch.entry, launch.blocks, 1, 1, abi::kBlockThreads, 1, 1, 0, stream,
           &parameter, nullptr);
  }

  void clearStatus() {
    const abi::Status clear{};
    upload(status_, reinterpret_cast<const char*>(&clear), sizeof clear);
  }

  /// The driver knows only the part of a thread's stack whose size is a constant.
  void reserveStack(void* entry, int64_t bytes) {
    int fixed = 0;
    size_t limit = 0;
    invoke(Function<int*, int, void*>(driver_, "cuFuncGetAttribute"), &fixed, kLocalBytes, entry);
    invoke(Function<size_t*, int>(driver_, "cuCtxGetLimit"), &limit, kStackLimit);
    const size_t needed = fixed + bytes + kStackForCalls;
    if (needed > kMostStackBytes)
      throw DeviceError(
          "the gradient of this kernel saves more than a GPU's thread can hold; split its loops "
          "over several launches");
    if (needed > limit)
      invoke(Function<int, size_t>(driver_, "cuCtxSetLimit"), kStackLimit, needed);
  }

  template <class... Parameters>
  void check(const Function<Parameters...>& function,
             std::type_identity_t<Parameters>... arguments) const {
    const int status = function(arguments...);
    if (status == 0) return;
    if (status == kOutOfMemory) throw std::bad_alloc();
    if (getpid() != process_) {
      throw DeviceError(
          "CUDA does not work after a fork; start processes with the method \"spawn\"");
    }
    const char* text = "unknown error";
    describe_(status, &text);
    throw DeviceError(std::string("CUDA: ") + (text != nullptr ? text : "unknown error") + ", in " +
                      function.name());
  }

  /// Any thread may call, and another library may have changed its context.
  template <class... Parameters>
  void invoke(const Function<Parameters...>& function,
              std::type_identity_t<Parameters>... arguments) const {
    check(setContext_, context_);
    check(function, arguments...);
  }

  void* driver_ = openDriver();
  Function<int, const char**> describe_{driver_, "cuGetErrorString"};
  Function<void*> setContext_{driver_, "cuCtxSetCurrent"};
  Function<void**, const char*> loadModule_{driver_, "cuModuleLoadData"};
  Function<void*> unloadModule_{driver_, "cuModuleUnload"};
  Function<void**, void*, const char*> findFunction_{driver_, "cuModuleGetFunction"};
  Function<char**, size_t, void*> allocate_{driver_, "cuMemAllocAsync"};
  Function<char*, void*> free_{driver_, "cuMemFreeAsync"};
  Function<size_t*, size_t*> memoryInfo_{driver_, "cuMemGetInfo_v2"};
  Function<void*, int, void*> poolAttribute_{driver_, "cuMemPoolGetAttribute"};
  Function<char*, const char*, size_t> upload_{driver_, "cuMemcpyHtoD_v2"};
  Function<char*, const char*, size_t> download_{driver_, "cuMemcpyDtoH_v2"};
  Function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
           const void**, void**>
      launch_{driver_, "cuLaunchKernel"};
  Function<void*, int, int> setAttribute_{driver_, "cuFuncSetAttribute"};
  Function<void*, int> beginCapture_{driver_, "cuStreamBeginCapture_v2"};
  Function<void*, void**> endCapture_{driver_, "cuStreamEndCapture"};
  Function<void**, void*, uint64_t> instantiate_{driver_, "cuGraphInstantiateWithFlags"};
  Function<void*, void*> launchGraph_{driver_, "cuGraphLaunch"};
  Function<void*> destroyGraph_{driver_, "cuGraphDestroy"};
  Function<void*> destroyReady_{driver_, "cuGraphExecDestroy"};
  Function<void*> synchronize_{driver_, "cuStreamSynchronize"};

  pid_t process_ = getpid();
  std::string processor_;
  void* context_ = nullptr;
  void* pool_ = nullptr;
  char* status_ = nullptr;
  void* recording_ = nullptr;
  cuda::Libraries libraries_{*this};
};

}  // namespace

std::unique_ptr<Driver> openCudaDriver() { return std::make_unique<CudaDriver>(); }

}  // namespace nf
