#include "runtime/shared_loop.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <new>
#include <thread>

#include "runtime/launch.h"
#include "runtime/thread_pool.h"
#include "support/settings.h"

namespace nf {
namespace {

using Clock = std::chrono::steady_clock;

/// Each range is this share of a thread's part of what is left, so the last ones are short.
constexpr int64_t kRangesPerThread = 4;
constexpr int64_t kMostRangesPerThread = 64;

/// What the threads have in common.
struct Team {
  const SharedLoop& loop;
  const std::function<void()>& checkInterrupts;
  alignas(64) std::atomic<int64_t> next;
  std::atomic<int> busy = 0;
  /// Ranges that start here or later need not run.
  alignas(64) std::atomic<int64_t> end;
  std::mutex failing;
  abi::Status status{};
  std::exception_ptr error;

  void fail(int64_t first, const abi::Status& why, const std::exception_ptr& thrown) {
    const std::scoped_lock lock(failing);
    if (first >= end) return;
    end = first;
    status = why;
    error = thrown;
  }
};

/// One thread's host. It keeps its own memory, so that it never waits for the pool.
class Worker : abi::Host {
 public:
  Worker(Team& team, bool isCaller) : abi::Host{}, team_(team), isCaller_(isCaller) {
    nothing.references = std::numeric_limits<int64_t>::max() / 2;
    allocate = [](abi::Host* host, int64_t bytes) -> abi::Handle* {
      return static_cast<Worker*>(host)->take(bytes);
    };
    free = [](abi::Host*, abi::Handle*) {};  // Without references, it is ready to be taken again.
    launch = [](abi::Host* host, abi::Entry entry, abi::Entry second, const int64_t* shape,
                const int64_t* constants, const abi::Binding* buffers) -> int64_t {
      auto& worker = *static_cast<Worker*>(host);
      const Grid grid = Grid::of(shape);
      Block* scratch = worker.take(grid.scratchBytes());
      if (scratch == nullptr) return 0;
      grid.launch({entry, second}, constants, buffers, scratch->data);
      scratch->references = 0;
      ++worker.launches_;
      return grid.isLarge() ? host->poll(host) : 1;
    };
    finish = [](abi::Host*) {};
    poll = [](abi::Host* host) -> int64_t { return static_cast<Worker*>(host)->goesOn() ? 1 : 0; };
  }

  void work() {
    ++team_.busy;
    while (takeRange() && goesOn()) {
      team_.loop.body(this, team_.loop.captured, &range_);
      if (status.error != 0) team_.fail(range_.first, status, nullptr);
    }
    stats.kernelsLaunched += launches_;
    --team_.busy;
    while (isCaller_ && team_.busy > 0) {
      goesOn();
      std::this_thread::yield();
    }
  }

 private:
  struct Block : abi::Handle {
    struct alignas(64) Line {};
    std::unique_ptr<Line[]> lines;  // NOLINT(modernize-avoid-c-arrays)
    int64_t bytes = 0;
  };

  Block* take(int64_t bytes) noexcept {
    try {
      auto block = std::ranges::find(blocks_, 0, &Block::references);
      if (block == blocks_.end()) block = blocks_.emplace(block);
      if (block->bytes < bytes || !block->lines) {
        block->lines = std::make_unique_for_overwrite<Block::Line[]>((bytes / 64) + 1);  // NOLINT
        block->data = reinterpret_cast<char*>(block->lines.get());
        block->bytes = bytes;
      }
      block->references = 1;
      return &*block;
    } catch (const std::bad_alloc&) {
      team_.fail(range_.first, {}, std::current_exception());
      return nullptr;
    }
  }

  bool takeRange() {
    const int64_t count = team_.loop.count;
    const int64_t length =
        std::max({(count - range_.first) / (settings.threads * kRangesPerThread),
                  count / (settings.threads * kMostRangesPerThread), int64_t{1}});
    range_.first = team_.next.fetch_add(length);
    range_.length = std::min(length, count - range_.first);
    return range_.length > 0;
  }

  bool goesOn() noexcept {
    if (isCaller_ && Clock::now() - lastPoll_ > kTimeBetweenPolls && team_.end >= 0) {
      try {
        team_.checkInterrupts();
      } catch (...) {
        team_.fail(-1, {}, std::current_exception());
      }
      lastPoll_ = Clock::now();
    }
    return range_.first < team_.end;
  }

  Team& team_;
  bool isCaller_;
  abi::Range range_{};
  std::list<Block> blocks_;
  int64_t launches_ = 0;
  Clock::time_point lastPoll_ = Clock::now();
};

}  // namespace

abi::Status SharedLoop::runOnThreads(int64_t first,
                                     const std::function<void()>& checkInterrupts) const {
  Team team{.loop = *this, .checkInterrupts = checkInterrupts, .next = first, .end = count};
  parallelFor(settings.threads, [&](int64_t, int thread) { Worker(team, thread == 0).work(); });
  if (team.error) std::rethrow_exception(team.error);
  return team.status;
}

}  // namespace nf
