// Inner loops with NumPy's calling convention, run here and now over a few elements.
#pragma once

#include <span>

#include "runtime/routine.h"
#include "support/extent.h"

namespace nf {

/// A kernel does more than this many elements sooner, with all its overhead.
inline constexpr int64_t kFewElements = 511;

/// Where one operand is: its first element, and its stride along each axis of the work.
struct Place {
  char* data = nullptr;
  PerAxis<int64_t> strides;
};

/// Runs the loop once for each row of `shape`, which must not be empty. The last place is written.
void runOver(const Shape& shape, Routine::Loop loop, void* data, std::span<const Place> places);

/// The loop that copies, or converts as a kernel does. Null for float16, for a complex number that
/// becomes real, and where a float becomes an integer other than int64.
Routine::Loop conversionLoop(DType from, DType to);

/// Room for a few elements of any type.
class Converted {
 public:
  /// Has `loop` convert the elements at `place` to `dtype`, and points that at the new ones.
  void take(Place& place, Shape shape, Routine::Loop loop, DType dtype);

 private:
  alignas(64) std::array<char, kFewElements * 16> bytes_;
};

}  // namespace nf
