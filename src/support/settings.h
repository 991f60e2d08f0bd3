// The process's settings and its running totals.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace nf {

/// Set once, at import, from the `NUMFUSE_*` variables.
struct Settings {
  int threads = 1;
  bool eager = false;
  std::string cacheDirectory;   ///< Empty for no disk cache.
  std::string dumpDirectory;    ///< Empty for no dumps.
  std::string passes;           ///< Replaces the array pipeline unless empty.
  std::optional<int> optLevel;  ///< Replaces the two tiers with this one level.
  bool tiles = true;            ///< Across kernels.
  bool verify = false;          ///< Runs the IR verifiers after each pass.
  bool isDistributed = false;
  int rankOnHost = 0;
  /// The path of "libdevice" or of one of CUDA's libraries. Empty if it is not installed.
  std::string (*findCudaFile)(const char* name) = nullptr;
};

struct Stats {
  std::atomic<int64_t> kernelsLaunched;
  std::atomic<int64_t> graphsLaunched;
  std::atomic<int64_t> kernelsCompiled;
  std::atomic<int64_t> compileNanoseconds;
  std::atomic<int64_t> cacheHits;
  std::atomic<int64_t> numpyFallbacks;
  std::atomic<int64_t> peakBytes;
  // Of all the ranks together.
  std::atomic<int64_t> messagesSent;
  std::atomic<int64_t> bytesSent;
  std::atomic<int64_t> gathers;
};

inline Settings settings;
inline Stats stats;

}  // namespace nf
