#include "array/views.h"

#include <algorithm>

namespace nf {
namespace {

/// What becomes of one axis: index `start + step * i`, where `i` runs along a new `axis`.
using Substitution = PerAxis<Term>;

Array substitute(const Array& array, const Shape& newShape, const Substitution& substitution) {
  return array.reindexed([&](Shape& shape, PerAxis<Term>& terms) {
    shape = newShape;
    for (Term& term : terms) {
      if (term.axis == Term::kFixed) continue;
      const Term& inner = substitution[term.axis];
      term = {term.start + term.step * inner.start, term.step * inner.step, inner.axis};
    }
  });
}

constexpr Term fixedAt(Extent index) { return {index, 0, Term::kFixed}; }

Extent fromEndIfNegative(Extent index, Extent extent) { return index + less(index, 0) * extent; }

struct Range {
  Extent start;
  Extent length;
  int64_t step;
};

Range normalizeSlice(const Subscript& slice, Extent extent) {
  const int64_t step = slice.step;
  if (step == 0) throw Error(ErrorKind::Value, "slice step cannot be zero");
  const Extent lowest = step > 0 ? 0 : -1;
  const Extent highest = extent + lowest;
  const auto clamp = [&](const std::optional<Extent>& bound, Extent absent) {
    return bound ? min(max(fromEndIfNegative(*bound, extent), lowest), highest) : absent;
  };
  const Extent start = clamp(slice.start, step > 0 ? lowest : highest);
  const Extent stop = clamp(slice.stop, step > 0 ? highest : lowest);
  const Extent distance = max(step > 0 ? stop - start : start - stop, 0);
  if (distance == 0) return {0, 0, 1};
  const int64_t stride = step > 0 ? step : -step;
  return {start, stride == 1 ? distance : floorDivide(distance + (stride - 1), stride), step};
}

/// Whether a view is possible cannot wait until run time, so this throws if it is not settled.
bool holds(Extent condition) { return condition.constant() != 0; }

/// The strides that make `shape` a view of `view`, by matching runs of axes of equal size.
std::optional<Shape> stridesForReshape(const View& view, const Shape& shape) {
  Shape extents;
  Shape strides;
  const Shape all = view.strides();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (holds(equal(view.shape[axis], 1))) continue;
    extents.push_back(view.shape[axis]);
    strides.push_back(all[axis]);
  }
  Shape result(shape.size(), 0);
  int next = 0;
  for (int old = 0; old < extents.size();) {
    const int first = next;
    Extent oldSize = extents[old++];
    Extent newSize = shape[next++];
    while (!holds(equal(oldSize, newSize))) {
      if (holds(less(newSize, oldSize))) {
        newSize = newSize * shape[next++];
      } else {
        if (!holds(equal(strides[old - 1], strides[old] * extents[old]))) return std::nullopt;
        oldSize = oldSize * extents[old++];
      }
    }
    result[next - 1] = strides[old - 1];
    for (int axis = next - 1; axis > first; --axis) result[axis - 1] = result[axis] * shape[axis];
  }
  for (; next > 0 && next < shape.size(); ++next) result[next] = result[next - 1];
  return result;
}

}  // namespace

int normalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw Error(ErrorKind::Axis, "axis is out of bounds");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void broadcastInto(Shape& shape, const Shape& other, ErrorKind error) {
  if (shape.size() < other.size()) {
    Shape longer = other;
    if (!shape.empty()) broadcastInto(longer, shape, error);
    shape = longer;
    return;
  }
  Extent* extent = shape.end() - other.size();
  for (const Extent theirs : other) {
    if (*extent == 1) {
      *extent = theirs;
    } else if (const Extent same = theirs == 1 ? 1 : equal(*extent, theirs); same != 1) {
      const Extent stretches = equal(*extent, 1);
      require(max(same, max(stretches, equal(theirs, 1))), error,
              "operands could not be broadcast together");
      *extent = *extent + stretches * (theirs - *extent);
    }
    ++extent;
  }
}

void requireBroadcastable(const Shape& from, const Shape& to) {
  const char* message = "could not broadcast the input to the output's shape";
  if (from.size() > to.size()) throw Error(ErrorKind::Value, message);
  const Extent* wanted = to.end() - from.size();
  for (const Extent extent : from) {
    if (const Extent same = extent == 1 ? 1 : equal(extent, *wanted); same != 1) {
      require(max(same, equal(extent, 1)), ErrorKind::Value, message);
    }
    ++wanted;
  }
}

Extent broadcastStep(Extent from, Extent to) {
  if (from == 1) return 0;
  return equal(from, to) == 1 ? 1 : 1 - equal(from, 1);
}

Array subscript(const Array& array, std::span<const Subscript> subscripts) {
  using Kind = Subscript::Kind;
  int skipped = array.rank();
  int ellipses = 0;
  for (const Subscript& entry : subscripts) {
    skipped -= entry.kind == Kind::Integer || entry.kind == Kind::Slice ? 1 : 0;
    ellipses += entry.kind == Kind::Ellipsis ? 1 : 0;
  }
  if (skipped < 0) throw Error(ErrorKind::Index, "too many indices for array");
  if (ellipses > 1) throw Error(ErrorKind::Index, "an index can only have a single ellipsis");

  Shape shape;
  Substitution substitution;
  const auto nextExtent = [&] { return array.shape()[substitution.size()]; };
  const auto take = [&](const Range& range) {
    substitution.push_back({range.start, range.step, shape.size()});
    shape.push_back(range.length);
  };
  const auto takeSkipped = [&] {
    for (; skipped > 0; --skipped) take({0, nextExtent(), 1});
  };
  for (const Subscript& entry : subscripts) {
    switch (entry.kind) {
      case Kind::Slice: take(normalizeSlice(entry, nextExtent())); break;
      case Kind::NewAxis: shape.push_back(1); break;
      case Kind::Ellipsis: takeSkipped(); break;
      case Kind::Array: unsupported("an array in a basic index");
      case Kind::Integer:
        substitution.push_back(fixedAt(checkedIndex(entry.start.value_or(0), nextExtent())));
    }
  }
  takeSkipped();
  return substitute(array, shape, substitution);
}

Array window(const Array& array, int axis, Extent start, Extent length) {
  Substitution substitution;
  for (int i = 0; i < array.rank(); ++i) substitution.push_back({i == axis ? start : 0, 1, i});
  Shape shape = array.shape();
  shape[axis] = length;
  return substitute(array, shape, substitution);
}

Array rearrange(const Array& array, const Axes& sources) {
  Shape shape;
  Substitution substitution(array.rank(), fixedAt(0));
  for (const int source : sources) {
    if (source != kNewAxis) substitution[source] = {0, 1, shape.size()};
    shape.push_back(source == kNewAxis ? 1 : array.shape()[source]);
  }
  return substitute(array, shape, substitution);
}

Array transpose(const Array& array, const Axes& permutation) {
  Axes sources;
  for (const int axis : permutation) sources.push_back(normalizeAxis(axis, array.rank()));
  if (!std::ranges::is_permutation(sources, cOrder(array.rank()))) {
    throw Error(ErrorKind::Value, "axes don't match array");
  }
  return rearrange(array, sources);
}

Array insertAxis(const Array& array, int position) {
  Axes sources = cOrder(array.rank());
  sources.push_back(kNewAxis);
  std::rotate(sources.begin() + position, sources.end() - 1, sources.end());
  return rearrange(array, sources);
}

Array removeAxis(const Array& array, int axis) {
  Axes sources;
  for (int i = 0; i < array.rank(); ++i) {
    if (i != axis) sources.push_back(i);
  }
  return rearrange(array, sources);
}

Array broadcastTo(const Array& array, const Shape& shape) {
  for (const Extent extent : shape) {
    require(less(-1, extent), ErrorKind::Value, "negative dimensions are not allowed");
  }
  requireBroadcastable(array.shape(), shape);
  (void)(product(shape) * bytesOf(array.dtype()));  // Throws if it is too big.
  Substitution substitution;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int target = shape.size() - array.rank() + axis;
    const Extent step = broadcastStep(array.shape()[axis], shape[target]);
    substitution.push_back(step == 0 ? fixedAt(0) : Term{0, step, target});
  }
  Array result = substitute(array, shape, substitution);
  result.setWritable(false);
  return result;
}

Array restrided(const Array& array, const Shape& shape, const Shape& strides, bool distinct) {
  const View& view = array.view();
  Strided elements{array.dtype(), view.offset(),        shape,
                   strides,       cOrder(shape.size()), distinct && view.layout().distinct};
  if (std::ranges::all_of(strides, &Extent::isConstant)) {
    elements.order = Strided::of(array.dtype(), 0, Shape(shape.size(), 1), strides).order;
  }
  return Array::in(view.buffer, elements, array.isWritable());
}

Array complexPart(const Array& array, bool imaginary) {
  View view = array.view();
  Layout layout = view.layout();
  layout.dtype = realOf(layout.dtype);
  layout.offset = layout.offset + (imaginary ? bytesOf(layout.dtype) : 0);
  layout.dense = false;
  view.otherLayout = std::make_shared<const Layout>(layout);
  return Array(std::move(view), array.isWritable());
}

Shape completeShape(Shape shape, Extent size) {
  const char* message = "cannot reshape the array into this shape";
  Extent* unknown = std::ranges::find(shape, Extent(-1));
  if (unknown != shape.end()) *unknown = 1;
  for (const Extent extent : shape) require(less(-1, extent), ErrorKind::Value, message);
  if (unknown != shape.end()) {
    require(less(0, product(shape)), ErrorKind::Value, message);
    *unknown = floorDivide(size, product(shape));
  }
  require(equal(product(shape), size), ErrorKind::Value, message);
  return shape;
}

std::optional<Array> reshapedView(const Array& array, const Shape& shape) {
  if (shape == array.shape()) return array;
  const View& view = array.view();
  if (view.isContiguous()) {
    const Strided dense{
        array.dtype(),        view.offset(), shape, denseStrides(array.dtype(), shape),
        cOrder(shape.size()), true};
    return Array::in(view.buffer, dense, array.isWritable());
  }
  const std::optional<Shape> strides = stridesForReshape(view, shape);
  if (!strides) return std::nullopt;
  if (shape.size() == 1) {  // It needs no sorting, and so no constants.
    return Array::in(view.buffer,
                     {array.dtype(), view.offset(), shape, *strides, {0}, view.layout().distinct},
                     array.isWritable());
  }
  return Array::in(view.buffer, Strided::of(array.dtype(), view.offset(), shape, *strides),
                   array.isWritable());
}

}  // namespace nf
