#pragma once

#include <bitset>
#include <optional>

#include "array/array.h"
#include "support/operations.h"

namespace nf {

struct ReduceOver {
  std::bitset<kMaxRank> axes;
  bool keepAxes = false;
};

/// `sum`, `prod`, `min` or `max`, in `dtype` or else in the type that NumPy would choose.
Array reduce(Reduction kind, const Array& array, const ReduceOver& over,
             std::optional<DType> dtype = std::nullopt);
/// `argmin` or `argmax`. Over several axes, it gives a position in their C order.
Array findPosition(Reduction kind, const Array& array, const ReduceOver& over);
/// The least or the greatest element as an int64, or the opposite limit if there is none.
Array extremeOf(Reduction kind, const Array& integers);
/// `reduce` and `accumulate` of any binary ufunc.
Array reduce(Elementwise op, const Array& array, const ReduceOver& over,
             std::optional<DType> dtype);
Array accumulate(Elementwise op, const Array& array, int axis, std::optional<DType> dtype);
Array mean(const Array& array, const ReduceOver& over, std::optional<DType> dtype);
Array variance(const Array& array, const ReduceOver& over, Extent ddof);

}  // namespace nf
