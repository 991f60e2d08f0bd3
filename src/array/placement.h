// Which device new arrays go to.
#pragma once

#include <utility>

#include "runtime/device.h"

namespace nf {

/// While one exists, its thread makes arrays on its device.
class Placement {
 public:
  static inline Device* usual = nullptr;
  /// Rank 0 works alone on arrays of fewer bytes, for as long as it has their values. A message
  /// to the other ranks would take longer.
  static inline int64_t keptBytes = 0;
  static Device* current() { return Device::anyInUse() ? chosen().value_or(usual) : nullptr; }

  /// Without a device it changes nothing.
  explicit Placement(std::optional<Device*> device) : isSet_(device.has_value()) {
    if (isSet_) outer_ = std::exchange(chosen(), device);
  }
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() {
    if (isSet_) chosen() = outer_;
  }

 private:
  /// Out of line, or GCC looks for the thread's variable even where it is not needed.
  [[gnu::noinline, gnu::cold]] static std::optional<Device*>& chosen() {
    static thread_local std::optional<Device*> device;
    return device;
  }

  bool isSet_;
  std::optional<Device*> outer_;
};

}  // namespace nf
