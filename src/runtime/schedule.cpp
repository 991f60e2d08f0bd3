#include "runtime/schedule.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/available_memory.h"
#include "runtime/storage.h"

namespace nf {
namespace {

constexpr double kDefaultShare = 0.5;
/// The default budget is taken to be at least this, so that small loops never ask the system.
constexpr double kLeastDefault = 32 << 20;
/// A loop of unknown length gets tapes that grow from the first size to the second.
constexpr double kFirstTapeBytes = 16 << 10;
constexpr double kMostTapeBytes = 32 << 20;
/// What the bookkeeping for one more tape costs, as bytes of tape.
constexpr double kTapeOverhead = 8 << 10;
/// A tape of the first size stays in a core's cache, and one of the second goes to memory.
constexpr double kCachedTapeBytes = 2 << 20;
constexpr double kLargeTapeBytes = 32 << 20;
/// What it costs to write a byte to memory and to read it again.
constexpr std::chrono::duration<double, std::nano> kTimePerByte(0.05);

/// With `snapshots`, the first at the start, and no segment run untaped more than `repeats` times,
/// this many segments can be reversed (Griewank, 1992).
double reach(double snapshots, double repeats) {
  if (repeats < 0) return 0;
  double count = 1;
  const auto [few, many] = std::minmax(snapshots, repeats);
  for (int64_t i = 1; i <= static_cast<int64_t>(few); ++i) {
    count = count * (many + static_cast<double>(i)) / static_cast<double>(i);
  }
  return count;
}

double repeatsFor(double segments, double snapshots) {
  if (snapshots == 1) return segments - 1;
  double repeats = 0;
  while (reach(snapshots, repeats) < segments) ++repeats;
  return repeats;
}

}  // namespace

Schedule::Schedule(Device* device, std::vector<abi::Handle*>& items,
                   std::function<void(abi::Handle*)> release)
    : device_(device), items_(items), release_(std::move(release)) {
  items_.resize(kSlots);
}

Schedule::Answer Schedule::answer(const Request& request) {
  request_ = request;
  tapeBytes_ = std::max(tapeBytes_, static_cast<double>(request.tapeBytes));
  collect();
  if (request.isReverse != 0) return retreat();
  latest_ = advance();
  if (latest_.isTaped != 0 && hasOverflowed_) makeRoomFor(latest_.length);
  return latest_;
}

void Schedule::collect() {
  if (abi::Handle* found = std::exchange(items_[kFound], nullptr)) release_(found);
  items_.reserve(items_.size() + 2);
  records_.reserve(records_.size() + 2);
  for (const Slot slot : {kSnapshot, kTape}) {
    abi::Handle* record = std::exchange(items_[slot], nullptr);
    if (record == nullptr) continue;
    const int64_t end = std::min(latest_.first + latest_.length, request_.position);
    items_.push_back(record);
    records_.push_back({slot == kTape, latest_.first, end});
    const auto bytes = static_cast<double>(record->bytes);
    held_ += bytes;
    if (slot == kTape && request_.isRagged != 0 && latest_.length > 0) {
      tapeBytes_ = std::max(tapeBytes_, bytes / static_cast<double>(latest_.length));
    }
  }
}

void Schedule::drop(const std::function<bool(const Record&)>& isUnwanted) {
  size_t kept = 0;
  for (size_t i = 0; i < records_.size(); ++i) {
    abi::Handle* record = items_[kSlots + i];
    if (isUnwanted(records_[i])) {
      held_ -= static_cast<double>(record->bytes);
      release_(record);
    } else {
      items_[kSlots + kept] = record;
      records_[kept++] = records_[i];
    }
  }
  records_.resize(kept);
  items_.resize(kSlots + kept);
}

/// Records go only when room is needed, so a reverse pass that needs none can run again at once.
Schedule::Answer Schedule::retreat() {
  const int64_t end = request_.position;
  const auto give = [&](size_t i) {
    ++(items_[kFound] = items_[kSlots + i])->references;
    return Answer{0, records_[i].isTape ? 1 : 0, records_[i].first, end - records_[i].first};
  };
  for (size_t i = records_.size(); i-- > 0;) {
    if (records_[i].isTape && records_[i].end == end) return give(i);
  }
  hasOverflowed_ = true;
  drop([&](const Record& record) { return record.isTape || record.first >= end; });
  return give(records_.size() - 1);
}

Schedule::Answer Schedule::advance() {
  const int64_t left = request_.end - request_.position;
  const bool isKnown = request_.end >= 0;
  if (hasOverflowed_) return isKnown ? bisect() : spaceSnapshots();
  if (!isKnown || (request_.isRagged != 0 && left > 1)) return tapeWhileItFits();
  const double rest = tapeBytes_ * static_cast<double>(left);
  if (request_.position == 0 && left > 0 && mayPayToReplay(rest)) {
    trialStart_ = Clock::now();
    return step(true, false, cachedSegment());
  }
  if (const auto start = std::exchange(trialStart_, std::nullopt);
      start && Clock::now() - *start < kTimePerByte * tapeBytes_ * latest_.length) {
    longestSegment_ = cachedSegment();
  } else if (fits(held_ + rest)) {
    return step(false, true, left);
  }
  if (!canReplay()) return refuse(held_ + rest);
  hasOverflowed_ = true;
  drop([](const Record& record) { return record.isTape; });
  return bisect();
}

/// Cheap iterations run again in less time than their tape would take to reach memory and come
/// back. The first ones are timed to see if these are so cheap. No result depends on what comes of
/// that.
bool Schedule::mayPayToReplay(double tapeBytes) {
  return device_ == nullptr && canReplay() && tapeBytes >= kLargeTapeBytes &&
         8 * std::max(stateBytes(), tapeBytes_) <= kCachedTapeBytes && fits(tapeBytes);
}

int64_t Schedule::cachedSegment() const {
  return static_cast<int64_t>(kCachedTapeBytes / tapeBytes_);
}

/// The block of the tape before would lie idle beside one of another size, and break the budget.
void Schedule::makeRoomFor(int64_t length) {
  const int64_t before = std::exchange(latestTape_, length);
  if (before != length &&
      static_cast<double>(std::max(before, length)) * tapeBytes_ >= kLargeTapeBytes)
    Storage::releaseIdle();
}

Schedule::Answer Schedule::tapeWhileItFits() {
  const bool takesSnapshot = request_.position == 0 && canReplay();
  const double used = held_ + (takesSnapshot ? stateBytes() : 0);
  const bool isRagged = request_.isRagged != 0;
  const auto done = static_cast<double>(request_.position);
  double length = std::clamp(3 * done * tapeBytes_, kFirstTapeBytes, kMostTapeBytes) / tapeBytes_;
  if (isRagged) length = std::min(length, 7 * done);
  if (request_.end >= 0) length = std::min(length, static_cast<double>(request_.end) - done);
  if (!fits(used + (length * tapeBytes_ * (isRagged ? 2 : 1)))) {
    length = (budget() - used) / tapeBytes_ / (isRagged ? 2 : 1);
  }
  // Only a first iteration tells how large a ragged tape is.
  if (fits(used + tapeBytes_) || (isRagged && request_.position == 0)) {
    return step(takesSnapshot, true, std::max<int64_t>(static_cast<int64_t>(length), 1));
  }
  if (!canReplay()) {
    return refuse(used + (tapeBytes_ * std::max(static_cast<double>(request_.end) - done, 1.0)));
  }
  hasOverflowed_ = true;
  spacing_ = std::max<int64_t>(request_.position / 2, 1);
  drop([](const Record& record) { return record.isTape; });
  return advance();
}

/// Snapshots at equal distances take up to half of what a tape of one iteration leaves. When that
/// is full, every other one goes.
Schedule::Answer Schedule::spaceSnapshots() {
  if (!fits(stateBytes() + tapeBytes_)) return refuse(stateBytes() + tapeBytes_);
  const auto hasRoom = [&] { return fits((2 * (held_ + stateBytes())) + tapeBytes_); };
  if (!hasRoom()) {
    size_t count = 0;
    drop([&](const Record&) { return count++ % 2 == 1; });
    spacing_ = std::min(2 * spacing_, int64_t{1} << 40);
  }
  return step(records_.empty() || hasRoom(), false, spacing_);
}

/// Longer tapes leave fewer snapshots. This weighs the iterations that then run again.
int64_t Schedule::chooseSegment(int64_t count) {
  const double room = budget() - held_ + (hasSnapshotHere() ? stateBytes() : 0);
  int64_t best = 1;
  double leastCost = std::numeric_limits<double>::infinity();
  const double longest = std::min(static_cast<double>(std::min(count, longestSegment_)),
                                  (room - stateBytes()) / tapeBytes_);
  for (auto length = static_cast<int64_t>(longest); length >= 1; length = length * 7 / 8) {
    const auto each = static_cast<double>(length);
    const double segments = std::ceil(static_cast<double>(count) / each);
    const double snapshots =
        std::min(std::floor((room - (each * tapeBytes_)) / std::max(stateBytes(), 1.0)), segments);
    const double repeats = repeatsFor(segments, std::max(snapshots, 1.0));
    const double untaped = (repeats * segments) - reach(snapshots + 1, repeats - 1);
    const double copied = (segments * (stateBytes() + kTapeOverhead)) + (snapshots * stateBytes());
    const double cost = (each * untaped) + (segments > 1 ? 2 * each : 0) + (copied / tapeBytes_);
    if (cost < leastCost) std::tie(best, leastCost) = std::pair(length, cost);
  }
  return best;
}

/// The binomial schedule, with a tape's worth of iterations for each of its steps.
Schedule::Answer Schedule::bisect() {
  const int64_t left = request_.end - request_.position;
  const double least = stateBytes() + tapeBytes_;
  if (!fits(least)) return refuse(least);
  const auto tape = [&] { return static_cast<double>(segment_) * tapeBytes_; };
  if (segment_ == 0 || request_.position < segmentFrom_ || !fits(held_ + tape())) {
    segment_ = chooseSegment(left);
    segmentFrom_ = request_.position;
  }
  const bool mustKeepStart = records_.empty();
  if (left <= segment_) return step(mustKeepStart, true, left);

  const double segments = std::ceil(static_cast<double>(left) / static_cast<double>(segment_));
  const double room = std::floor((budget() - held_ - tape()) / std::max(stateBytes(), 1.0));
  const bool takesSnapshot = mustKeepStart || (!hasSnapshotHere() && room >= 1);
  const double snapshots = std::clamp(room + (takesSnapshot ? 0 : 1), 1.0, segments);
  const double repeats = repeatsFor(segments, snapshots);
  const double untaped =
      std::clamp(std::max(reach(snapshots, repeats - 2), segments - reach(snapshots - 1, repeats)),
                 1.0, segments - 1);
  return step(takesSnapshot, false, static_cast<int64_t>(untaped) * segment_);
}

bool Schedule::hasSnapshotHere() const {
  return !records_.empty() && !records_.back().isTape && records_.back().first == request_.position;
}

double Schedule::budget() {
  if (budget_ == 0) {
    budget_ = request_.budget > 0
                  ? static_cast<double>(request_.budget)
                  : std::max(kDefaultShare * ((device_ != nullptr ? device_->availableMemory()
                                                                  : availableMemory()) +
                                              held_),
                             kLeastDefault);
  }
  return budget_ / static_cast<double>(request_.shares);
}

bool Schedule::fits(double bytes) {
  const bool isSmall = bytes * static_cast<double>(request_.shares) <= kLeastDefault;
  return (request_.budget == 0 && isSmall) || bytes <= budget();
}

Schedule::Answer Schedule::step(bool takesSnapshot, bool isTaped, int64_t length) const {
  return {takesSnapshot ? 1 : 0, isTaped ? 1 : 0, request_.position, length};
}

Schedule::Answer Schedule::refuse(double bytes) {
  const double needed = std::ceil(bytes) * static_cast<double>(request_.shares);
  return {.needed = static_cast<int64_t>(std::min(needed, 0x1p62)),
          .budget = static_cast<int64_t>(budget_)};
}

}  // namespace nf
