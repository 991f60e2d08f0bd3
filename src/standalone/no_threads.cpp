// Stands for the thread pool in a library that has none.

#include "runtime/thread_pool.h"
#include "standalone/parts.h"

namespace nf {

void parallelFor(int64_t count, Task task, void* context) noexcept {
  for (int64_t index = 0; index < count; ++index) task(context, index, 0);
}

bool repaysSharing(double) noexcept { return false; }
void stopThreads() noexcept {}
int standalone::threadCount() { return 1; }

}  // namespace nf
