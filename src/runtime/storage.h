// The memory behind arrays.
#pragma once

#include <cstddef>
#include <memory>

namespace nf {

/// Keeps memory alive that another library allocated.
class ForeignOwner {
 public:
  virtual ~ForeignOwner() = default;
  /// Whether anything but this owner can still reach the memory.
  virtual bool isShared() = 0;
};

/// A block of memory. Callers serialise all construction and destruction.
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

  /// Zeros that take no memory until they are written, as NumPy's do.
  static Storage untouchedZeros(size_t bytes);
  /// Throws `std::bad_alloc` if the system would refuse a block of this size.
  static void checkAvailable(size_t bytes);
  /// Gives the system back the freed blocks that were kept for reuse.
  static void releaseIdle();

  explicit operator bool() const { return data_ != nullptr; }
  char* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  /// For scratch memory: replaces it, and its contents, if it is too small.
  char* atLeast(size_t bytes) {
    if (bytes > bytes_) *this = Storage(bytes);
    return data_;
  }
  bool isShared() const { return owner_ && owner_->isShared(); }

 private:
  void swap(Storage& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(block_, other.block_);
    std::swap(owner_, other.owner_);
  }
  void release() noexcept;

  char* data_ = nullptr;
  size_t bytes_ = 0;
  void* block_ = nullptr;
  std::unique_ptr<ForeignOwner> owner_;
};

}  // namespace nf
