#pragma once

#include <cstdint>

namespace nf {

using Task = void (*)(void* context, int64_t index, int thread);

/// Runs `task` for each index below `count`, on the caller (thread 0) and up to
/// `settings.threads - 1` workers. A caller that finds them busy works alone. Works in a forked
/// child.
void parallelFor(int64_t count, Task task, void* context) noexcept;

/// For good, unless they are at work. A library must do this before it is unloaded.
void stopThreads() noexcept;

/// Whether to share a job that is `multiple` times the least that repays it between close cores.
/// Cores that share no cache take several times longer to hand over work and data, and a virtual
/// machine's may be either kind from one second to the next.
bool repaysSharing(double multiple) noexcept;

template <class Body>
void parallelFor(int64_t count, Body body) noexcept {
  parallelFor(
      count,
      [](void* context, int64_t index, int thread) {
        (*static_cast<Body*>(context))(index, thread);
      },
      &body);
}

}  // namespace nf
