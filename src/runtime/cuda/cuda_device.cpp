#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "runtime/block_abi.h"
#include "runtime/cuda/blas.h"
#include "runtime/thread_abi.h"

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

/// The first visible GPU. It uses the primary context and the default stream, as other libraries
/// do.
class CudaDevice final : public Device {
 public:
  CudaDevice() {
    check(Function<unsigned>(driver_, "cuInit"), 0);
    int device = 0;
    check(Function<int*, int>(driver_, "cuDeviceGet"), &device, 0);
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
    call(Function<void**, int>(driver_, "cuDeviceGetDefaultMemPool"), &pool_, device);
    // The pool would otherwise give its memory back at every synchronisation.
    uint64_t kept = std::numeric_limits<uint64_t>::max();
    call(Function<void*, int, void*>(driver_, "cuMemPoolSetAttribute"), pool_, kReleaseThreshold,
         &kept);
  }

  std::string_view name() const override { return "cuda"; }
  std::string processor() const override { return processor_; }

  DeviceCode load(const std::string& assembly, std::span<const std::string> entries) override {
    void* module = nullptr;
    call(loadModule_, &module, assembly.c_str());
    DeviceCode code{.owner = {module, [this](void* loaded) {
                                if (setContext_(context_) == 0 && synchronize_(nullptr) == 0)
                                  unloadModule_(loaded);
                              }}};
    call(findFunction_, &code.run, module, entries.front().c_str());
    if (entries.size() > 1) call(findFunction_, &code.finish, module, entries.back().c_str());
    return code;
  }

  char* allocate(size_t bytes) override {
    char* data = nullptr;
    call(allocate_, &data, std::max<size_t>(bytes, 1), nullptr);
    return data;
  }
  void free(char* data, size_t) noexcept override {
    if (setContext_(context_) == 0) free_(data, nullptr);
  }
  double availableMemory() override {
    size_t unused = 0;
    size_t total = 0;
    uint64_t reserved = 0;
    uint64_t used = 0;
    call(memoryInfo_, &unused, &total);
    call(poolAttribute_, pool_, kReservedMemory, &reserved);
    call(poolAttribute_, pool_, kUsedMemory, &used);
    return static_cast<double>(unused + reserved - used);
  }
  void upload(char* to, const char* from, size_t bytes) override { call(upload_, to, from, bytes); }
  void download(char* to, const char* from, size_t bytes) override {
    call(download_, to, from, bytes);
  }

  void launch(void* entry, int64_t blocks, std::span<const int64_t> words) override {
    if (blocks > std::numeric_limits<int32_t>::max())
      throw DeviceError("a kernel has too many points for one launch");
    const void* parameter = words.data();
    call(launch_, entry, blocks, 1, 1, abi::kBlockThreads, 1, 1, 0, nullptr, &parameter, nullptr);
  }

  abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool isChecked, const std::function<void()>&) override {
    abi::LaunchSizes sizes{};
    std::memcpy(&sizes, words.data(), sizeof sizes);
    if (sizes.sharedBytes > kUsualSharedBytes) call(setAttribute_, entry, kMostDynamicShared, static_cast<int>(sizes.sharedBytes));
    if (sizes.stackBytes > 0) reserveStack(entry, sizes.stackBytes);
    if (status_ == nullptr) {
      status_ = allocate(sizeof(abi::Status));
      clearStatus();
    }
    std::vector<int64_t> all(words.begin(), words.end());
    all.push_back(reinterpret_cast<int64_t>(status_));
    const void* parameter = all.data();
    call(launch_, entry, sizes.grid[0], sizes.grid[1], sizes.grid[2], sizes.block[0], sizes.block[1], sizes.block[2], sizes.sharedBytes, nullptr, &parameter, nullptr);
    abi::Status status{};
    if (isChecked) download(reinterpret_cast<char*>(&status), status_, sizeof status);
    if (status.error != 0) clearStatus();
    return status;
  }

  bool takes(const RoutineCall& routine) override {
    if (!cuda::Blas::takes(routine)) return false;
    if (!std::exchange(hasSoughtBlas_, true)) {
      check(setContext_, context_);
      blas_ = cuda::Blas::open();
    }
    return blas_ != nullptr;
  }
  void launch(const RoutineCall& routine, const abi::Binding* buffers) override {
    check(setContext_, context_);
    blas_->multiply(routine, buffers);
  }

  void synchronize() override {
    if (getpid() == process_) call(synchronize_, nullptr);
  }

 private:
  void clearStatus() {
    const abi::Status clear{};
    upload(status_, reinterpret_cast<const char*>(&clear), sizeof clear);
  }

  /// The driver knows only the part of a thread's stack whose size is a constant.
  void reserveStack(void* entry, int64_t bytes) {
    int fixed = 0;
    size_t limit = 0;
    call(Function<int*, int, void*>(driver_, "cuFuncGetAttribute"), &fixed, kLocalBytes, entry);
    call(Function<size_t*, int>(driver_, "cuCtxGetLimit"), &limit, kStackLimit);
    const size_t needed = fixed + bytes + kStackForCalls;
    if (needed > kMostStackBytes) throw DeviceError("the gradient of this kernel saves more than a GPU's thread can hold; split its loops over several launches");
    if (needed > limit) call(Function<int, size_t>(driver_, "cuCtxSetLimit"), kStackLimit, needed);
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
  void call(const Function<Parameters...>& function,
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
  Function<void*> synchronize_{driver_, "cuStreamSynchronize"};

  pid_t process_ = getpid();
  std::string processor_;
  void* context_ = nullptr;
  void* pool_ = nullptr;
  char* status_ = nullptr;
  std::unique_ptr<cuda::Blas> blas_;
  bool hasSoughtBlas_ = false;
};

}  // namespace

std::unique_ptr<Device> openCudaDevice() { return std::make_unique<CudaDevice>(); }

}  // namespace nf
