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
    return chosen_.value_or(usual);
  }

  /// Without a device it changes nothing.
  explicit Placement(std::optional<Device*> device) : isSet_(device.has_value()) {
    if (isSet_) outer_ = std::exchange(chosen_, device);
  }
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() {
    if (isSet_) chosen_ = outer_;
  }

 private:
  static inline thread_local std::optional<Device*> chosen_;
  bool isSet_;
  std::optional<Device*> outer_;
};

}  // namespace nf
