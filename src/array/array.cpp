#include "array/array.h"

#include <algorithm>
#include <cstdlib>

#include "array/trace.h"

namespace nf {
namespace {

int64_t reachable = 0;

/// Fills in `view`'s index function and gives the layout that it indexes.
Layout describe(View& view, DType dtype, Extent offset, const Shape& shape, const Shape& strides) {
  view.shape = shape;
  Axes order;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 0) order.push_back(axis);
  }
  const auto width = [&](int axis) { return std::abs(strides[axis].constant()); };
  std::ranges::sort(
      order, [&](int a, int b) { return width(a) != width(b) ? width(a) > width(b) : a < b; });

  Layout layout{dtype, offset, {}, {}};
  for (const int axis : order) {
    layout.extents.push_back(shape[axis]);
    layout.strides.push_back(strides[axis]);
    view.terms.push_back({0, 1, axis});
  }
  int64_t span = bytesOf(dtype);
  for (int dim = order.size() - 1; dim >= 0; --dim) {
    const int64_t extent = layout.extents[dim].constant();
    if (extent <= 1) continue;
    layout.dense &= layout.strides[dim] == span;
    layout.distinct &= width(order[dim]) >= span;
    span += (extent - 1) * width(order[dim]);
  }
  return layout;
}

}  // namespace

Axes cOrder(int rank) {
  Axes order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Axes fortranOrder(int rank) {
  Axes order = cOrder(rank);
  std::ranges::reverse(order);
  return order;
}

Shape denseStrides(DType dtype, const Shape& shape) {
  Shape strides = shape;
  Extent stride = bytesOf(dtype);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    if (shape[axis] != 0) stride = stride * shape[axis];
  }
  return strides;
}

Extent View::offset() const {
  const Layout& grid = layout();
  Extent result = grid.offset;
  for (int dim = 0; dim < terms.size(); ++dim) {
    result = result + terms[dim].start * grid.strides[dim];
  }
  return result;
}

Shape View::strides() const {
  const Layout& grid = layout();
  Shape result(rank(), 0);
  for (int dim = 0; dim < terms.size(); ++dim) {
    const Term& term = terms[dim];
    if (term.axis != Term::kFixed) {
      result[term.axis] = result[term.axis] + term.step * grid.strides[dim];
    }
  }
  return result;
}

bool View::isContiguous(bool fortran) const {
  if (std::ranges::count(shape, Extent(0)) > 0) return true;
  const Shape actual = strides();
  Extent expected = bytesOf(dtype());
  for (int i = 0; i < rank(); ++i) {
    const int axis = fortran ? i : rank() - 1 - i;
    if (shape[axis] == 1) continue;
    if (actual[axis] != expected) return false;
    expected = expected * shape[axis];
  }
  return true;
}

bool View::hasDistinctElements() const {
  unsigned followed = 0;
  for (const Term& term : terms) {
    if (term.axis != Term::kFixed) followed |= 1U << term.axis;
  }
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && (followed & (1U << axis)) == 0) return size() == 0;
  }
  return layout().distinct;
}

bool View::isSameAs(const View& other) const {
  return buffer == other.buffer && shape == other.shape && terms == other.terms &&
         (otherLayout == other.otherLayout || layout() == other.layout());
}

Array Array::empty(DType dtype, const Shape& shape, const Axes& order) {
  View view{BufferRef::make(), nullptr, shape, {}};
  Layout& layout = view.buffer->layout;
  layout.dtype = dtype;
  bool isEmpty = false;
  for (const int axis : order) {
    layout.extents.push_back(shape[axis]);
    view.terms.push_back({0, 1, axis});
    isEmpty |= shape[axis] == 0;
  }
  layout.strides = denseStrides(dtype, layout.extents);
  if (isEmpty) layout.strides = Shape(shape.size(), 0);
  ++reachable;
  return Array(std::move(view));
}

Array Array::empty(DType dtype, const Shape& shape) {
  return empty(dtype, shape, cOrder(shape.size()));
}

Array Array::adopt(Storage storage, DType dtype, Extent offset, const Shape& shape,
                   const Shape& strides) {
  View view{BufferRef::make(), nullptr, {}, {}};
  view.buffer->layout = describe(view, dtype, offset, shape, strides);
  view.buffer->storage = std::move(storage);
  ++reachable;
  return Array(std::move(view));
}

Array Array::restrided(DType dtype, Extent offset, const Shape& shape, const Shape& strides) const {
  View view{view_.buffer, nullptr, {}, {}};
  const Layout layout = describe(view, dtype, offset, shape, strides);
  if (layout != buffer().layout) view.otherLayout = std::make_shared<const Layout>(layout);
  return Array(std::move(view), writable_);
}

int64_t Array::reachableBuffers() { return reachable; }

void Array::becameUnreachable() noexcept {
  --reachable;
  if (buffer().hasPendingUse) trace().noteUnreachable(buffer());
}

}  // namespace nf
