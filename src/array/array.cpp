#include "array/array.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "array/recorder.h"

namespace nf {

Strided Strided::of(DType dtype, Extent offset, const Shape& shape, const Shape& strides) {
  Strided elements{dtype, offset, shape, strides, cOrder(shape.size()), true};
  const auto width = [&](int axis) { return std::abs(strides[axis].constant()); };
  std::ranges::sort(elements.order, [&](int a, int b) {
    return width(a) != width(b) ? width(a) > width(b) : a < b;
  });
  int64_t span = bytesOf(dtype);
  for (const int axis : elements.order | std::views::reverse) {
    if (shape[axis].constant() <= 1 || width(axis) == 0) continue;
    elements.distinct &= width(axis) >= span;
    span += (shape[axis].constant() - 1) * width(axis);
  }
  return elements;
}

bool Strided::isDense() const {
  Extent expected = bytesOf(dtype);
  for (const int axis : order | std::views::reverse) {
    if (shape[axis] == 0 || shape[axis] == 1 || strides[axis] == 0) continue;
    if (strides[axis] != expected) return false;
    expected = expected * shape[axis];
  }
  return true;
}

void Strided::makeDense() {
  Extent stride = bytesOf(dtype);
  for (const int axis : order | std::views::reverse) {
    if (strides[axis] == 0) continue;
    strides[axis] = stride;
    if (shape[axis] != 0) stride = stride * shape[axis];
  }
}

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
  if (std::ranges::contains(shape, Extent(0))) return true;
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

Strided View::strided() const {
  Strided elements{dtype(), offset(), shape, strides(), {}, layout().distinct};
  const auto add = [&](int axis) {
    if (axis != Term::kFixed && !std::ranges::contains(elements.order, axis)) {
      elements.order.push_back(axis);
    }
  };
  for (const Term& term : terms) add(term.axis);
  for (int axis = 0; axis < rank(); ++axis) add(axis);
  return elements;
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
  view.buffer->hasLayout = true;
  if (Stager* stager = Stager::active()) stager->allocate(view.buffer);
  return Array(std::move(view));
}

Array Array::empty(DType dtype, const Shape& shape) {
  return empty(dtype, shape, cOrder(shape.size()));
}

Array Array::adopt(Storage storage, const Strided& elements, bool writable) {
  const BufferRef buffer = BufferRef::make();
  buffer->storage = std::move(storage);
  buffer->readOnly = !writable;
  return in(buffer, elements, writable);
}

Array Array::in(const BufferRef& buffer, const Strided& elements, bool writable) {
  View view{buffer, nullptr, elements.shape, {}};
  Layout layout{elements.dtype, elements.offset, {}, {}, elements.isDense(), elements.distinct};
  for (const int axis : elements.order) {
    if (elements.strides[axis] == 0) continue;
    layout.extents.push_back(elements.shape[axis]);
    layout.strides.push_back(elements.strides[axis]);
    view.terms.push_back({0, 1, axis});
  }
  if (!std::exchange(buffer->hasLayout, true)) buffer->layout = layout;
  if (layout != buffer->layout) view.otherLayout = std::make_shared<const Layout>(layout);
  return Array(std::move(view), writable);
}

void Array::becameUnreachable() noexcept {
  --reachable_;
  if (buffer().hasPendingUse) trace().noteUnreachable(buffer());
}

}  // namespace nf
