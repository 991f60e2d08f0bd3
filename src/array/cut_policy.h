// When to run the trace although nobody has asked for a value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace nf {

/// A plan is worth making only if the same trace comes again, so a loop must be cut at the same
/// place in every iteration. Places are told apart by a hash of the statements just before them.
class CutPolicy {
 public:
  void noteStatement(uint64_t signature, int64_t points, bool updatesInPlace) {
    history_ = (history_ << kHistoryShift) + (signature * kGoldenRatio);
    ++statements_;
    updatedInPlace_ |= updatesInPlace;
    hasLargeStatement_ |= points >= kLargePoints;
  }
  /// Memory that would be free by now but for the trace.
  void noteRetained(size_t bytes) { retainedBytes_ += bytes; }

  /// Asked between operations, with the number of buffers that the program can reach.
  bool shouldCut(int64_t reachableBuffers);
  void reset(size_t statementsLeft);

 private:
  /// The history forgets a statement after 64 / 4 more.
  static constexpr int kHistoryShift = 4;
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  /// Smaller arrays stay in the cache from one statement to the next, fused or not.
  static constexpr int64_t kLargePoints = 1 << 15;

  struct Place {
    uint64_t history;
    int64_t reachableBuffers;
  };
  void chooseAnchor();

  uint64_t history_ = 0;
  uint64_t anchor_ = 0;
  std::vector<Place> places_;
  size_t statements_ = 0;
  size_t retainedBytes_ = 0;
  bool updatedInPlace_ = false;
  bool hasLargeStatement_ = false;
};

}  // namespace nf
