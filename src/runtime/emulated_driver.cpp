#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/available_memory.h"
#include "runtime/block_abi.h"
#include "runtime/driver.h"
#include "runtime/shared_loop.h"
#include "runtime/thread_pool.h"

namespace nf {
namespace {

constexpr int64_t kBlocksInTask = 32;

class EmulatedDriver final : public Driver {
 public:
  std::string processor() const override { return {}; }

  char* allocate(size_t bytes) override {
    void* data = operator new(bytes, std::nothrow);  // The other form aborts under a sanitizer.
    return data != nullptr ? static_cast<char*>(data) : throw std::bad_alloc();
  }
  void free(char* data) noexcept override { operator delete(data); }
  double availableMemory() override { return nf::availableMemory(); }
  void upload(char* to, const char* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(char* to, const char* from, size_t bytes) override { std::memcpy(to, from, bytes); }

  void launch(const BlockLaunch& launch) override {
    parallelFor((launch.blocks + kBlocksInTask - 1) / kBlocksInTask, [&](int64_t task, int) {
      const int64_t end = std::min((task + 1) * kBlocksInTask, launch.blocks);
      for (int64_t block = task * kBlocksInTask; block < end; ++block) {
        reinterpret_cast<abi::EmulatedEntry>(launch.entry)(launch.words.data(), &block);
      }
    });
  }
  std::function<void()> makeGraph(std::span<const BlockLaunch> launches) override {
    return [this, all = std::vector(launches.begin(), launches.end())] {
      for (const BlockLaunch& one : all) launch(one);
    };
  }
  abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool,
                            const std::function<void()>& checkInterrupts) override {
    return runBlocksOnHost(entry, words, checkInterrupts);
  }
  void synchronize() override {}
};

}  // namespace

std::unique_ptr<Driver> openEmulatedDriver() { return std::make_unique<EmulatedDriver>(); }

}  // namespace nf
