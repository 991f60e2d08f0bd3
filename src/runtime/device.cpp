#include "runtime/device.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace nf {
namespace {

constexpr size_t kMostSpares = 256;
constexpr size_t kMostSpareBytes = size_t{128} << 20;

struct Known {
  std::string_view name;
  std::unique_ptr<Driver> (*open)();
  Device* device = nullptr;  ///< Never closed: arrays may outlive static destructors.
};

std::array known = {Known{"cuda", openCudaDriver}, Known{"cuda-emulated", openEmulatedDriver},
                    Known{"mpi", nullptr}};

}  // namespace

std::optional<Device*> Device::named(std::string_view name) {
  if (name == nameOf(nullptr)) return nullptr;
  for (Known& one : known) {
    if (one.name != name || (one.device == nullptr && one.open == nullptr)) continue;
    if (one.device == nullptr) one.device = new Device(one.name, one.open());
    anyInUse_ = true;
    return one.device;
  }
  return std::nullopt;
}

Device* Device::ofCluster(std::unique_ptr<Driver> driver) {
  anyInUse_ = true;
  return known.back().device = new Device(known.back().name, std::move(driver));
}

Device::Device(std::string_view name, std::unique_ptr<Driver> driver)
    : name_(name), driver_(std::move(driver)) {
  spares_.reserve(kMostSpares + 1);
}

DeviceCode Device::load(const std::string& assembly, std::span<const std::string> entries) {
  DeviceCode code = driver().load(assembly, entries);
  queue_.forgetGraphs();
  return code;
}

char* Device::allocate(size_t bytes) {
  const auto found =
      std::ranges::find(spares_ | std::views::reverse, bytes, &std::pair<size_t, char*>::first);
  if (found.base() != spares_.begin()) {
    char* data = found->second;
    spares_.erase(std::prev(found.base()));
    spareBytes_ -= bytes;
    return data;
  }
  if (spareBytes_ > kMostSpareBytes) releaseSpares();
  try {
    return driver_->allocate(bytes);
  } catch (const std::bad_alloc&) {
    releaseSpares();
    return driver_->allocate(bytes);
  }
}

void Device::free(char* data, size_t bytes) noexcept {
  spares_.emplace_back(bytes, data);
  spareBytes_ += bytes;
  // Launches that wait may still use it.
  if (queue_.isEmpty() && (spares_.size() > kMostSpares || spareBytes_ > kMostSpareBytes))
    releaseSpares();
}

void Device::releaseSpares() {
  Driver& own = driver();
  for (const auto& [bytes, data] : spares_) own.free(data);
  spares_.clear();
  spareBytes_ = 0;
}

void Device::synchronizeAll() {
  for (const Known& one : known) {
    if (one.device != nullptr) one.device->driver().synchronize();
  }
}

}  // namespace nf
