// The memory behind arrays.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/device.h"

namespace nf {

/// Keeps memory alive that another library allocated.
class ForeignOwner {
 public:
  virtual ~ForeignOwner() = default;
  /// Whether anything but this owner can still reach the memory.
  virtual bool isShared() = 0;
};

/// For where there is more to say than `std::bad_alloc` does.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;
};

enum class Access : uint8_t {
  Reserve,  ///< The memory must exist, but need not be up to date.
  Read,
  Write,  ///< And perhaps read.
};

/// A block of memory: on the host, on a device, or on both, where one copy may be behind. Callers
/// take turns with those on a device.
class Storage {
 public:
  Storage() = default;
  /// Uninitialised and aligned to a cache line. Throws `std::bad_alloc`.
  explicit Storage(size_t bytes);
  Storage(char* data, size_t bytes, std::unique_ptr<ForeignOwner> owner);
  Storage(Storage&& other) noexcept { swap(other); }
  Storage& operator=(Storage other) noexcept {
    swap(other);
    return *this;
  }
  ~Storage() {
    if (data_ != nullptr) release();
  }

  /// It gets its memory wherever it is first used.
  static Storage unplaced(size_t bytes);
  /// Memory that another library has allocated, and can always see.
  static Storage onDevice(Device& device, char* data, size_t bytes, std::shared_ptr<void> owner);
  /// Zeros that take no memory until they are written, as NumPy's do.
  static Storage untouchedZeros(size_t bytes);
  /// Throws `std::bad_alloc` if the system would refuse a block of this size.
  static void checkAvailable(size_t bytes, Device* place);
  /// Gives the system back the freed blocks that were kept for reuse.
  static void releaseIdle();

  explicit operator bool() const { return data_ != nullptr || mirror_; }
  /// The host's copy as it is, if there is one.
  char* data() const { return data_; }
  /// A number that orders its bytes among those of other blocks, until `settle`.
  char* address() const {
    return mirror_ && (data_ == nullptr || mirror_->isExposed()) ? mirror_->data : data_;
  }
  bool intersects(const Storage& other) const {
    return *this && other && address() < other.address() + other.bytes_ &&
           other.address() < address() + bytes_;
  }
  /// The copy in one place, which it allocates and brings up to date as needed.
  char* at(Device* place, Access access) {
    return place == nullptr && !mirror_ && data_ != nullptr ? data_ : moveTo(place, access);
  }
  /// For the host. These reach into a device's copy, until so many have that moving it is cheaper.
  void readElement(int64_t offset, size_t bytes, char* to);
  void writeElement(int64_t offset, size_t bytes, const char* from);
  /// Until `conceal`, another library may use the device's copy at any time.
  char* expose(Device& device);
  void conceal() { --mirror_->exposures; }
  bool isExposed() const { return mirror_ && mirror_->isExposed(); }
  bool isAheadOnDevice() const { return mirror_ && mirror_->isAhead; }
  /// After work: brings the copy that others see up to date, and frees one that is of no use.
  void settle(Device* home, bool isSeenOnHost);
  size_t bytes() const { return bytes_; }
  /// For scratch memory: replaces it, and its contents, if it is too small.
  char* atLeast(size_t bytes) {
    if (bytes > bytes_) *this = Storage(bytes);
    return data_;
  }
  bool isShared() const { return owner_ && owner_->isShared(); }

 private:
  struct Mirror {
    Device* device;
    char* data;
    size_t bytes;
    std::shared_ptr<void> owner;
    bool isAhead = false;  ///< Of the host's copy.
    bool isStale = false;
    int32_t exposures = 0;
    size_t touches = 0;  ///< By the host, of single elements, since the device last used it.

    ~Mirror();
    bool isExposed() const { return owner || exposures > 0; }
  };

  void swapHostMemory(Storage& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(block_, other.block_);
    std::swap(owner_, other.owner_);
  }
  void swap(Storage& other) noexcept {
    swapHostMemory(other);
    std::swap(bytes_, other.bytes_);
    std::swap(mirror_, other.mirror_);
  }
  void release() noexcept;
  static void countLive(int64_t bytes);
  char* reserveOn(Device* place);
  char* moveTo(Device* place, Access access);

  char* data_ = nullptr;
  size_t bytes_ = 0;
  void* block_ = nullptr;
  std::unique_ptr<ForeignOwner> owner_;
  std::unique_ptr<Mirror> mirror_;
};

}  // namespace nf
