// Which device new arrays go to.
#pragma once

#include <utility>

#include "runtime/device.h"

namespace nf {

/// While one exists, its thread makes arrays on its device.
class Placement {
 public:
  static inline Device* usual = nullptr;
  static Device* current() {
    if (!Device::anyInUse()) return nullptr;
    return innermost_ != nullptr ? innermost_->device_ : usual;
  }

  /// Without a device it changes nothing.
  explicit Placement(std::optional<Device*> device)
      : isSet_(device.has_value()), device_(device.value_or(nullptr)) {
    if (isSet_) outer_ = std::exchange(innermost_, this);
  }
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() {
    if (isSet_) innermost_ = outer_;
  }

 private:
  static inline thread_local const Placement* innermost_ = nullptr;
  bool isSet_;
  Device* device_;
  const Placement* outer_ = nullptr;
};

}  // namespace nf
