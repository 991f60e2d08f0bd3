// The code of `nf.atomic` for a vector of a CPU's threads.
#pragma once

#include "codegen/lanes.h"

namespace nf::codegen {

/// What keeps other cores away from an element.
enum class Exclusion : uint8_t {
  None,  ///< They cannot reach it.
  Instructions,
  /// One lock serves a whole run of elements. All of a kernel's updates must then take them.
  Locks,
};

struct LaneUpdate {
  llvm::StringRef function;
  Num value;
  Num expected;
  Num mask;  ///< Absent for one lane.
  bool givesOld;
  Exclusion exclusion;

  /// Gives what the elements were, if `givesOld`.
  Num apply(const Pointer& base, const Lanes& offsets) const;
};

/// A core's own copy of a small array that only gets sums. Cores would otherwise fight over the
/// cache lines of a histogram.
struct OwnSums {
  Pointer original;
  Pointer copy;
  Num bytes;  ///< 0 if the copy is not used. One spare element follows.
  DType dtype;

  void clear() const;
  void add(const LaneUpdate& update, const Lanes& offsets) const;
  void addToOriginal(Exclusion exclusion) const;
};

}  // namespace nf::codegen
