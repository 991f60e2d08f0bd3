#include "runtime/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <vector>

#include "support/settings.h"

namespace nf {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
/// Smaller blocks come from malloc, which recycles them well. It returns larger ones to the
/// system, and faulting their pages in again costs more than most kernels do.
constexpr size_t kPooledBytes = size_t{64} << 10;
constexpr size_t kIdleAllowance = size_t{256} << 20;
constexpr size_t kMaxIdleBlocks = 64;

std::atomic<size_t> liveBytes = 0;

size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Leaves a page of room to stagger the data, and lets nearly equal sizes share blocks.
size_t pooledSize(size_t bytes) {
  return roundUp(bytes + kPage, bytes < 4 * kHugePage ? kPooledBytes : kHugePage);
}

void* mapPages(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return block == MAP_FAILED ? nullptr : block;
}

/// Freed blocks, kept for the next array of the same size.
class Pool {
 public:
  Pool() { idle_.reserve(kMaxIdleBlocks + 1); }

  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                              [&](const Block& block) { return block.bytes == bytes; });
    if (found != idle_.rend()) {
      void* address = found->address;
      idleBytes_ -= bytes;
      idle_.erase(std::next(found).base());
      return address;
    }
    trim(kIdleAllowance);
    void* address = mapPages(bytes);
    if (address == nullptr) {
      trim(0);
      address = mapPages(bytes);
    }
#ifdef MADV_HUGEPAGE
    if (address != nullptr && bytes >= 2 * kHugePage) madvise(address, bytes, MADV_HUGEPAGE);
#endif
    return address;
  }

  void give(void* address, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back({address, bytes});
    idleBytes_ += bytes;
    trim(kIdleAllowance + liveBytes);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    trim(0);
  }

 private:
  void trim(size_t limit) {
    while (idleBytes_ > limit || idle_.size() > kMaxIdleBlocks) {
      munmap(idle_.front().address, idle_.front().bytes);
      idleBytes_ -= idle_.front().bytes;
      idle_.erase(idle_.begin());
    }
  }

  struct Block {
    void* address;
    size_t bytes;
  };

  std::mutex mutex_;
  std::vector<Block> idle_;
  size_t idleBytes_ = 0;
};

Pool& pool() {
  static Pool& instance = *new Pool;  // Arrays may outlive static destructors.
  return instance;
}

}  // namespace

void Storage::countLive(int64_t bytes) {
  const auto live = static_cast<int64_t>(liveBytes += bytes);
  if (live > stats.peakBytes.load(std::memory_order_relaxed)) {
    stats.peakBytes.store(live, std::memory_order_relaxed);
  }
}

Storage::Storage(size_t bytes) : bytes_(bytes) {
  const bool pooled = bytes >= kPooledBytes;
  block_ = pooled ? pool().take(pooledSize(bytes)) : std::malloc(bytes + kCacheLine);
  if (block_ == nullptr) throw std::bad_alloc();
  // Arrays that all start on a page boundary would compete for the same cache sets.
  static std::atomic<size_t> blocks = 0;
  const size_t stagger = pooled ? ++blocks * 11 * kCacheLine % kPage : 0;
  const auto address = reinterpret_cast<uintptr_t>(block_);
  data_ = static_cast<char*>(block_) + (pooled ? stagger : roundUp(address, kCacheLine) - address);
  countLive(static_cast<int64_t>(bytes));
}

Storage::Storage(char* data, size_t bytes, std::unique_ptr<ForeignOwner> owner)
    : data_(data), bytes_(bytes), owner_(std::move(owner)) {
  countLive(static_cast<int64_t>(bytes));
}

Storage Storage::untouchedZeros(size_t bytes) {
  Storage storage(bytes);
  // Anonymous pages that are given back read as zeros.
  if (bytes < kPooledBytes || madvise(storage.block_, pooledSize(bytes), MADV_DONTNEED) != 0) {
    std::memset(storage.data_, 0, bytes);
  }
  return storage;
}

void Storage::checkAvailable(size_t bytes, Device* place) {
  if (bytes < kIdleAllowance) return;
  if (place != nullptr) return place->free(place->allocate(bytes), bytes);
  void* block = pool().take(pooledSize(bytes));
  if (block == nullptr) throw std::bad_alloc();
  pool().give(block, pooledSize(bytes));
}

void Storage::releaseIdle() { pool().clear(); }

void Storage::release() noexcept {
  liveBytes -= bytes_;
  if (owner_) return;
  if (bytes_ >= kPooledBytes) {
    pool().give(block_, pooledSize(bytes_));
  } else {
    std::free(block_);
  }
}

}  // namespace nf
