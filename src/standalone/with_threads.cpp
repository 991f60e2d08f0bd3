#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "standalone/parts.h"

namespace nf::standalone {

int threadCount() {
  const char* given = std::getenv("NUMFUSE_NUM_THREADS");
  const long wanted = given != nullptr ? std::strtol(given, nullptr, 10) : 0;
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  return static_cast<int>(std::clamp<long>(wanted > 0 ? wanted : CPU_COUNT(&own), 1, 1024));
}

}  // namespace nf::standalone
