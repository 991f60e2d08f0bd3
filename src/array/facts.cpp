#include "array/facts.h"

#include <algorithm>
#include <vector>

#include "array/recorder.h"
#include "array/reductions.h"

namespace nf {

namespace {

/// Enough for the columns of a table of neighbours, or for a mask in each direction of a lattice.
constexpr size_t kMostViews = 32;
/// Looking at so few indexes costs less than a launch, and leaves the pending work alone.
constexpr int64_t kFewIndexes = 2048;

Extent clamped(int64_t value) { return std::clamp(value, 1 - Extent::kLimit, Extent::kLimit - 1); }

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

Facts::About factsAbout(const Array& array, const std::function<bool(Facts::About&)>& find) {
  const View& view = array.view();
  Buffer& buffer = array.buffer();
  if (buffer.facts) {
    for (const Facts::About& known : buffer.facts->views) {
      if (known.view.selectsLike(view)) return known;
    }
  }
  Facts::About found{Selector(view)};
  const std::shared_ptr<Facts> facts = find(found) ? factsOf(array) : nullptr;
  if (!facts) return found;
  std::vector<Facts::About>& views = facts->views;
  if (views.size() == kMostViews) views.erase(views.begin());
  return views.emplace_back(std::move(found));
}

Extent valueOf(const Array& array) {
  if (Stager* stager = Stager::active()) return stager->extentOf(stager->load(array));
  return clamped(*reinterpret_cast<const int64_t*>(trace().dataForReading(array)));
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
                      return true;
                    })
      .bounds;
}

}  // namespace nf
