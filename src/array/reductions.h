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
Array mean(const Array& array, const ReduceOver& over, std::optional<DType> dtype);
Array variance(const Array& array, const ReduceOver& over, Extent ddof);

}  // namespace nf
