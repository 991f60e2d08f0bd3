#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "support/settings.h"

namespace nf {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to span the Python between two kernels of a time step, and short enough to leave
/// the cores to BLAS soon after the last one.
constexpr auto kSpinTime = std::chrono::microseconds(200);

/// How long a spinning worker takes to answer, on a close core and at the most.
constexpr auto kCloseAnswer = std::chrono::duration<double, std::nano>(140);
constexpr auto kLatestAnswer = 8 * kCloseAnswer;
constexpr double kMostDistance = 2.4;
constexpr int kJobsBetweenTimings = 32;
/// Nothing is timed while jobs are declined, so after this many they are tried again.
constexpr int kMostDeclined = 4096;

/// The workers' recent answers, over `kCloseAnswer`.
std::atomic<double> distance = 1;
std::atomic<int> declined = 0;

template <class Condition>
bool spinUntil(Condition done) {
  const auto deadline = Clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  } while (Clock::now() < deadline);
  return false;
}

/// Each thread starts on the same share of every job, so that data stays in its cache, and then
/// helps with the other shares. A job never waits for a worker that has not woken up yet.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : shares_(threads) {}

  void startWorkers() {
    for (int thread = 1; thread < threads(); ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  }

  void stopWorkers() {
    isStopping_ = true;
    epoch_ += 2;
    epoch_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  void run(int64_t count, Task task, void* context) {
    const bool isTimed = ++jobs_ % kJobsBetweenTimings == 0;
    const Clock::time_point start = isTimed ? Clock::now() : Clock::time_point();
    task_ = task;
    context_ = context;
    for (int thread = 0; thread < threads(); ++thread) {
      shares_[thread].next.store(count * thread / threads(), std::memory_order_relaxed);
      shares_[thread].end = count * (thread + 1) / threads();
    }
    ++epoch_;
    epoch_.notify_all();
    if (isTimed) timeAnswer(start);
    work(0);
    ++epoch_;
    while (!spinUntil([&] { return helpers_ == 0; })) std::this_thread::yield();
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  int threads() const { return static_cast<int>(shares_.size()); }

  /// An answer that is later than any distance explains came from a worker that slept.
  void timeAnswer(Clock::time_point start) {
    auto now = Clock::now();
    while (helpers_ == 0 && now - start < kLatestAnswer) now = Clock::now();
    if (now - start < kLatestAnswer) distance = (distance + ((now - start) / kCloseAnswer)) / 2;
  }

  void work(int thread) {
    for (int i = 0; i < threads(); ++i) {
      Share& share = shares_[(thread + i) % threads()];
      for (int64_t index = share.next++; index < share.end; index = share.next++) {
        task_(context_, index, thread);
      }
    }
  }

  void serve(int thread) {
    for (uint32_t seen = 0; !isStopping_;) {
      if (!spinUntil([&] { return epoch_ != seen; })) epoch_.wait(seen);
      seen = epoch_;
      if (seen % 2 == 0) continue;
      ++helpers_;
      if (epoch_ == seen) work(thread);
      --helpers_;
    }
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::atomic<bool> isStopping_ = false;
  int64_t jobs_ = 0;
  Task task_ = nullptr;
  void* context_ = nullptr;
  /// Odd while a job is open to helpers.
  alignas(64) std::atomic<uint32_t> epoch_ = 0;
  alignas(64) std::atomic<int> helpers_ = 0;
};

/// A forked child has no workers and starts anew.
ThreadPool* pool = nullptr;
std::atomic_flag inUse;
const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { pool = nullptr; });

}  // namespace

void stopThreads() noexcept {
  if (inUse.test_and_set() || pool == nullptr) return;
  pool->stopWorkers();
  delete std::exchange(pool, nullptr);
}

bool repaysSharing(double multiple) noexcept {
  // Both the hand-off and each cache line that moves take longer.
  const double farther = std::min(distance.load(std::memory_order_relaxed), kMostDistance);
  if (multiple >= farther * farther) return true;
  if (++declined % kMostDeclined == 0) distance = 1;
  return false;
}

void parallelFor(int64_t count, Task task, void* context) noexcept {
  const bool isFree = !inUse.test_and_set();
  try {
    if (isFree && pool == nullptr) {
      pool = new ThreadPool(settings.threads);
      pool->startWorkers();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The threads that did start take the shares of those that did not.
  }
  if (isFree && pool != nullptr) {
    pool->run(count, task, context);
  } else {
    for (int64_t index = 0; index < count; ++index) task(context, index, 0);
  }
  if (isFree) inUse.clear();
}

}  // namespace nf
