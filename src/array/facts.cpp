#include "array/facts.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "array/elementwise.h"
#include "array/recorder.h"
#include "array/reductions.h"
#include "array/routines.h"

namespace nf {

struct Facts {
  struct About {
    /// The view, without the reference that would keep its buffer alive.
    std::shared_ptr<const Layout> layout;
    Shape shape;
    PerAxis<Term> terms;
    Bounds bounds;
    /// It has no work pending, so dropping it never changes the trace.
    std::optional<Array> positions;
  };
  std::vector<About> views;
};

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
      const Layout& layout = known.layout ? *known.layout : buffer.layout;
      if (known.shape == view.shape && known.terms == view.terms && layout == view.layout()) {
        return known;
      }
    }
  }
  Facts::About found{view.otherLayout, view.shape, view.terms};
  find(found);
  if (buffer.isShared()) return found;
  if (!buffer.facts) buffer.facts = std::make_shared<Facts>();
  if (Stager* stager = Stager::active()) stager->noteFacts(view.buffer);
  std::vector<Facts::About>& views = buffer.facts->views;
  if (views.size() == kMostViews) views.erase(views.begin());
  return views.emplace_back(std::move(found));
}

Extent clamped(int64_t value) { return std::clamp(value, 1 - Extent::kLimit, Extent::kLimit - 1); }

/// The element of an int64 array without axes.
Extent valueOf(const Array& array) {
  if (Stager* stager = Stager::active()) return stager->extentOf(stager->load(array));
  return clamped(*reinterpret_cast<const int64_t*>(trace().dataForReading(array)));
}

/// The loop of a routine (n)->(m), where m is the number of true elements.
void findPositions(char** operands, const intptr_t* extents, const intptr_t*, void*) {
  const char* mask = operands[0];
  auto* next = reinterpret_cast<int64_t*>(operands[1]);
  const int64_t* end = next + extents[2];
  int64_t position = 0;
  for (; position + 8 <= extents[1] && next + 8 <= end; position += 8) {
    uint64_t word = 0;
    std::memcpy(&word, mask + position, sizeof word);
    if (word == 0) continue;
    for (int64_t i = position; i < position + 8; ++i) {
      *next = i;
      next += mask[i] != 0 ? 1 : 0;
    }
  }
  for (; position < extents[1] && next != end; ++position) {
    if (mask[position] != 0) *next++ = position;
  }
  std::fill_n(next, end - next, 0);  // Another thread may have changed a shared mask.
}

}  // namespace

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

Array positionsOf(const Array& mask) {
  static const int32_t routine = addRoutine({"nonzero",
                                             findPositions,
                                             nullptr,
                                             {{DType::Bool, {0}}, {DType::Int64, {1}}},
                                             Routine::Kind::Rows,
                                             4});
  const auto find = [&](Facts::About& about) {
    const Array flat = ravel(mask);
    const Extent count = max(valueOf(reduce(Reduction::Sum, flat, {.axes = 1})), 0);
    about.positions = Array::empty(DType::Int64, {count});
    callRoutine(routine, std::array{flat}, *about.positions);
    if (Stager::active() == nullptr) trace().dataForReading(*about.positions);
  };
  return *factsAbout(mask, find).positions;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace nf
