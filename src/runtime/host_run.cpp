#include "runtime/host_run.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "runtime/launch.h"
#include "runtime/routine.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf {
namespace {

constexpr double kWorkBetweenPolls = 1e7;
constexpr size_t kMaxRetired = 8;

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

HostRun::HostRun(int32_t wordCount) : abi::Host{}, words_(wordCount) {
  words = words_.data();
  nothing.references = std::numeric_limits<int64_t>::max() / 2;
  allocate = [](abi::Host* host, int64_t bytes) {
    abi::Handle* handle = nullptr;
    attempt(host, [&](HostRun& run) {
      Storage storage = run.storageFor(bytes);
      Held& held = run.hold(storage.data());
      held.storage = std::move(storage);
      handle = &held;
    });
    return handle;
  };
  free = [](abi::Host* host, abi::Handle* handle) {
    auto* held = static_cast<Held*>(handle);
    auto& run = *static_cast<HostRun*>(host);
    if (run.hasPutOff != 0 && held->storage && run.retired_.size() < kMaxRetired) {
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
      const KernelShape kernel{static_cast<Nest>(shape[0]), static_cast<int32_t>(shape[1]),
                               static_cast<int32_t>(shape[2]), shape[3] != 0, shape[4] != 0};
      const profile::Span span("kernel", "fused kernel");
      const Grid grid(kernel, shape[5], shape[6]);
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
  call = [](abi::Host* host, int64_t site, abi::Word* values) {
    return attempt(host, [&](HostRun& run) {
      run.finishLaunches();
      run.callSite(site, values);
    });
  };
  poll = [](abi::Host* host) { return attempt(host, [](HostRun& run) { run.checkInterrupts(); }); };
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

HostRun::Held& HostRun::hold(char* data) {
  if (free_.empty()) {
    if (free_.capacity() <= handles_.size()) free_.reserve(2 * handles_.size() + 8);
    free_.push_back(&handles_.emplace_back());
  }
  Held& held = *free_.back();
  free_.pop_back();
  held.data = data;
  held.references = 1;
  return held;
}

void HostRun::run(abi::Program program) {
  program(this);
  finishLaunches();
  if (error_) std::rethrow_exception(error_);
}

}  // namespace nf
