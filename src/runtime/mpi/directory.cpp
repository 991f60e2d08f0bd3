#include "runtime/mpi/directory.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace nf::mpi {
namespace {

using Segment = Directory::Segment;

constexpr size_t kMostSegmentsWithCopies = 1 << 13;

std::vector<Segment>::const_iterator firstAfter(const std::vector<Segment>& segments,
                                                int64_t byte) {
  return std::ranges::upper_bound(segments, byte, {},
                                  [](const Segment& one) { return one.bytes.end; });
}

/// Cuts the segments at each of `edges` that is inside one.
std::vector<Segment> split(std::vector<Segment> segments, std::vector<int64_t> edges) {
  std::ranges::sort(edges);
  std::vector<Segment> parts;
  auto edge = edges.begin();
  for (Segment& one : segments) {
    for (; edge != edges.end() && *edge < one.bytes.end; ++edge) {
      if (*edge > one.bytes.first)
        parts.push_back({{std::exchange(one.bytes.first, *edge), *edge}, one.holders});
    }
    parts.push_back(std::move(one));
  }
  return parts;
}

std::vector<Segment> joined(std::vector<Segment> segments) {
  std::vector<Segment> all;
  for (Segment& next : segments) {
    if (!all.empty() && all.back().bytes.end == next.bytes.first &&
        all.back().holders == next.holders) {
      all.back().bytes.end = next.bytes.end;
    } else {
      all.push_back(std::move(next));
    }
  }
  return all;
}

Range common(Range a, Range b) { return {std::max(a.first, b.first), std::min(a.end, b.end)}; }

}  // namespace

void unite(Ranges& ranges) {
  if (!std::ranges::is_sorted(ranges)) std::ranges::stable_sort(ranges);  // They come in runs.
  Ranges joined;
  for (const Range& next : ranges) {
    if (next.count() <= 0) continue;
    if (joined.empty() || next.first > joined.back().end) joined.push_back(next);
    joined.back().end = std::max(joined.back().end, next.end);
  }
  ranges = std::move(joined);
}

bool Segment::isHeldBy(int rank) const { return std::ranges::contains(holders, rank); }

std::vector<Segment> Directory::within(Range bytes) const {
  std::vector<Segment> found;
  for (auto one = firstAfter(segments, bytes.first);
       one != segments.end() && one->bytes.first < bytes.end; ++one) {
    found.push_back({common(one->bytes, bytes), one->holders});
  }
  return found;
}

std::vector<int> everyRank(int ranks) {
  return std::views::iota(0, ranks) | std::ranges::to<std::vector>();
}

void Directory::findMissing(std::span<const Ranges> wanted, int32_t buffer,
                            std::vector<Transfer>& transfers) const {
  for (int rank = 0; rank < std::ssize(wanted); ++rank) {
    for (const Range& bytes : wanted[rank]) {
      for (auto one = firstAfter(segments, bytes.first);
           one != segments.end() && one->bytes.first < bytes.end; ++one) {
        if (!one->isHeldBy(rank))
          transfers.push_back({one->holders[0], rank, buffer, common(one->bytes, bytes)});
      }
    }
  }
}

std::optional<Directory> Directory::after(std::span<const Transfer> transfers, int32_t buffer,
                                          const std::vector<Segment>& writes) const {
  std::vector<Transfer> copies;
  std::ranges::copy_if(transfers, std::back_inserter(copies),
                       [&](const Transfer& one) { return one.buffer == buffer; });
  // Scattered copies would slow every later plan, so they are forgotten.
  if (segments.size() + copies.size() > kMostSegmentsWithCopies) copies.clear();
  const auto isSoAlready = [&](const Segment& write) {
    const auto held = firstAfter(segments, write.bytes.first);
    return held != segments.end() && common(held->bytes, write.bytes) == write.bytes &&
           held->holders == write.holders;
  };
  if (copies.empty() && std::ranges::all_of(writes, isSoAlready)) return std::nullopt;

  std::vector<int64_t> edges;
  for (const Transfer& one : copies) edges.insert(edges.end(), {one.bytes.first, one.bytes.end});
  for (const Segment& one : writes) edges.insert(edges.end(), {one.bytes.first, one.bytes.end});
  std::vector<Segment> parts = split(segments, std::move(edges));
  for (const auto& [from, to, number, bytes] : copies) {
    for (auto one = parts.begin() + (firstAfter(parts, bytes.first) - parts.cbegin());
         one != parts.end() && one->bytes.first < bytes.end; ++one) {
      one->holders.insert(std::lower_bound(one->holders.begin() + 1, one->holders.end(), to), to);
    }
  }
  std::erase_if(parts, [&](const Segment& one) {
    const auto write = firstAfter(writes, one.bytes.first);
    return write != writes.end() && write->bytes.first <= one.bytes.first;
  });
  std::vector<Segment> all;
  std::merge(std::move_iterator(parts.begin()), std::move_iterator(parts.end()), writes.begin(),
             writes.end(), std::back_inserter(all));
  return Directory{joined(std::move(all))};
}

}  // namespace nf::mpi
