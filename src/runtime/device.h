// A processor with memory of its own. Wherever a `Device*` is null, it means the CPU.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/launch_queue.h"

namespace nf {

/// Only the thread that has the interpreter's lock uses it.
class Device {
 public:
  /// Nothing for an unknown name. Throws `DeviceError` if the device cannot be used.
  static std::optional<Device*> named(std::string_view name);
  static std::string_view nameOf(const Device* device) {
    return device != nullptr ? device->name_ : "cpu";
  }
  /// Until one is asked for, nothing needs to look where an array is.
  static bool anyInUse() { return anyInUse_; }
  /// Gives the name "mpi" its meaning.
  static Device* ofCluster(std::unique_ptr<Driver> driver);
  static void synchronizeAll();

  /// It has been given every launch so far.
  Driver& driver() { return queue_.flush(*driver_), *driver_; }
  bool dividesKernels() const { return driver_->dividesKernels(); }
  /// The launch may wait until the next `flush`, which must come before its code is unloaded.
  void launch(const BlockLaunch& launch) { queue_.add(*driver_, launch); }
  void flush() { driver().flush(); }
  DeviceCode load(const std::string& assembly, std::span<const std::string> entries);

  /// A loop gets the same few blocks in each step, so that its launches repeat.
  char* allocate(size_t bytes);
  void free(char* data, size_t bytes) noexcept;
  double availableMemory() { return driver().availableMemory() + static_cast<double>(spareBytes_); }

 private:
  Device(std::string_view name, std::unique_ptr<Driver> driver);
  void releaseSpares();

  static inline bool anyInUse_ = false;
  std::string_view name_;
  std::unique_ptr<Driver> driver_;
  LaunchQueue queue_;
  std::vector<std::pair<size_t, char*>> spares_;
  size_t spareBytes_ = 0;
};

}  // namespace nf
