#include "array/positions.h"

#include <algorithm>

#include "array/at_once.h"
#include "array/elementwise.h"
#include "array/facts.h"
#include "array/recorder.h"
#include "array/reductions.h"
#include "array/routines.h"
#include "array/views.h"

namespace nf {
namespace {

/// The most in one list on the host, and in all the lists that are kept there for another use.
constexpr int64_t kMostPositions = int64_t{1} << 23;

int64_t keptPositions = 0;

Extent countOf(const Array& flat) {
  if (const auto stored = storedMask(flat)) return countTrue(*stored);
  return max(valueOf(reduce(Reduction::Sum, flat, {.axes = 1})), 0);
}

bool isOnHost(const Array& array) {
  return Stager::active() == nullptr && array.buffer().device == nullptr;
}

}  // namespace

int32_t positionsRoutine() {
  static const int32_t routine = addRoutine({std::string(kPositionsRoutine),
                                             findPositions,
                                             nullptr,
                                             {{DType::Bool, {0}}, {DType::Int64, {1}}},
                                             Routine::Kind::Rows,
                                             4});
  return routine;
}

Array positionsOf(const Array& mask) {
  const auto find = [&](Facts::About& about) {
    const Array flat = ravel(mask);
    const Array positions = Array::empty(DType::Int64, {countOf(flat)});
    callRoutine(positionsRoutine(), std::array{flat}, positions);
    if (Stager::active() == nullptr) trace().storageForReading(positions);
    const int64_t counted = isOnHost(mask) ? positions.size().constant() : 0;
    about.positions.reset(new Array(positions), [counted](const Array* own) {
      keptPositions -= counted;
      delete own;
    });
    return (keptPositions += counted) <= kMostPositions;
  };
  return *factsAbout(mask, find).positions;
}

std::optional<Slabs> Slabs::of(const Array& mask) {
  if (!isOnHost(mask) || mask.size().constant() <= kMostPositions) return std::nullopt;
  // A list that has been kept is short enough, so there is no need to count again.
  if (factsAbout(mask, [](Facts::About&) { return false; }).positions) return std::nullopt;
  Slabs slabs(ravel(mask));
  trace().storageForReading(slabs.flat_);
  for (int64_t number = 0; number * kMostPositions < mask.size().constant(); ++number)
    slabs.starts_.push_back(slabs.count() + countOf(slabs.slab(number)).constant());
  return slabs.count() > kMostPositions ? std::optional(std::move(slabs)) : std::nullopt;
}

Array Slabs::slab(int64_t number) const {
  const int64_t first = number * kMostPositions;
  return window(flat_, 0, first, std::min(kMostPositions, flat_.size().constant() - first));
}

void Slabs::forEach(const std::function<void(const Array&, int64_t)>& record) const {
  // With memory from the start it is no temporary, which the compiler would keep for each slab.
  const Array list = Array::empty(DType::Int64, {kMostPositions});
  trace().storageForReading(list);
  for (int64_t number = 0; number + 1 < std::ssize(starts_); ++number) {
    const Array own = window(list, 0, 0, starts_[number + 1] - starts_[number]);
    callRoutine(positionsRoutine(), std::array{slab(number)}, own);
    record(elementwise(Elementwise::Add, {own, Scalar::count(number * kMostPositions)}),
           starts_[number]);
  }
}

}  // namespace nf
