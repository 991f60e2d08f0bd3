#include "array/cut_policy.h"

#include <algorithm>
#include <tuple>

namespace nf {
namespace {

constexpr size_t kEnoughStatements = 64;
constexpr size_t kMaxStatements = 1024;
constexpr size_t kMaxRetainedBytes = size_t{256} << 20;

}  // namespace

bool CutPolicy::shouldCut(int64_t reachableBuffers) {
  // Single statements repeat in any loop, however irregular.
  if (updatedInPlace_ && !hasLargeStatement_) return true;
  if (statements_ >= kMaxStatements || retainedBytes_ > kMaxRetainedBytes) return true;
  if (places_.size() < statements_) places_.push_back({history_, reachableBuffers});
  if (statements_ < kEnoughStatements) return false;
  if (history_ != anchor_) chooseAnchor();
  return history_ == anchor_;
}

/// If the trace has been here before, anchors the cuts where its loop has the fewest arrays to
/// store: between statements, and outside the functions that the loop calls.
void CutPolicy::chooseAnchor() {
  const auto previous = std::find_if(places_.rbegin() + 1, places_.rend(),
                                     [&](const Place& place) { return place.history == history_; });
  if (previous == places_.rend()) return;
  const auto period = std::ranges::subrange(previous.base(), places_.end());
  // A long formula repeats itself here and there too, but it keeps naming new arrays.
  const bool hasRepeated =
      previous.base() - places_.begin() >= std::ssize(period) &&
      std::ranges::equal(
          period, std::ranges::subrange(previous.base() - std::ssize(period), previous.base()), {},
          &Place::history, &Place::history);
  if (previous->reachableBuffers < places_.back().reachableBuffers && !hasRepeated) return;
  if (std::ranges::contains(period, anchor_, &Place::history)) return;
  anchor_ = std::ranges::min(period, {}, [](const Place& place) {
              return std::tie(place.reachableBuffers, place.history);
            }).history;
}

void CutPolicy::reset(size_t statementsLeft) {
  places_.clear();
  statements_ = statementsLeft;
  retainedBytes_ = 0;
  updatedInPlace_ = false;
  hasLargeStatement_ = false;
}

}  // namespace nf
