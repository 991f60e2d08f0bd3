// The calling convention of the kernels that users write for the threads of a GPU.
#pragma once

#include <array>
#include <cstdint>

namespace nf::abi {

inline constexpr int kWarpThreads = 32;
inline constexpr int64_t kMostBlockThreads = 1024;
/// Each piece of shared memory starts at a multiple of this.
inline constexpr int64_t kSharedAlignment = 16;

/// A kernel gets an array of words: these, its scalars, and the address of each buffer. On a GPU
/// the address of a `Status` follows. On the host it is a `LoopBody`, which counts blocks if it
/// is for an emulated device.
struct LaunchSizes {
  std::array<int64_t, 3> grid;
  std::array<int64_t, 3> block;
  int64_t sharedBytes;
  int64_t stackBytes;  ///< The thread's own memory whose size is not a constant.
};

inline constexpr int kLaunchSizeWords = sizeof(LaunchSizes) / sizeof(int64_t);

}  // namespace nf::abi
