// What each kind of device must do for itself.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "runtime/abi.h"

namespace nf {

class Kernel;
class RoutineCall;

/// The device is missing or has failed.
struct DeviceError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A kernel's entries, as runtime/block_abi.h or runtime/thread_abi.h describes them.
struct DeviceCode {
  void* run = nullptr;
  void* finish = nullptr;       ///< Only if it reduces in any order.
  std::shared_ptr<void> owner;  ///< Keeps them loaded.
};

/// Of an array kernel.
struct BlockLaunch {
  void* entry;
  int64_t blocks;
  std::span<const int64_t> words;
};

/// It does its work in order, and perhaps after the call that asks for it has returned.
class Driver {
 public:
  virtual ~Driver() = default;

  /// LLVM's name for its processor, or nothing if it runs code for the host.
  virtual std::string processor() const = 0;
  /// Only for a device with a `processor`.
  virtual DeviceCode load(const std::string&, std::span<const std::string>) { return {}; }

  /// Throws `std::bad_alloc`.
  virtual char* allocate(size_t bytes) = 0;
  virtual void free(char* data) noexcept = 0;
  /// Memory that the host can reach too, and that takes room only where it is touched. Nothing if
  /// the host's own will do.
  virtual std::shared_ptr<char> reserve(size_t) { return nullptr; }
  virtual double availableMemory() = 0;
  /// Both have finished with the host's memory when they return.
  virtual void upload(char* to, const char* from, size_t bytes) = 0;
  virtual void download(char* to, const char* from, size_t bytes) = 0;

  /// Whether it takes array kernels whole, by `run`, and not as launches of blocks. The kernels for
  /// threads then get the host's memory.
  virtual bool dividesKernels() const { return false; }
  virtual void run(Kernel&, std::span<const int64_t> /*constants*/, std::span<const abi::Binding>) {
  }

  virtual void launch(const BlockLaunch&) {}
  /// Each call of the result makes all these launches. Their words must outlast it.
  virtual std::function<void()> makeGraph(std::span<const BlockLaunch>) { return {}; }
  /// Of a kernel for threads. If that `isChecked` this waits for it, and tells how it has failed.
  /// What `checkInterrupts` throws may stop it.
  virtual abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool isChecked,
                                    const std::function<void()>& checkInterrupts) = 0;
  /// Whether it has a library of its own for the call.
  virtual bool takes(const RoutineCall&) { return false; }
  virtual void call(const RoutineCall&, std::span<const int64_t> /*constants*/,
                    std::span<const abi::Binding>) {}

  /// Starts any work that it has put off.
  virtual void flush() {}
  virtual void synchronize() = 0;
};

std::unique_ptr<Driver> openCudaDriver();
/// It runs the GPU's kernels on the CPU, block by block, in memory apart from the arrays' own.
std::unique_ptr<Driver> openEmulatedDriver();

}  // namespace nf
