// NumPy's rules for shapes, and the operations that give views.
#pragma once

#include <optional>
#include <span>

#include "array/array.h"

namespace nf {

/// One entry of an index. Only array/selection.h takes those that are arrays.
struct Subscript {
  enum class Kind : uint8_t { Integer, Slice, NewAxis, Ellipsis, Array };
  Kind kind = Kind::Slice;
  std::optional<Extent> start;  ///< Also the integer.
  std::optional<Extent> stop;
  int64_t step = 1;
  const Array* array = nullptr;
};

int normalizeAxis(int64_t axis, int rank);
/// Grows `shape` to the shape that it and `other` broadcast to.
void broadcastInto(Shape& shape, const Shape& other, ErrorKind error = ErrorKind::Value);
/// Checks that `from` can be stretched to `to`.
void requireBroadcastable(const Shape& from, const Shape& to);
/// How far to move along an axis of extent `from`, stretched to `to`, for each step: 0 or 1.
Extent broadcastStep(Extent from, Extent to);

Array subscript(const Array& array, std::span<const Subscript> subscripts);
/// `length` elements along `axis`, from `start`. They must exist.
Array window(const Array& array, int axis, Extent start, Extent length);
/// Axis `i` of the result is axis `sources[i]` of `array`, or a new one of extent 1 for
/// `kNewAxis`. Axes that are left out are fixed at index 0.
Array rearrange(const Array& array, const Axes& sources);
inline constexpr int kNewAxis = -1;

Array transpose(const Array& array, const Axes& permutation);
Array insertAxis(const Array& array, int position);
Array removeAxis(const Array& array, int axis);
Array broadcastTo(const Array& array, const Shape& shape);
/// Other elements of the same buffer, from the same first one. They must exist.
Array restrided(const Array& array, const Shape& shape, const Shape& strides, bool distinct);
/// The real or imaginary parts of a complex array.
Array complexPart(const Array& array, bool imaginary);

/// Works out the one extent that may be -1, and checks the size.
Shape completeShape(Shape shape, Extent size);
/// The same elements in C order and in a complete `shape`, if strides can describe them.
std::optional<Array> reshapedView(const Array& array, const Shape& shape);

}  // namespace nf
