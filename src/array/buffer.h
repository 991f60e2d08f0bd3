// The memory that arrays view, and how elements are laid out in it.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "array/placement.h"
#include "runtime/storage.h"
#include "support/dtype.h"
#include "support/extent.h"

namespace nf {

/// A grid of elements in a buffer. Its dimensions go from the widest stride to the narrowest.
struct Layout {
  DType dtype = DType::Bool;
  Extent offset;  ///< In bytes, as the strides are.
  Shape extents;
  Shape strides;
  bool dense = true;     ///< The strides are those of a C array.
  bool distinct = true;  ///< No two indexes name the same memory.

  friend bool operator==(const Layout&, const Layout&) = default;
};

struct Facts;

class Buffer {
 public:
  Layout layout;  ///< The one it was made with.
  bool hasLayout = false;
  Storage storage;  ///< Empty until something needs the values in memory.
  /// Where its work is done. The host gets a copy of the values when it needs one.
  Device* device = Placement::current();

  static constexpr int32_t kReal = -1;
  /// Under `jit`, which of the staged program's values it is. It then never has storage.
  int32_t staged = kReal;

  /// Arrays that view it. With none, only the trace can still read it.
  int32_t handles = 0;
  /// Views of its memory that other libraries hold.
  int32_t leases = 0;
  int32_t pins = 0;  ///< By compiled functions that are running on a device.
  bool addressGivenOut = false;
  /// Its owner forbids writes, so no array may be made writable.
  bool readOnly = false;
  bool hasPendingUse = false;
  bool hasPendingWrite = false;
  /// A hint that it will die unread, so that the next flush may keep its recipe and not store it.
  bool transient = false;

  /// What is known about its values, until they next change.
  std::shared_ptr<Facts> facts;

  /// What one flush notes about the buffer.
  struct Marks {
    bool survives = false;      ///< Its memory must hold its values afterwards.
    bool needed = false;        ///< A statement that runs reads it.
    bool deferred = false;      ///< The statements that write it stay in the trace.
    bool writtenLater = false;  ///< For a backward walk.
    int32_t number = -1;
  } marks;

  /// Whether the host may as well work on it, with the values that it has.
  bool isAtHand() const {
    if (device == nullptr) return true;
    if (Placement::keptBytes == 0 || !device->dividesKernels() || pins > 0) return false;
    const Extent bytes = storage ? Extent(static_cast<int64_t>(storage.bytes()))
                                 : product(layout.extents) * bytesOf(layout.dtype);
    return bytes.constant() < Placement::keptBytes && !storage.isAheadOnDevice();
  }
  bool isSeenOnHost() const { return leases > 0 || addressGivenOut || storage.isShared(); }
  bool isShared() const { return isSeenOnHost() || pins > 0 || storage.isExposed(); }
  void settle() { storage.settle(device, isSeenOnHost()); }

 private:
  friend class BufferRef;
  int32_t references_ = 0;
};

/// Counts without atomics: everything in this folder runs under the interpreter's lock.
class BufferRef {
 public:
  BufferRef() = default;
  static BufferRef make() { return BufferRef(new Buffer); }
  static BufferRef to(Buffer& buffer) { return BufferRef(&buffer); }
  BufferRef(const BufferRef& other) : BufferRef(other.buffer_) {}
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete): it cannot follow the count
    if (buffer_ != nullptr && --buffer_->references_ == 0) delete buffer_;
  }

  explicit operator bool() const { return buffer_ != nullptr; }
  Buffer& operator*() const { return *buffer_; }
  Buffer* operator->() const { return buffer_; }
  friend bool operator==(const BufferRef&, const BufferRef&) = default;

 private:
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {
    if (buffer_ != nullptr) ++buffer_->references_;
  }
  Buffer* buffer_ = nullptr;
};

}  // namespace nf
