#pragma once

#include <string>

#include "runtime/device.h"
#include "runtime/launch.h"

namespace nf {

class Kernel {
 public:
  virtual ~Kernel() = default;

  KernelShape shape;
  /// A letter for each buffer: 'w' if it is written to, and otherwise 'r'.
  std::string uses;
  KernelCode code;
  /// The work still to be launched before `improve` is due.
  double workUntilImproved = 0;

  /// Loads or compiles better code than `code`, and sets `workUntilImproved` anew.
  virtual void improve() = 0;
  virtual const DeviceCode& codeFor(Device& device) = 0;

  /// Of a launch on the CPU, given the extents of its loops.
  Grid gridFor(const int64_t* extents) const {
    int64_t kept = 1;
    int64_t reduced = 1;
    for (int loop = 0; loop < shape.rank; ++loop) {
      (isReduced(shape.nest, shape.rank, shape.reducedLoops, loop) ? reduced : kept) *=
          extents[loop];
    }
    return {shape, kept, reduced};
  }
};

}  // namespace nf
