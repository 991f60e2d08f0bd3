// A processor with memory of its own. Wherever a `Device*` is null, it means the CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/abi.h"

namespace nf {

class RoutineCall;

/// The device is missing or has failed.
struct DeviceError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A kernel's entries, as runtime/block_abi.h describes them.
struct DeviceCode {
  void* run = nullptr;
  void* finish = nullptr;       ///< Only if it reduces in any order.
  std::shared_ptr<void> owner;  ///< Keeps them loaded.
};

/// It does its work in order, and perhaps after the call that asks for it has returned.
class Device {
 public:
  virtual ~Device() = default;

  /// Nothing for an unknown name. Throws `DeviceError` if the device cannot be used.
  static std::optional<Device*> named(std::string_view name);
  static std::string_view nameOf(const Device* device) {
    return device != nullptr ? device->name() : "cpu";
  }
  /// Until one is asked for, nothing needs to look where an array is.
  static bool anyInUse() { return anyInUse_; }
  static void synchronizeAll();

  virtual std::string_view name() const = 0;
  /// LLVM's name for its processor, or nothing if it runs code for the host.
  virtual std::string processor() const = 0;
  /// Only for a device with a `processor`.
  virtual DeviceCode load(const std::string& assembly, std::span<const std::string> entries) = 0;

  /// Throws `std::bad_alloc`.
  virtual char* allocate(size_t bytes) = 0;
  virtual void free(char* data, size_t bytes) noexcept = 0;
  virtual double availableMemory() = 0;
  /// Both have finished with the host's memory when they return.
  virtual void upload(char* to, const char* from, size_t bytes) = 0;
  virtual void download(char* to, const char* from, size_t bytes) = 0;

  virtual void launch(void* entry, int64_t blocks, std::span<const int64_t> words) = 0;
  /// Of a kernel for threads. If that `isChecked` this waits for it, and tells how it has failed.
  /// What `checkInterrupts` throws may stop it.
  virtual abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool isChecked, const std::function<void()>& checkInterrupts) = 0;
  /// Whether it has a library of its own for the call.
  virtual bool takes(const RoutineCall&) { return false; }
  virtual void launch(const RoutineCall&, const abi::Binding*) {}
  virtual void synchronize() = 0;

 private:
  static inline bool anyInUse_ = false;
};

std::unique_ptr<Device> openCudaDevice();
/// It runs the GPU's kernels on the CPU, block by block, in memory apart from the arrays' own.
std::unique_ptr<Device> openEmulatedDevice();

}  // namespace nf
