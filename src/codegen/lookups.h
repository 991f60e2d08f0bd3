// Memory accesses whose addresses come from data.
#pragma once

#include "codegen/memory.h"

namespace nf::codegen {

/// Where one vector of points finds its elements: lane `i` at `base + i * step + offsets[i]`.
struct Places {
  Pointer base;
  Step step;
  Num offsets;  ///< A scalar if it is the same in every lane.
  int lanes;
  Num mask;
};

Num loadAt(const Places& places, DType dtype);
/// As `nf.scatter`, lane after lane.
void updateAt(const Places& places, DType dtype, Elementwise op, const Num& value);

/// How many of `count` sorted elements are less than `key`, or with `right` not greater.
Num bisect(const Pointer& first, const Num& stride, const Num& count, const Num& key, bool right);

}  // namespace nf::codegen
