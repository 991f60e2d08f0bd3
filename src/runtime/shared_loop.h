// The independent iterations of a host program's loop, on all the threads.
#pragma once

#include <chrono>
#include <functional>
#include <span>

#include "runtime/host_abi.h"

namespace nf {

inline constexpr auto kTimeBetweenPolls = std::chrono::milliseconds(2);

struct SharedLoop {
  abi::LoopBody body;
  const void* captured;
  int64_t count;

  /// Runs the iterations from `first` on, and gives the status of the earliest that failed.
  /// `checkInterrupts` is called on this thread, and what it throws stops the others.
  abi::Status runOnThreads(int64_t first, const std::function<void()>& checkInterrupts) const;
};

/// For a device without a processor of its own, as runtime/thread_abi.h describes.
inline abi::Status runBlocksOnHost(void* entry, std::span<const int64_t> words,
                                   const std::function<void()>& checkInterrupts) {
  const SharedLoop blocks{reinterpret_cast<abi::LoopBody>(entry), words.data(),
                          words[0] * words[1] * words[2]};
  return blocks.runOnThreads(0, checkInterrupts);
}

}  // namespace nf
