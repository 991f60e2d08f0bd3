#include "array/facts.h"

#include <algorithm>
#include <vector>

#include "array/at_once.h"
#include "array/elementwise.h"
#include "array/recorder.h"
#include "array/reductions.h"
#include "array/routines.h"

namespace nf {

namespace {

/// Enough for the columns of a table of neighbours, or for a mask in each direction of a lattice.
constexpr size_t kMostViews = 32;
/// Looking at so few indexes costs less than a launch, and leaves the pending work alone.
constexpr int64_t kFewIndexes = 2048;

template <class Find>
Facts::About factsAbout(const Array& array, Find find) {
  const View& view = array.view();
  Buffer& buffer = array.buffer();
  if (buffer.facts) {
    for (const Facts::About& known : buffer.facts->views) {
      if (known.view.selectsLike(view)) return known;
    }
  }
  Facts::About found{Selector(view)};
  find(found);
  const std::shared_ptr<Facts> facts = factsOf(array);
  if (!facts) return found;
  std::vector<Facts::About>& views = facts->views;
  if (views.size() == kMostViews) views.erase(views.begin());
  return views.emplace_back(std::move(found));
}

Extent clamped(int64_t value) { return std::clamp(value, 1 - Extent::kLimit, Extent::kLimit - 1); }

/// The element of an int64 array without axes.
Extent valueOf(const Array& array) {
  if (Stager* stager = Stager::active()) return stager->extentOf(stager->load(array));
  return clamped(*reinterpret_cast<const int64_t*>(trace().dataForReading(array)));
}

}  // namespace

bool Selector::selectsLike(const View& view) const {
  return shape == view.shape && terms == view.terms &&
         (layout ? *layout : view.buffer->layout) == view.layout();
}

std::shared_ptr<Facts> factsOf(const Array& array) {
  Buffer& buffer = array.buffer();
  if (buffer.isShared()) return nullptr;
  if (!buffer.facts) buffer.facts = std::make_shared<Facts>(Facts{&buffer});
  if (Stager* stager = Stager::active()) stager->noteFacts(array.view().buffer);
  return buffer.facts;
}

Bounds boundsOf(const Array& integers) {
  const Bounds none{Extent::kLimit - 1, 1 - Extent::kLimit};
  if (integers.size() == 0) return none;
  if (Stager::active() == nullptr && !integers.buffer().hasPendingWrite &&
      integers.dtype() == DType::Int64 && integers.size().constant() <= kFewIndexes &&
      integers.view().isContiguous()) {
    const auto [least, most] = std::ranges::minmax(
        std::span(reinterpret_cast<const int64_t*>(trace().dataForReading(integers)),
                  integers.size().constant()));
    return {clamped(least), clamped(most)};
  }
  return factsAbout(integers,
                    [&](Facts::About& about) {
                      const Array least = extremeOf(Reduction::Min, integers);
                      const Array most = extremeOf(Reduction::Max, integers);
                      about.bounds = {valueOf(least), valueOf(most)};
                    })
      .bounds;
}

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
    const auto stored = storedMask(flat);
    const Extent count =
        stored ? countTrue(*stored) : max(valueOf(reduce(Reduction::Sum, flat, {.axes = 1})), 0);
    about.positions = Array::empty(DType::Int64, {count});
    callRoutine(positionsRoutine(), std::array{flat}, *about.positions);
    if (Stager::active() == nullptr) trace().storageForReading(*about.positions);
  };
  return *factsAbout(mask, find).positions;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace nf
