// What is known about an array's values, until it next changes: what must be found out at once, to
// check an index or to size a result, and how the values came about. So a loop over the same
// indexes or mask asks only once.
#pragma once

#include <functional>
#include <vector>

#include "array/array.h"

namespace nf {

/// `least` is greater than `most` if there are no elements.
struct Bounds {
  Extent least;
  Extent most;
};

/// A view without the reference that would keep its buffer alive.
struct Selector {
  explicit Selector(const View& view)
      : layout(view.otherLayout), shape(view.shape), terms(view.terms) {}
  bool selectsLike(const View& view) const;

  std::shared_ptr<const Layout> layout;
  Shape shape;
  PerAxis<Term> terms;
};

struct Origin;

struct Facts {
  struct About {
    Selector view;
    Bounds bounds;
    /// It has no work pending, so dropping it never changes the trace.
    std::shared_ptr<const Array> positions;
  };
  Buffer* buffer;
  std::vector<About> views;
  std::shared_ptr<const Origin> origin;  ///< See array/masks.h.
};

/// Null for memory that other code may change.
std::shared_ptr<Facts> factsOf(const Array& array);

/// Of integers, converted to int64.
Bounds boundsOf(const Array& integers);

/// What is known about the array, to which `find` adds if nothing is. That gives whether it is
/// worth keeping.
Facts::About factsAbout(const Array& array, const std::function<bool(Facts::About&)>& find);
/// The element of an int64 array without axes.
Extent valueOf(const Array& array);

}  // namespace nf
