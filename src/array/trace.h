// The statements that have been recorded and have not run yet.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "array/batch.h"
#include "array/cut_policy.h"
#include "array/statement.h"
#include "runtime/plan.h"

namespace nf {

inline constexpr std::chrono::milliseconds kSignalInterval(10);

/// What the trace needs from the layers above it.
struct TraceHooks {
  /// The plan's buffer arguments are the stored buffers, and its results are those that survive
  /// and are not pinned. It stays valid until the next call. Unless it `mayCompile`, a plan that
  /// would have to be made is null.
  const Plan* (*plan)(Batch& batch, bool mayCompile);
  /// Calls `work` while other threads may use the interpreter.
  void (*unlocked)(const std::function<void()>& work);
  /// Runs the handlers of the signals that have come, and throws what they raise.
  void (*serveSignals)();
  /// Has another of the interpreter's threads call `work`, and serves signals until that is done.
  /// If a handler raises, the work goes on alone. Gives false, at once, where that is of no use.
  bool (*aside)(std::function<void()> work);
};

class Trace {
 public:
  TraceHooks hooks{};

  /// Runs `body`, which may record, as one operation of the user's. If it involves memory that
  /// other code can see, its work is done on return. If that fails, it leaves nothing behind.
  template <class Body>
  auto operation(Body body) {
    beginOperation();
    auto result = body();
    if (urgent_) finishUrgently();
    return result;
  }

  void record(const Action& action, const Array& destination, std::span<const Input> inputs);

  /// Runs all recorded work whose results are reachable.
  void sync();
  /// The first element of `array`, in memory that is up to date.
  char* dataForReading(const Array& array);
  /// The same, and no recorded work will read or write that memory later.
  char* dataForWriting(const Array& array);
  /// These two leave the memory where it is, which may be a device.
  Storage& storageForReading(const Array& array);
  Storage& storageForWriting(const Array& array);

  /// Returns once no other thread is compiling or running a plan.
  void waitUntilIdle(bool servesSignals = true) {
    while (running_) waitForRunner(servesSignals);
  }
  /// Calls `work` while other threads may use the interpreter, but wait to use arrays. The trace
  /// must be idle.
  void runAlone(const std::function<void()>& work);
  void noteUnreachable(Buffer& buffer) noexcept;

 private:
  /// Which reachable arrays a flush may leave as recipes.
  enum class Defer : uint8_t { Nothing, Transient, AllButWanted };

  void beginOperation();
  Device* deviceFor(const Buffer& target, std::span<const Input> inputs) const;
  void finishUrgently();
  void waitForRunner(bool servesSignals);
  void protectFromSharing(Operand& operand, const Buffer& destination);
  void flush(Buffer* wanted, bool forWriting, Defer defer = Defer::Transient);
  /// These give false, and do nothing, if the work is long and they may not be.
  bool flushHere(const Buffer* wanted, bool forWriting, Defer defer, bool mayBeLong);
  bool run(bool mayBeLong);
  bool select(Defer defer, const Buffer* wanted, bool forWriting);
  void bringOperandsToHost();
  template <class Predicate>
  void keepOnly(Predicate keep) noexcept;
  void notePending(const Statement& statement);

  std::vector<Statement> statements_;
  Device* device_ = nullptr;  ///< Of them all.
  /// Reachable buffers with pending writes. With none, nothing in the trace matters.
  int64_t awaited_ = 0;
  size_t operationStart_ = 0;
  bool urgent_ = false;
  CutPolicy cuts_;

  /// While a plan runs without the interpreter's lock, its thread holds `runner_`.
  bool running_ = false;
  std::timed_mutex runner_;

  // These only save allocations from one flush to the next.
  std::vector<const Statement*> selected_;
  std::vector<bool> deferred_;
  std::vector<int32_t> lines_;
  std::vector<Storage*> arguments_;
  std::vector<Storage*> results_;
  Batch batch_;
  PlanRunner plans_;
};

/// Never destroyed: arrays may outlive static destructors.
inline Trace& trace() {
  static Trace& instance = *new Trace;
  return instance;
}

}  // namespace nf
