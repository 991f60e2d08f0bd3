#pragma once

#include <cstdint>

namespace nf {

using Task = void (*)(void* context, int64_t index, int thread);

/// Runs `task` for each index below `count`, on the caller (thread 0) and up to
/// `settings.threads - 1` workers. A caller that finds them busy works alone. Works in a forked
/// child.
void parallelFor(int64_t count, Task task, void* context) noexcept;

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
