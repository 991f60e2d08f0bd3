#include "array/joining.h"

#include <vector>

#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/recorder.h"
#include "array/views.h"

namespace nf {

Array concatenate(std::span<const Array> arrays, int64_t axis) {
  if (arrays.empty()) throw Error(ErrorKind::Value, "need at least one array to concatenate");
  Shape shape = arrays.front().shape();
  const int joined = normalizeAxis(axis, shape.size());
  shape[joined] = 0;
  for (const Array& array : arrays) {
    const char* message = "the arrays' shapes must match except along the joined axis";
    if (array.rank() != shape.size()) throw Error(ErrorKind::Value, message);
    for (int i = 0; i < shape.size(); ++i) {
      if (i != joined) require(equal(array.shape()[i], shape[i]), ErrorKind::Value, message);
    }
    shape[joined] = shape[joined] + array.shape()[joined];
  }
  const std::vector<Input> inputs(arrays.begin(), arrays.end());
  Array result = Array::empty(commonType(inputs), shape, concatenationOrder(arrays));
  Extent start = 0;
  for (const Array& array : arrays) {
    assign(window(result, joined, start, array.shape()[joined]), array);
    start = start + array.shape()[joined];
  }
  return result;
}

Array stack(std::span<const Array> arrays, int64_t axis) {
  std::vector<Array> expanded;
  for (const Array& array : arrays) {
    expanded.push_back(insertAxis(array, normalizeAxis(axis, array.rank() + 1)));
  }
  return concatenate(expanded, axis);
}

Array roll(const Array& array, const Shape& shifts) {
  const Axes order = copyOrder(array, 'K');
  std::optional<Array> result;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Extent extent = array.shape()[axis];
    if (extent == 0) continue;
    const Extent first = remainder(0 - shifts[axis], extent);
    if (first == 0) continue;
    const Array rolled = Array::empty(array.dtype(), array.shape(), order);
    const Action action{.kind = Action::Kind::Roll,
                        .dtype = array.dtype(),
                        .axis = static_cast<uint8_t>(axis),
                        .shift = first};
    record(action, rolled, {result ? *result : array});
    result = rolled;
  }
  return result ? *result : copy(array, 'K');
}

}  // namespace nf
