#include "bindings/interpreter.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <future>
#include <list>

#include "array/trace.h"
#include "support/profile.h"

namespace nf::bindings {
namespace {

void withoutInterpreterLock(const std::function<void()>& work) {
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // At exit Python ends a daemon thread here, by unwinding. Nothing above may run without the
    // lock, so the thread waits for the process to end instead.
    for (;;) pause();
  }
  if (failure) std::rethrow_exception(failure);
}

void serveSignals() {
  if (PyErr_CheckSignals() < 0) throw nb::python_error();
}

/// All that may not have ended yet.
std::list<std::shared_future<void>>& errands() {
  static auto& all = *new std::list<std::shared_future<void>>;
  return all;
}

/// Python runs handlers only on the thread that it started with, or that forked.
bool servesSignals() { return syscall(SYS_gettid) == getpid(); }  // glibc 2.28 has no gettid.

bool runAside(std::function<void()> work) {
  if (!servesSignals()) return false;
  std::shared_future<void> errand;
  try {
    errand = std::async(std::launch::async, [work = std::move(work)] mutable {
      const nb::gil_scoped_acquire lock;
      std::exchange(work, nullptr)();  // What it holds must go under the lock too.
    });
  } catch (const std::system_error&) {
    return false;  // There is no room for a thread.
  }
  errands().push_back(errand);
  for (bool hasEnded = false;; serveSignals()) {
    withoutInterpreterLock(
        [&] { hasEnded = errand.wait_for(kSignalInterval) == std::future_status::ready; });
    if (hasEnded) break;
  }
  std::erase_if(errands(), [](const auto& one) {
    return one.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  errand.get();
  return true;
}

void waitUntilIdle() {
  while (!errands().empty()) {
    const std::shared_future<void> errand = errands().front();
    errands().pop_front();
    withoutInterpreterLock([&] { errand.wait(); });
  }
  trace().waitUntilIdle(false);
}

}  // namespace

void addInterpreterSharing(nb::module_& module) {
  trace().hooks.unlocked = withoutInterpreterLock;
  trace().hooks.serveSignals = serveSignals;
  trace().hooks.aside = runAside;
  module.def("wait_until_idle", waitUntilIdle);
  module.def("aside", [](const nb::callable& function) {
    const auto result = std::make_shared<nb::object>();
    const auto work = [result, function] { *result = function(); };
    if (profile::isOn() || !runAside(work)) work();
    return *result;
  });
}

}  // namespace nf::bindings
