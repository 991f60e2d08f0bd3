// The calling convention of array kernels on a GPU, where an entry runs one block of threads.
#pragma once

#include <cstdint>

namespace nf::abi {

inline constexpr int kBlockBits = 8;
inline constexpr int64_t kBlockThreads = 1 << kBlockBits;

/// An entry's one parameter is an array of words: these, a `reciprocal` of each loop's extent, the
/// constants, and the address of each buffer.
///
/// The reduced points of each kept point are cut into chunks, and a block has one chunk of some
/// kept points. Its threads for one of those are lanes, which take the chunk's points in turn. With
/// several chunks the block leaves its states in `scratch`, and the second entry reduces those.
struct BlockHeader {
  int64_t kept;
  int64_t reduced;
  int64_t laneBits;  ///< There are 2^laneBits lanes.
  int64_t chunks;
  int64_t chunkLength;
  char* scratch;
};

/// The high half of its product with a number is that number's quotient, or one less.
inline int64_t reciprocal(int64_t extent) {
  return static_cast<int64_t>(~uint64_t{0} / static_cast<uint64_t>(extent > 0 ? extent : 1));
}

/// In a kernel that does not reduce. Several cheap points keep enough loads under way.
inline int pointsForEachThread(int cost) { return cost <= 48 ? 4 : 1; }

using EmulatedEntry = void (*)(const int64_t* words, const int64_t* block);

}  // namespace nf::abi
