#include "runtime/mpi/division.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "runtime/mpi/candidates.h"

namespace nf::mpi {
namespace {

// A cost is the time that the busiest rank takes, counted in bytes sent or received.
constexpr double kMessageCost = 16384;
constexpr double kRangeCost = 64;
constexpr double kPointCost = 4;
/// Of a point on a cut: a halo each way, in the many steps that a layout is likely to last.
constexpr double kSurfaceCost = 256;
/// Slabs send whole runs of memory, and go on computing meanwhile.
constexpr double kSecondCutFactor = 1.25;
/// A run of memory wastes part of a page at each end, and costs this part of `leastBytes`.
constexpr double kRunShare = 1.0 / 64;
constexpr double kLeastRunCost = 512;

constexpr int64_t kManyRuns = 64;
constexpr int64_t kPointBytes = 8;
constexpr int64_t kNarrowGap = 256;
constexpr int64_t kMostRanges = 1 << 18;

/// In one buffer, for each rank.
struct Usage {
  std::vector<Ranges> reads;
  std::vector<Ranges> writes;
  std::vector<Ranges> scatters;
};

/// Gaps that are narrower than a step of a divided loop are taken to be touched too. Gives whether
/// there are any such.
bool addRanges(const Touch& touch, const Candidate& candidate, int64_t bufferBytes, Ranges& all) {
  if (touch.bytes == 0) return all.push_back({0, bufferBytes}), true;
  std::vector<std::pair<int64_t, int64_t>> axes;  // Stride and extent.
  std::optional<int64_t> widestGap;
  int64_t first = touch.address;
  for (size_t i = 0; i < touch.box.size(); ++i) {
    const int64_t stride = std::abs(touch.strides[i]);
    first += touch.strides[i] * (touch.strides[i] < 0 ? touch.box[i].end - 1 : touch.box[i].first);
    if (touch.box[i].count() > 1) axes.emplace_back(stride, touch.box[i].count());
    if (i < candidate.cuts.size() && candidate.divides(i) && stride != 0)
      widestGap = std::min(stride, widestGap.value_or(stride));
  }
  std::ranges::sort(axes);
  Ranges ranges = {{first, first + touch.bytes}};
  bool hasGaps = false;
  for (const auto& [stride, extent] : axes) {
    const int64_t count = std::ssize(ranges);
    if ((count == 1 && stride <= std::max(ranges[0].count(), widestGap.value_or(kNarrowGap))) ||
        extent > kMostRanges / count) {
      hasGaps |= count > 1 || stride > ranges[0].count();
      ranges = {{first, ranges.back().end + (stride * (extent - 1))}};
      continue;
    }
    for (int64_t i = count; i < count * extent; ++i)
      ranges.push_back({ranges[i - count].first + stride, ranges[i - count].end + stride});
  }
  for (const Range& range : ranges)
    all.push_back({std::max<int64_t>(range.first, 0), std::min(range.end, bufferBytes)});
  return hasGaps;
}

/// In order. Nothing if two ranks would write to one place.
std::optional<std::vector<Directory::Segment>> segmentsOf(std::span<const Ranges> writes) {
  std::vector<Directory::Segment> all;
  for (int rank = 0; rank < std::ssize(writes); ++rank) {
    for (const Range& bytes : writes[rank]) all.push_back({bytes, {rank}});
  }
  std::ranges::sort(all);
  const auto meet = [](const auto& one, const auto& next) {
    return next.bytes.first < one.bytes.end;
  };
  return std::ranges::adjacent_find(all, meet) == all.end() ? std::optional(std::move(all))
                                                            : std::nullopt;
}

class Divider {
 public:
  Divider(const Task& task, int ranks, int64_t leastBytes)
      : task_(task), ranks_(ranks), leastBytes_(leastBytes), whole_(wholeOf(task.extents)) {}

  Division run() && {
    if (task_.isEven) return consider(evenCandidates(task_, ranks_).front()), std::move(best_);
    const size_t largest =
        std::ranges::max_element(task_.buffers, {}, &Task::Buffer::bytes) - task_.buffers.begin();
    const bool isLarge = bytes_ >= leastBytes_ && bytes_ > 0;
    if (!isLarge && writesOnlySmallArrays()) consider(replicated(task_));
    // A part of an array, such as its boundary, is best done where it lies.
    const std::optional<Candidate> owners = !isLarge || bytes_ < task_.buffers[largest].bytes / 3
                                                ? byOwners(task_, largest, ranks_)
                                                : std::nullopt;
    if (owners) consider(*owners);
    const bool isDivided = isLarge || (!owners && wouldFragment(largest));
    if (isDivided) considerEvenBlocks();
    if (!isDivided || cost_ == kNever) {
      consider(alone(task_, isLarge ? 0 : ownerOf(task_, largest, whole_).value_or(0)));
      best_.isGathered = isLarge && ranks_ > 1;
    }
    return std::move(best_);
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::max();

  /// One point may write all the components of a field.
  int64_t sizeOfLaunch() const {
    std::vector<int64_t> written(task_.buffers.size() + 1);
    written.back() = pointsIn(whole_) * kPointBytes;
    for (const Touch& touch : task_.touches(whole_)) {
      if (touch.writes && !touch.isScatter)
        written[touch.buffer] += pointsIn(touch.box) * touch.bytes;
    }
    return std::ranges::max(written);
  }

  bool writesOnlySmallArrays() const {
    const auto isLargeWrite = [&](const Touch& touch) {
      return touch.writes &&
             task_.buffers[touch.buffer].bytes >= std::max<int64_t>(leastBytes_, kNarrowGap);
    };
    return std::ranges::none_of(task_.touches(whole_), isLargeWrite) &&
           std::ranges::none_of(task_.results(whole_), isLargeWrite);
  }

  /// Whether one rank alone would leave a large array in many pieces, as `a[:, t] = x` does. Those
  /// take longer to plan for than to compute.
  bool wouldFragment(size_t buffer) const {
    if (task_.buffers[buffer].bytes < leastBytes_) return false;
    const Candidate one = alone(task_, 0);
    return std::ssize(usagesOf(one, divisionOf(one))[buffer].writes.front()) > kManyRuns;
  }

  double costOfSurface(const Candidate& candidate) const {
    double points = 1;
    double share = 0;
    int cuts = 0;
    for (size_t loop = 0; loop < whole_.size(); ++loop) {
      const auto parts = std::ssize(candidate.cuts[loop]) - 1;
      const int64_t thickness = (task_.extents[loop] + parts - 1) / parts;
      points *= static_cast<double>(thickness);
      share += parts > 1 ? 1.0 / static_cast<double>(thickness) : 0;
      cuts += parts > 1 ? 1 : 0;
    }
    return kSurfaceCost * points * share * (cuts > 1 ? kSecondCutFactor : 1);
  }

  /// Weighing one in full takes time for every rank, so each is first tried on a single rank.
  void considerEvenBlocks() {
    const std::vector<Candidate> all = evenCandidates(task_, ranks_);
    double leastSurface = kNever;
    for (const Candidate& candidate : all)
      leastSurface = std::min(leastSurface, costOfSurface(candidate));
    std::multimap<double, const Candidate*> byBound;
    for (const Candidate& candidate : all) {
      Division sample = divisionOf(candidate);
      std::fill(sample.boxes.begin(), sample.boxes.end() - 1, std::nullopt);
      const std::vector<Usage> usages = usagesOf(candidate, sample);
      for (int32_t buffer = 0; buffer < std::ssize(usages); ++buffer)
        task_.buffers[buffer].directory->findMissing(usages[buffer].reads, buffer,
                                                     sample.transfers);
      byBound.emplace(costOfSurface(candidate) - leastSurface + costOfRuns(usages) +
                          costOfMessages(sample) + costOfPoints(sample),
                      &candidate);
    }
    for (const auto& [bound, candidate] : byBound) {
      if (bound < cost_) consider(*candidate, costOfSurface(*candidate) - leastSurface);
    }
  }

  Division divisionOf(const Candidate& candidate) const {
    return {candidate.boxes(ranks_), std::ranges::any_of(task_.reduced, [&](size_t loop) {
              return candidate.divides(loop);
            })};
  }

  static double costOfPoints(const Division& division) {
    int64_t points = 0;
    for (const std::optional<Box>& box : division.boxes)
      points = std::max(points, box ? pointsIn(*box) : 0);
    return kPointCost * static_cast<double>(points);
  }

  double costOfRuns(std::span<const Usage> usages) const {
    size_t runs = 0;
    for (const Usage& usage : usages) {
      for (const Ranges& ranges : usage.writes) runs = std::max(runs, ranges.size());
    }
    return static_cast<double>(runs) *
           std::max(static_cast<double>(leastBytes_) * kRunShare, kLeastRunCost);
  }

  std::vector<Usage> usagesOf(const Candidate& candidate, const Division& division) const {
    const std::vector<Ranges> none(ranks_);
    std::vector usages(task_.buffers.size(), Usage{none, none, none});
    for (int rank = 0; rank < ranks_; ++rank) {
      const std::optional<Box>& box = division.boxes[rank];
      if (!box) continue;
      std::vector<Touch> touches = task_.touches(*box);
      if (!division.isReduced) std::ranges::move(task_.results(*box), std::back_inserter(touches));
      for (const Touch& touch : touches) {
        auto& [reads, writes, scatters] = usages[touch.buffer];
        Ranges ranges;
        const bool hasGaps = addRanges(touch, candidate, task_.buffers[touch.buffer].bytes, ranges);
        if (touch.writes) (touch.isScatter ? scatters : writes)[rank].append_range(ranges);
        if (!touch.writes || (hasGaps && !touch.isScatter)) reads[rank].append_range(ranges);
      }
      for (auto& [reads, writes, scatters] : usages) {
        for (Ranges* ranges : {&reads[rank], &writes[rank], &scatters[rank]}) unite(*ranges);
      }
    }
    return usages;
  }

  /// Gives what the buffer's owners then hold alone.
  static std::vector<Directory::Segment> addSums(int32_t buffer, const Directory& directory,
                                                 std::span<const Ranges> scatters,
                                                 std::vector<Transfer>& sums) {
    std::vector<Ranges> owned(scatters.size());
    for (int rank = 0; rank < std::ssize(scatters); ++rank) {
      for (const Range& bytes : scatters[rank]) {
        for (const auto& [part, holders] : directory.within(bytes)) {
          sums.push_back({rank, holders[0], buffer, part});
          owned[holders[0]].push_back(part);
        }
      }
    }
    std::ranges::for_each(owned, unite);
    return segmentsOf(owned).value_or(std::vector<Directory::Segment>());
  }

  /// Gives false if the ranks would get in each other's way.
  bool follow(int32_t buffer, Usage& usage, bool isReplicated, Division& division) const {
    auto& [reads, writes, scatters] = usage;
    const Directory& directory = *task_.buffers[buffer].directory;
    if (task_.adds && !isReplicated && !segmentsOf(scatters)) {
      directory.findMissing(reads, buffer, division.transfers);
      division.writes.push_back(addSums(buffer, directory, scatters, division.sums.emplace()));
      return true;
    }
    for (int rank = 0; rank < ranks_; ++rank) {
      for (Ranges* ranges : {&reads[rank], &writes[rank]}) {
        ranges->append_range(scatters[rank]);
        unite(*ranges);
      }
    }
    std::optional<std::vector<Directory::Segment>> written =
        segmentsOf(std::span(writes).first(isReplicated ? 1 : ranks_));
    if (!written) return false;
    for (Directory::Segment& segment : *written) {
      if (isReplicated) segment.holders = everyRank(ranks_);
    }
    directory.findMissing(reads, buffer, division.transfers);
    division.writes.push_back(std::move(*written));
    return true;
  }

  double costOfMessages(const Division& division) const {
    std::vector<double> costs(ranks_);
    const auto count = [&](std::span<const Transfer> transfers) {
      std::set<std::pair<int, int>> messages;
      for (const auto& [from, to, buffer, bytes] : transfers) {
        const double cost = static_cast<double>(bytes.count()) +
                            (messages.emplace(from, to).second ? kMessageCost : kRangeCost);
        costs[from] += cost;
        costs[to] += cost;
      }
    };
    count(division.transfers);
    if (division.sums) count(*division.sums);
    return std::ranges::max(costs);
  }

  void consider(const Candidate& candidate, double cost = 0) {
    Division division = divisionOf(candidate);
    cost += costOfPoints(division);
    if (cost >= cost_) return;
    std::vector<Usage> usages = usagesOf(candidate, division);
    if (candidate.ranks.size() > 1 && bytes_ >= leastBytes_) cost += costOfRuns(usages);
    if (cost >= cost_) return;
    for (int32_t buffer = 0; buffer < std::ssize(usages); ++buffer) {
      if (!follow(buffer, usages[buffer], candidate.ranks.empty(), division)) return;
    }
    for (const Touch& touch : division.isReduced ? task_.results(whole_) : std::vector<Touch>()) {
      Ranges all;
      addRanges(touch, replicated(task_), task_.buffers[touch.buffer].bytes, all);
      division.writes[touch.buffer] = {{all.front(), everyRank(ranks_)}};
      cost += 2 * (kMessageCost + static_cast<double>(all.front().count())) *
              std::bit_width<unsigned>(ranks_ - 1);
    }
    cost += costOfMessages(division);
    if (cost >= cost_) return;
    cost_ = cost;
    best_ = std::move(division);
  }

  const Task& task_;
  int ranks_;
  int64_t leastBytes_;
  Box whole_;
  int64_t bytes_ = sizeOfLaunch();
  Division best_;
  double cost_ = kNever;
};

}  // namespace

Division divide(const Task& task, int ranks, int64_t leastBytes) {
  return Divider(task, ranks, leastBytes).run();
}

}  // namespace nf::mpi
