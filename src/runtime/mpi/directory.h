// Which ranks have the current value of each byte of a buffer.
#pragma once

#include <optional>
#include <vector>

#include "runtime/footprint.h"

namespace nf::mpi {

using Ranges = std::vector<Range>;
/// Sorts them, and joins those that meet.
void unite(Ranges& ranges);

struct Transfer {
  int from;
  int to;
  int32_t buffer;
  Range bytes;
};

/// An equal part of `count` things.
inline Range shareOf(int64_t count, int64_t part, int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}
std::vector<int> everyRank(int ranks);

struct Directory {
  struct Segment {
    Range bytes;
    /// The first has written it, and the others have copies.
    std::vector<int> holders;

    bool isHeldBy(int rank) const;
    friend auto operator<=>(const Segment&, const Segment&) = default;
  };
  /// In order. Bytes that have never been written are in none.
  std::vector<Segment> segments;

  /// Those that meet `bytes`, cut to fit.
  std::vector<Segment> within(Range bytes) const;
  /// Appends the transfers that would give each rank what it wants.
  void findMissing(std::span<const Ranges> wanted, int32_t buffer,
                   std::vector<Transfer>& transfers) const;
  /// After those of the transfers that are for `buffer`, and then after `writes`, which must be in
  /// order and apart. Nothing if that is no change.
  std::optional<Directory> after(std::span<const Transfer> transfers, int32_t buffer,
                                 const std::vector<Segment>& writes) const;

  friend auto operator<=>(const Directory&, const Directory&) = default;
};

}  // namespace nf::mpi
