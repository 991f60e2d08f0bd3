// How the ranks share one launch, and what they must send each other for it. Every rank works this
// out for itself, and all come to the same.
#pragma once

#include <functional>
#include <optional>

#include "runtime/mpi/directory.h"

namespace nf::mpi {

struct Task {
  std::vector<int64_t> extents;
  /// The loops that may be divided. Parts of those in `reduced` give results that must be merged.
  std::vector<size_t> kept;
  std::vector<size_t> reduced;
  /// Their `buffer` indexes `buffers`, whose starts their addresses count from.
  std::function<std::vector<Touch>(const Box&)> touches;
  /// The same for what a reduction writes at its end.
  std::function<std::vector<Touch>(const Box&)> results = [](const Box&) {
    return std::vector<Touch>();
  };
  /// Whether its scatter only adds, so that the ranks may do that apart and sum their parts.
  bool adds = false;
  /// The first of `kept` must be divided evenly.
  bool isEven = false;

  struct Buffer {
    int64_t bytes;
    const Directory* directory;
  };
  std::vector<Buffer> buffers;
};

struct Division {
  std::vector<std::optional<Box>> boxes;  ///< Nothing for a rank that has no part.
  /// Reduced loops are divided. Every rank then gets all the results.
  bool isReduced = false;
  bool isGathered = false;  ///< It is large, and yet one rank does it all.
  std::vector<Transfer> transfers;
  /// If the ranks add to zeros of their own: where each part of those is added afterwards.
  std::optional<std::vector<Transfer>> sums;
  /// For each buffer, as `Directory::after` takes them.
  std::vector<std::vector<Directory::Segment>> writes;
};

/// Arrays and launches of fewer than `leastBytes` are small: all ranks may have and do them.
Division divide(const Task& task, int ranks, int64_t leastBytes);

}  // namespace nf::mpi
