#include "runtime/host_run.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <ranges>
#include <utility>

#include "runtime/launch.h"
#include "runtime/routine.h"
#include "support/extent.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf {
namespace {

constexpr double kWorkBetweenPolls = 1e7;
constexpr double kSubmissionsBetweenPolls = 16;
/// A loop over tiny arrays would spend much of its time in malloc.
constexpr int64_t kMostSpareBytes = 256;
constexpr size_t kMostSpares = 16;
/// Blocks that the program has freed, and a chain keeps. Few of them may be large.
constexpr size_t kMaxRetired = 32;
constexpr size_t kMaxRetiredLarge = 8;
constexpr size_t kLargeBytes = size_t{256} << 10;

/// A loop is timed for ever longer ranges, until what is left seems worth sharing.
constexpr int64_t kGrowth = 6;
constexpr std::chrono::duration<double> kLeastTimed = std::chrono::nanoseconds(400);
constexpr std::chrono::duration<double> kLeastShared = std::chrono::microseconds(15);
/// One that has proved short runs this often before it is timed again.
constexpr int kUntimedRuns = 64;
/// Kernels as large as this use the threads well, and need memory for only one iteration at a time.
constexpr double kLaunchWithOwnThreads = 20 * kParallelWork;

}  // namespace

template <class Body>
int64_t HostRun::attempt(abi::Host* host, Body body) noexcept {
  auto& run = *static_cast<HostRun*>(host);
  try {
    body(run);
    return 1;
  } catch (...) {
    run.error_ = std::current_exception();
    return 0;
  }
}

HostRun::HostRun(int32_t wordCount, Device* device)
    : abi::Host{}, device_(device), words_(wordCount) {
  words = words_.data();
  nothing.references = std::numeric_limits<int64_t>::max() / 2;
  allocate = [](abi::Host* host, int64_t bytes) {
    auto& spare = static_cast<HostRun*>(host)->spare_;
    if (const auto found = std::ranges::find(spare, bytes, &abi::Handle::bytes);
        found != spare.end()) {
      abi::Handle* same = std::exchange(*found, spare.back());
      spare.pop_back();
      same->references = 1;
      return same;
    }
    abi::Handle* handle = nullptr;
    attempt(host, [&](HostRun& run) {
      if (!run.free_.empty()) run.spare_.reserve(kMostSpares);
      Storage storage = run.storageFor(bytes);
      Held& held = run.hold(storage.data(), bytes);
      held.storage = std::move(storage);
      handle = &held;
    });
    return handle;
  };
  free = [](abi::Host* host, abi::Handle* handle) {
    auto* held = static_cast<Held*>(handle);
    auto& run = *static_cast<HostRun*>(host);
    const bool isPlain =
        run.device_ == nullptr && held->storage && held->layers.empty() && !held->attachment;
    if (isPlain && held->bytes <= kMostSpareBytes && run.hasPutOff == 0 &&
        run.spare_.size() < run.spare_.capacity()) {
      return run.spare_.push_back(held);
    }
    held->schedule.reset();
    for (const auto& items : std::exchange(held->layers, {})) {
      for (abi::Handle* item : items) run.release(item);
    }
    const size_t room = held->storage.bytes() < kLargeBytes ? kMaxRetired : kMaxRetiredLarge;
    if (run.hasPutOff != 0 && held->storage && run.retired_.size() < room) {
      run.retired_.push_back(std::move(held->storage));
    } else {
      run.finishLaunches();
    }
    held->storage = {};
    held->attachment.reset();
    run.free_.push_back(held);  // `hold` has made room.
  };
  launch = [](abi::Host* host, abi::Entry entry, abi::Entry second, const int64_t* shape,
              const int64_t* constants, const abi::Binding* buffers) {
    return attempt(host, [&](HostRun& run) {
      const profile::Span span("kernel", "fused kernel");
      const Grid grid = Grid::of(shape);
      run.largestLaunch_ = std::max(run.largestLaunch_, grid.work());
      run.chain_.reserve(grid);
      run.retired_.reserve(kMaxRetired);
      run.chain_.add(grid, {{entry, second},
                            std::span(constants, shape[7]),
                            std::span(buffers, shape[8]),
                            std::span(constants + shape[7], shape[9])});
      run.hasPutOff = 1;
      if (run.chain_.isEmpty() || profile::isOn()) run.finishLaunches();
      run.afterWork(grid.work());
    });
  };
  finish = [](abi::Host* host) { static_cast<HostRun*>(host)->finishLaunches(); };
  routine = [](abi::Host* host, const int64_t* constants, const abi::Binding* buffers) {
    return attempt(host, [&](HostRun& run) {
      run.finishLaunches();
      const RoutineCall call(constants);
      const profile::Span span("kernel", call.name());
      call.launch(buffers, run.chain_.scratch(call.scratchBytes()));
      run.afterWork(call.work());
    });
  };
  share = [](abi::Host* host, abi::LoopBody body, const void* captured, int64_t count) {
    const int64_t isDone =
        attempt(host, [&](HostRun& run) { run.runLoop({body, captured, count}); });
    return static_cast<HostRun*>(host)->hasFailed() ? 0 : isDone;
  };
  call = [](abi::Host* host, int64_t site, abi::Word* values) {
    return attempt(host, [&](HostRun& run) {
      run.finishLaunches();
      run.callSite(site, values);
    });
  };
  poll = [](abi::Host* host) { return attempt(host, [](HostRun& run) { run.checkInterrupts(); }); };
  keep = [](abi::Host* host, abi::LoopBody body, const void* captured, int64_t bytes) {
    return attempt(host, [&](HostRun& run) {
      run.captured_.resize((bytes / sizeof(abi::Word)) + 1);
      std::memcpy(run.captured_.data(), captured, bytes);
      run.later_ = body;
    });
  };
  offerLists();
}

DeviceRunner::Operand HostRun::operandFor(abi::Handle* handle) {
  if (handle == &nothing) return {&noMemory_};
  const Held& held = *static_cast<Held*>(handle);
  return {held.memory, held.data - held.origin};
}

void HostRun::offerDevice() {
  allocate = [](abi::Host* host, int64_t bytes) {
    abi::Handle* handle = nullptr;
    attempt(host, [&](HostRun& run) {
      if (bytes >= Extent::kLimit) throw std::bad_alloc();
      Held& held = run.hold(nullptr, bytes);
      held.storage = Storage::unplaced(bytes);
      held.memory = &held.storage;
      held.data = held.origin = reinterpret_cast<char*>(&held);  // It only has to be unlike others.
      handle = &held;
    });
    return handle;
  };
  submit = [](abi::Host* host, const char* text, const int64_t* constants, int64_t constantCount,
              abi::Handle* const* buffers, int64_t bufferCount) {
    const int64_t isDone = attempt(host, [&](HostRun& run) {
      Kernel* kernel = text != nullptr ? &run.kernelFor(text) : nullptr;
      const profile::Span span("kernel", kernel != nullptr ? "fused kernel" : "library call");
      run.operands_.clear();
      for (abi::Handle* buffer : std::span(buffers, bufferCount))
        run.operands_.push_back(run.operandFor(buffer));
      const DeviceRunner::Step step{kernel, std::span(constants, constantCount), run.operands_};
      if (kernel != nullptr && kernel->kind != KernelKind::Array) {
        run.status =
            run.deviceRunner_.runThreads(*run.device_, step, [&] { run.checkInterrupts(); });
      } else {
        run.deviceRunner_.run(*run.device_, step);
      }
      if (profile::isOn()) run.device_->driver().synchronize();
      run.afterWork(kWorkBetweenPolls / kSubmissionsBetweenPolls);
    });
    return static_cast<HostRun*>(host)->hasFailed() ? 0 : isDone;
  };
  transfer = [](abi::Host* host, abi::Handle* handle, int64_t offset, int64_t bytes, char* value,
                int64_t writes) {
    return attempt(host, [&](HostRun& run) {
      const auto [memory, start] = run.operandFor(handle);
      writes != 0 ? memory->writeElement(start + offset, bytes, value)
                  : memory->readElement(start + offset, bytes, value);
    });
  };
  expose = [](abi::Host* host, abi::Handle* handle) {
    char* data = nullptr;
    attempt(host, [&](HostRun& run) {
      const auto [memory, start] = run.operandFor(handle);
      data = memory->at(nullptr, Access::Write) + start;
    });
    return data;
  };
}

void HostRun::offerLists() {
  put = [](abi::Host* host, abi::Handle* list, int64_t layer, int64_t index, abi::Handle* value) {
    return attempt(host, [&](HostRun& run) {
      std::vector<abi::Handle*>& items = static_cast<Held*>(list)->itemsIn(layer);
      if (index >= std::ssize(items)) items.resize(index + 1);
      ++value->references;
      list->bytes += value->bytes + int64_t{sizeof(Held)};
      run.release(std::exchange(items[index], value));
    });
  };
  item = [](abi::Host*, abi::Handle* list, int64_t layer, int64_t index) {
    abi::Handle* found = static_cast<Held*>(list)->layers[layer][index];
    ++found->references;
    return found;
  };
  schedule = [](abi::Host* host, abi::Handle* list, const void* request, void* answer) {
    return attempt(host, [&](HostRun& run) {
      run.finishLaunches();  // The schedule counts on their time and on the memory that they free.
      Held& held = *static_cast<Held*>(list);
      if (!held.schedule) {
        held.schedule = std::make_unique<Schedule>(
            run.device_, held.itemsIn(0), [&run](abi::Handle* record) { run.release(record); });
      }
      *static_cast<Schedule::Answer*>(answer) =
          held.schedule->answer(*static_cast<const Schedule::Request*>(request));
      held.bytes = held.schedule->heldBytes();
    });
  };
}

void HostRun::release(abi::Handle* handle) {
  if (handle != nullptr && --handle->references == 0) free(this, handle);
}

/// How long an iteration takes may depend on anything, so the first ones are timed. The results do
/// not depend on what comes of that.
void HostRun::runLoop(const SharedLoop& loop) {
  using Clock = std::chrono::steady_clock;
  ShortLoop& known = shortLoops_[reinterpret_cast<uintptr_t>(loop.body) / 16 % shortLoops_.size()];
  const bool isShort = known.body == loop.body && loop.count <= 2 * known.count && --known.runs > 0;
  abi::Range range{0, loop.count};
  if (isShort || settings.threads == 1 || profile::isOn()) {
    loop.body(this, loop.captured, &range);
    return finishLaunches();
  }
  range.length = 1;
  largestLaunch_ = 0;
  const Clock::time_point entered = Clock::now();
  for (Clock::time_point start = entered; range.first < loop.count;) {
    loop.body(this, loop.captured, &range);
    finishLaunches();
    if (hasFailed()) return;
    range.first += range.length;
    const int64_t left = loop.count - range.first;
    const Clock::time_point now = Clock::now();
    const std::chrono::duration<double> taken = now - std::exchange(start, now);
    if (now - lastPoll_ > kTimeBetweenPolls) {
      lastPoll_ = now;
      checkInterrupts();
    }
    if (largestLaunch_ < kLaunchWithOwnThreads && left > 1 && taken >= kLeastTimed &&
        taken * left >= kLeastShared * range.length) {
      status = loop.runOnThreads(range.first, [&] { checkInterrupts(); });
      return;
    }
    range.length = std::min(left, kGrowth * range.length);
    if (left == 0 && now - entered < kLeastShared / 2)
      known = {loop.body, loop.count, kUntimedRuns};
  }
}

void HostRun::finishLaunches() noexcept {
  chain_.finish();
  retired_.clear();
  hasPutOff = 0;
}

/// A loop that makes a new array in each step gets the same few blocks, as it would from the pool.
Storage HostRun::storageFor(size_t bytes) {
  const auto found = std::ranges::find(retired_ | std::views::reverse, bytes, &Storage::bytes);
  if (found.base() == retired_.begin()) return Storage(bytes);
  Storage storage = std::move(*found);
  retired_.erase(std::prev(found.base()));
  return storage;
}

void HostRun::afterWork(double work) {
  ++stats.kernelsLaunched;
  workSincePoll_ += work;
  if (workSincePoll_ < kWorkBetweenPolls) return;
  workSincePoll_ = 0;
  checkInterrupts();
}

HostRun::Held& HostRun::hold(char* data, int64_t bytes) {
  if (free_.empty()) {
    if (free_.capacity() <= handles_.size()) free_.reserve(2 * handles_.size() + 8);
    free_.push_back(&handles_.emplace_back());
  }
  Held& held = *free_.back();
  free_.pop_back();
  held.data = data;
  held.references = 1;
  held.bytes = bytes;
  held.memory = nullptr;
  return held;
}

void HostRun::run(abi::Program program) {
  program(this);
  finishLaunches();
  if (device_ != nullptr) device_->flush();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void HostRun::resume() {
  status = {};
  run([](abi::Host* host) {
    auto& self = *static_cast<HostRun*>(host);
    self.later_(host, self.captured_.data(), nullptr);
  });
}

}  // namespace nf
