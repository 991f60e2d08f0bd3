#include "runtime/chain.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/thread_pool.h"
#include "support/extent.h"
#include "support/settings.h"

namespace nf {
namespace {

constexpr size_t kMaxLinks = 64;
constexpr size_t kMaxConstants = 8192;
constexpr size_t kMaxAccesses = 1024;
constexpr size_t kMaxConflicts = 4096;
constexpr size_t kReachWords = sizeof(abi::Reach) / sizeof(int64_t);
/// A chain cannot be interrupted, and this is about a tenth of a second.
constexpr double kMaxWork = 4e9;
/// For each thread. Less than this stays in the second-level cache anyway.
constexpr int64_t kLeastBytes = int64_t{1} << 20;
/// Of all the arrays together, one strip has this much.
constexpr int64_t kStripBytes = int64_t{384} << 10;
/// How much may lie between the first launch and the last in one band: a thread's share of the
/// last-level cache.
constexpr double kMaxLagBytes = 5 << 20;
/// A launch that leaves more of its rows to the gaps between the bands starts a new chain.
constexpr double kMaxGapShare = 0.25;
/// With fewer in a band, the threads would not have equal shares.
constexpr int64_t kLeastRows = 4;
/// For this long after a large launch, arrays are taken to lie in the caches of all the threads.
constexpr int64_t kLaunchesStillShared = 6;
/// For the states of all its reductions of columns, unless two of them need more.
constexpr int64_t kMaxStateBytes = int64_t{4} << 20;

template <class T>
const T* append(std::vector<T>& all, std::span<const T> items) {
  all.insert(all.end(), items.begin(), items.end());
  return all.data() + all.size() - items.size();
}

}  // namespace

Chain::Rows Chain::Access::meeting(const Access& other, Rows theirs) const {
  theirs = {std::max(theirs.first, other.rows.first), std::min(theirs.end, other.rows.end)};
  if (theirs.count() <= 0) return {};
  const int64_t from = other.low + (theirs.first * other.stride);
  const int64_t to = other.high + ((theirs.end - 1) * other.stride);
  if (stride == 0) return low < to && from < high ? rows : Rows();
  return {std::max(rows.first, fold(ExtentOp::FloorDivide, from - high, stride) + 1),
          std::min(rows.end, fold(ExtentOp::FloorDivide, to - low - 1, stride) + 1)};
}

void Chain::Link::run(Rows part) const {
  if (grid.reducesColumns()) {
    return grid.launchRows(code, constants, buffers, states, part.first, part.end);
  }
  const int64_t width = grid.kept() / rows;
  grid.launchPoints(code, constants, buffers, part.first * width, part.count() * width);
}

int64_t Chain::Link::cutBefore(int64_t row) const {
  return grid.reducesColumns() ? grid.startOfChunk(grid.chunkAt(row)) : row;
}

int64_t Chain::Link::cutAfter(int64_t row) const {
  return cutBefore(row) == row ? row : grid.startOfChunk(grid.chunkAt(row) + 1);
}

char* Chain::scratch(int64_t bytes) {
  if (scratchInUse_ > 0 && std::cmp_greater(bytes, scratch_.bytes())) finish();
  return scratch_.atLeast(bytes);
}

void Chain::reserve(const Grid& grid) {
  const int64_t bytes = grid.scratchBytes();
  if (grid.reducesColumns() && grid.chunks() > 1 && grid.isLarge()) {
    scratch(std::max(2 * bytes, std::min(int64_t{kMaxLinks} * bytes, kMaxStateBytes)));
  } else {
    scratch(bytes);
  }
  if (grid.isLarge()) makeRoom();  // No chain starts with a small one.
}

void Chain::makeRoom() {
  if (!bands_.empty()) return;
  // With one band, a periodic boundary would hold up each launch until the one before had ended.
  bandCount_ = std::max(settings.threads, 2);
  links_.reserve(kMaxLinks);
  constants_.reserve(kMaxConstants);
  buffers_.reserve(kMaxAccesses);
  accesses_.reserve(kMaxAccesses);
  conflicts_.reserve(kMaxConflicts);
  bands_.resize(kMaxLinks * bandCount_);
}

bool Chain::canJoin(const Grid& grid, const Launch& launch) const {
  if (launch.reach.empty() || !(settings.tiles || (links_.size() == 1 && links_.front().other)))
    return false;
  const int64_t rows = launch.constants.front();
  if (grid.reducesColumns()) return grid.reduced() == rows && grid.chunks() >= bandCount_;
  return grid.canBeCutAnywhere() && (!grid.isLarge() || rows >= kLeastRows * bandCount_);
}

bool Chain::hasRoomFor(const Grid& grid, const Launch& launch) const {
  return links_.size() < kMaxLinks && work_ < kMaxWork &&
         std::cmp_less_equal(scratchInUse_ + grid.scratchBytes(), scratch_.bytes()) &&
         constants_.size() + launch.constants.size() <= kMaxConstants &&
         buffers_.size() + launch.buffers.size() <= kMaxAccesses &&
         accesses_.size() + (launch.reach.size() / kReachWords) <= kMaxAccesses;
}

Chain::Link Chain::linkFor(const Grid& grid, const Launch& launch) {
  const size_t first = accesses_.size();
  const int64_t rows = launch.constants.front();
  for (const abi::Reach& reach : std::span(reinterpret_cast<const abi::Reach*>(launch.reach.data()),
                                           launch.reach.size() / kReachWords)) {
    const abi::Binding& binding = launch.buffers[reach.buffer];
    const auto start = reinterpret_cast<int64_t>(binding.data + binding.offset);
    Access access{
        binding.data,      reach.use,
        start + reach.low, start + reach.high,
        reach.stride,      {std::max<int64_t>(reach.firstRow, 0), std::min(reach.endRow, rows)}};
    if (access.rows.count() <= 0) continue;
    if (access.stride < 0) {  // Each row is taken to touch it all.
      access.low += (access.rows.end - 1) * access.stride;
      access.high += access.rows.first * std::exchange(access.stride, 0);
    }
    accesses_.push_back(access);
  }
  return {grid,
          launch.code,
          append(constants_, launch.constants),
          append(buffers_, launch.buffers),
          std::span(accesses_).subspan(first),
          {},
          rows,
          scratch_.data() + scratchInUse_};
}

bool Chain::findConflicts(Link& link) {
  const size_t first = conflicts_.size();
  for (size_t earlier = 0; earlier < links_.size(); ++earlier) {
    for (const Access& theirs : links_[earlier].accesses) {
      for (const Access& own : link.accesses) {
        // What it writes at its end comes after all that the earlier launches do.
        if (own.use == abi::Use::WritesAtEnd) continue;
        if (own.use == abi::Use::Reads && theirs.use == abi::Use::Reads) continue;
        const int64_t from = own.low + (own.rows.first * own.stride);
        const int64_t other = theirs.low + (theirs.rows.first * theirs.stride);
        if (from >= other + theirs.bytes() || other >= from + own.bytes()) continue;
        if (conflicts_.size() == kMaxConflicts) return false;
        conflicts_.push_back({&own, &theirs, earlier});
      }
    }
  }
  link.conflicts = std::span(conflicts_).subspan(first);
  return true;
}

Chain::Rows Chain::shareOf(const Link& link, int64_t band) const {
  return {link.rows * band / bandCount_, link.rows * (band + 1) / bandCount_};
}

int64_t Chain::chooseBands(const Link& link) {
  int64_t total = 0;
  for (int64_t band = 0; band < bandCount_; ++band) {
    Rows rows = shareOf(link, band);
    for (const auto& [own, earlier, number] : link.conflicts) {
      const Rows done = bandOf(number, band);
      for (const Rows others : {Rows{0, done.first}, Rows{done.end, links_[number].rows}}) {
        const Rows barred = own->meeting(*earlier, others);
        if (barred.count() <= 0 || barred.end <= rows.first || barred.first >= rows.end) continue;
        const Rows before{rows.first, std::max(barred.first, rows.first)};
        const Rows after{std::min(barred.end, rows.end), rows.end};
        rows = before.count() >= after.count() ? before : after;
      }
    }
    rows.end = link.cutBefore(rows.end);
    rows.first = std::min(link.cutAfter(rows.first), rows.end);
    bandOf(links_.size(), band) = rows;
    total += rows.count();
  }
  return total;
}

int64_t Chain::bytesInUse() const {
  std::array<std::pair<const char*, int64_t>, 64> buffers{};
  int64_t total = 0;
  for (const Access& access : accesses_) {
    auto& [buffer, bytes] = *std::find_if(buffers.begin(), buffers.end() - 1, [&](const auto& one) {
      return one.first == access.buffer || one.first == nullptr;
    });
    buffer = access.buffer;
    total += std::max<int64_t>(access.bytes() - bytes, 0);
    bytes = std::max(bytes, access.bytes());
  }
  return total;
}

void Chain::add(const Grid& grid, const Launch& launch) noexcept {
  if (grid.kept() == 0) return;
  sinceLarge_ = grid.usesThreads() ? 0 : sinceLarge_ + 1;
  const auto runAlone = [&] {
    if (!grid.isLarge() && sinceLarge_ <= kLaunchesStillShared && !grid.reduces() &&
        grid.work() >= kParallelWorkWhenShared) {
      return grid.launchOnAllThreads(launch.code, launch.constants.data(), launch.buffers.data());
    }
    grid.launch(launch.code, launch.constants.data(), launch.buffers.data(), scratch_.data());
  };
  const bool hasRows = canJoin(grid, launch);
  if (!hasRows || !hasRoomFor(grid, launch)) finish();
  if (!hasRows || !hasRoomFor(grid, launch) || (isEmpty() && !grid.isLarge())) return runAlone();
  Link link = linkFor(grid, launch);
  const bool fits = findConflicts(link);
  const double gapShare =
      1 - (static_cast<double>(chooseBands(link)) / static_cast<double>(link.rows));
  const auto bytesInBand = static_cast<double>(bytesInUse() / bandCount_);  // NOLINT
  // A band narrows at both ends by as much as its last launch lags behind its first.
  if (!isEmpty() && (!fits || (grid.isLarge() && (gapShare > kMaxGapShare ||
                                                  gapShare / 2 * bytesInBand > kMaxLagBytes)))) {
    finish();
    return add(grid, launch);
  }
  if (isEmpty() && (bytesInBand < kLeastBytes || gapShare > kMaxGapShare)) {
    clear();
    return runAlone();
  }
  if (grid.reducesColumns()) scratchInUse_ += grid.scratchBytes();
  links_.push_back(std::move(link));
  work_ += grid.work();
}

bool Chain::putOff(std::function<void()> work, std::span<const Span> touched) {
  makeRoom();
  if (!settings.tiles || links_.size() + 1 >= kMaxLinks ||
      accesses_.size() + touched.size() > kMaxAccesses)
    finish();
  for (const auto& [buffer, use, first, end] : touched) {
    const auto start = reinterpret_cast<int64_t>(buffer);
    accesses_.push_back({buffer, use, start + first, start + end, 0, {0, 1}});
  }
  for (int64_t band = 0; band < bandCount_; ++band) bandOf(links_.size(), band) = {};
  links_.push_back({.grid = Grid({}, 0, 0),
                    .accesses = std::span(accesses_).last(touched.size()),
                    .rows = 1,
                    .other = std::move(work)});
  return links_.size() == 1;
}

void Chain::sweep(int64_t band, int64_t strips) {
  std::array<Rows, kMaxLinks> left;
  for (size_t i = 0; i < links_.size(); ++i) left[i] = bandOf(i, band);
  for (int64_t strip = 1; strip <= strips; ++strip) {
    for (size_t i = 0; i < links_.size(); ++i) {
      const Link& link = links_[i];
      Rows next = left[i];
      // A small launch, such as a boundary condition, must hold up nothing.
      if (const Rows share = shareOf(link, band); link.grid.isLarge()) {
        next.end = std::min(next.end, share.first + (share.count() * strip / strips));
      }
      for (const auto& [own, earlier, number] : link.conflicts) {
        if (next.count() <= 0) break;
        const Rows barred = own->meeting(*earlier, left[number]);
        if (barred.count() > 0 && barred.end > next.first)
          next.end = std::min(next.end, barred.first);
      }
      if (next.count() <= 0) continue;
      link.run(next);
      left[i].first = next.end;
    }
  }
}

void Chain::fillGaps(size_t number) {
  const Link& link = links_[number];
  if (link.other) return link.other();
  const auto gapBefore = [&](int64_t band) {
    return Rows{band == 0 ? 0 : bandOf(number, band - 1).end,
                band == bandCount_ ? link.rows : bandOf(number, band).first};
  };
  int64_t rows = 0;
  for (int64_t band = 0; band <= bandCount_; ++band) rows += gapBefore(band).count();
  // Each band's thread takes the half of a gap that is next to it.
  const auto besideBand = [&](int64_t band, int) {
    Rows before = gapBefore(band);
    Rows after = gapBefore(band + 1);
    if (band > 0) before.first = link.cutBefore(before.first + (before.count() / 2));
    if (band + 1 < bandCount_) after.end = link.cutBefore(after.first + (after.count() / 2));
    for (const Rows part : {before, after}) {
      if (part.count() > 0) link.run(part);
    }
  };
  if (link.grid.work() * static_cast<double>(rows) >=
      kParallelWork * static_cast<double>(link.rows)) {
    parallelFor(bandCount_, besideBand);
  } else {
    for (int64_t band = 0; band < bandCount_; ++band) besideBand(band, 0);
  }
  if (link.grid.reducesColumns()) {
    link.grid.mergeChunks(link.code, link.constants, link.buffers, link.states);
  }
}

void Chain::finish() noexcept {
  if (isEmpty()) return;
  if (links_.size() == 1 && !links_.front().other) {
    const Link& only = links_.front();
    only.grid.launch(only.code, only.constants, only.buffers, scratch_.data());
  } else {
    const int64_t strips = std::max<int64_t>(bytesInUse() / bandCount_ / kStripBytes, 1);
    parallelFor(bandCount_, [&](int64_t band, int) { sweep(band, strips); });
    for (size_t link = 0; link < links_.size(); ++link) fillGaps(link);
  }
  clear();
}

void Chain::clear() {
  work_ = 0;
  scratchInUse_ = 0;
  links_.clear();
  constants_.clear();
  buffers_.clear();
  accesses_.clear();
  conflicts_.clear();
}

}  // namespace nf
