// One run of a compiled host program: its memory and its launches.
#pragma once

#include <deque>
#include <exception>
#include <vector>

#include "runtime/chain.h"
#include "runtime/device_runner.h"
#include "runtime/host_abi.h"
#include "runtime/schedule.h"
#include "runtime/shared_loop.h"
#include "runtime/storage.h"

namespace nf {

class HostRun : protected abi::Host {
 public:
  HostRun(const HostRun&) = delete;
  HostRun& operator=(const HostRun&) = delete;

 protected:
  struct Held : abi::Handle {
    Storage storage;
    /// On a device: its own `storage` or another's, and what `data` would be at the start of that.
    Storage* memory = nullptr;
    char* origin = nullptr;
    std::vector<std::vector<abi::Handle*>> layers;
    std::unique_ptr<Schedule> schedule;
    /// Whatever else the embedding program keeps alive with it.
    std::shared_ptr<void> attachment;

    std::vector<abi::Handle*>& itemsIn(size_t layer) {
      layers.resize(std::max(layers.size(), layer + 1));
      return layers[layer];
    }
  };

  HostRun(int32_t wordCount, Device* device);
  virtual ~HostRun() = default;
  /// A run on a device needs this first. Exported libraries are smaller without it.
  void offerDevice();

  /// Throws what any of the functions that the program called threw.
  void run(abi::Program program);
  /// The same for what the program has left for later.
  void resume();
  bool canResume() const { return later_ != nullptr; }
  /// With one reference.
  Held& hold(char* data, int64_t bytes = 0);

  Device* device() const { return device_; }

  virtual Kernel& kernelFor(const char* text) = 0;
  virtual void callSite(int64_t site, abi::Word* words) = 0;
  /// Throws to stop the program.
  virtual void checkInterrupts() = 0;

 private:
  template <class Body>
  static int64_t attempt(abi::Host* host, Body body) noexcept;
  void offerLists();

  DeviceRunner::Operand operandFor(abi::Handle* handle);
  void release(abi::Handle* handle);
  void afterWork(double work);
  void runLoop(const SharedLoop& loop);
  bool hasFailed() const { return status.error != 0 || error_; }
  void finishLaunches() noexcept;
  Storage storageFor(size_t bytes);

  Device* device_;
  DeviceRunner deviceRunner_;
  std::vector<DeviceRunner::Operand> operands_;
  Storage noMemory_;
  std::vector<abi::Word> words_;
  std::deque<Held> handles_;
  std::vector<Held*> free_;
  std::vector<Held*> spare_;  ///< Free too, but they have kept their memory.
  Chain chain_;
  /// Freed by the program, but perhaps still to be used by the chain.
  std::vector<Storage> retired_;
  double workSincePoll_ = 0;
  std::chrono::steady_clock::time_point lastPoll_;
  double largestLaunch_ = 0;
  struct ShortLoop {
    abi::LoopBody body;
    int64_t count;
    int runs;
  };
  std::array<ShortLoop, 7> shortLoops_{};
  abi::LoopBody later_ = nullptr;
  std::vector<abi::Word> captured_;
  std::exception_ptr error_;
};

}  // namespace nf
