// The part of `Storage` that keeps a device's copy and the host's in step.

#include <cstring>

#include "runtime/available_memory.h"
#include "runtime/storage.h"

namespace nf {
namespace {

/// Copying this much takes as long as fetching one element does.
constexpr size_t kBytesLikeOneElement = 64 << 10;
/// Storing one does not wait for the device, so a few never repay a copy.
constexpr size_t kFreeStores = 16;

}  // namespace

Storage::Mirror::~Mirror() {
  if (owner || data == nullptr) return;
  device->free(data, bytes);
  countLive(-static_cast<int64_t>(bytes));
}

Storage Storage::unplaced(size_t bytes) {
  Storage storage;
  storage.bytes_ = bytes;
  return storage;
}

Storage Storage::onDevice(Device& device, char* data, size_t bytes, std::shared_ptr<void> owner) {
  Storage storage = unplaced(bytes);
  storage.mirror_.reset(new Mirror{&device, data, bytes, std::move(owner), true});
  return storage;
}

char* Storage::reserveOn(Device* place) {
  if (place == nullptr) {
    if (data_ == nullptr && mirror_ && mirror_->device->dividesKernels())
      requireMemory(static_cast<double>(bytes_),
                    "to gather an array on rank 0, for work that has no distributed form");
    if (data_ == nullptr) Storage(bytes_).swapHostMemory(*this);
    return data_;
  }
  if (mirror_ && mirror_->device != place) {
    if (mirror_->isExposed())
      throw DeviceError("an array that another library holds cannot change its device");
    at(nullptr, Access::Write);
    mirror_.reset();
  }
  if (!mirror_) {
    std::unique_ptr<Mirror> mirror(
        new Mirror{place, nullptr, bytes_, nullptr, data_ == nullptr, data_ != nullptr});
    mirror->data = place->allocate(bytes_);
    countLive(static_cast<int64_t>(bytes_));
    mirror_ = std::move(mirror);
  }
  return mirror_->data;
}

char* Storage::moveTo(Device* place, Access access) {
  char* data = reserveOn(place);
  if (access == Access::Reserve || !mirror_) return data;
  Mirror& mirror = *mirror_;
  if (place != nullptr) {
    if (mirror.isStale) place->driver().upload(data, data_, bytes_);
    mirror.isStale = false;
    mirror.isAhead |= access == Access::Write || mirror.isExposed();
    mirror.touches = 0;
  } else {
    if (mirror.isAhead) mirror.device->driver().download(data, mirror.data, bytes_);
    mirror.isStale |= access == Access::Write;
    mirror.isAhead = !mirror.isStale && mirror.isExposed();
  }
  return data;
}

void Storage::readElement(int64_t offset, size_t bytes, char* to) {
  if (mirror_ && mirror_->isAhead &&
      (mirror_->isExposed() || ++mirror_->touches < bytes_ / kBytesLikeOneElement)) {
    return mirror_->device->driver().download(to, mirror_->data + offset, bytes);
  }
  std::memcpy(to, at(nullptr, Access::Read) + offset, bytes);
}

void Storage::writeElement(int64_t offset, size_t bytes, const char* from) {
  if (mirror_ && !mirror_->isStale &&
      (mirror_->isExposed() ||
       ++mirror_->touches < kFreeStores + (bytes_ / kBytesLikeOneElement))) {
    mirror_->device->driver().upload(mirror_->data + offset, from, bytes);
    if (!mirror_->isAhead) std::memcpy(data_ + offset, from, bytes);
    return;
  }
  std::memcpy(at(nullptr, Access::Write) + offset, from, bytes);
}

char* Storage::expose(Device& device) {
  char* data = at(&device, Access::Write);
  ++mirror_->exposures;
  return data;
}

void Storage::settle(Device* home, bool isSeenOnHost) {
  if (!mirror_) return;
  if (isSeenOnHost || (home == nullptr && !mirror_->isExposed())) {
    at(nullptr, Access::Write);
    if (home == nullptr && !isExposed()) mirror_.reset();
  } else if (mirror_->isExposed()) {
    at(mirror_->device, Access::Write);
  }
  if (isExposed()) mirror_->device->driver().synchronize();  // Others have streams of their own.
  if (mirror_ && mirror_->isAhead && !isSeenOnHost) unplaced(bytes_).swapHostMemory(*this);
}

}  // namespace nf
