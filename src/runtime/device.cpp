#include "runtime/device.h"

#include <array>

namespace nf {
namespace {

struct Known {
  std::string_view name;
  std::unique_ptr<Device> (*open)();
  Device* device = nullptr;  ///< Never closed: arrays may outlive static destructors.
};

std::array known = {Known{"cuda", openCudaDevice}, Known{"cuda-emulated", openEmulatedDevice}};

}  // namespace

std::optional<Device*> Device::named(std::string_view name) {
  if (name == nameOf(nullptr)) return nullptr;
  for (Known& one : known) {
    if (one.name != name) continue;
    if (one.device == nullptr) one.device = one.open().release();
    anyInUse_ = true;
    return one.device;
  }
  return std::nullopt;
}

void Device::synchronizeAll() {
  for (const Known& one : known) {
    if (one.device != nullptr) one.device->synchronize();
  }
}

}  // namespace nf
