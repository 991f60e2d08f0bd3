#pragma once

#include <string>

#include "runtime/device.h"
#include "runtime/footprint.h"
#include "runtime/launch.h"

namespace nf {

/// The last two are the user's own, which a device runs as runtime/thread_abi.h describes. A
/// checked one may fail.
enum class KernelKind : uint8_t { Array, Threads, CheckedThreads };

class Kernel {
 public:
  virtual ~Kernel() = default;

  KernelKind kind = KernelKind::Array;
  KernelShape shape;
  /// A letter for each buffer: 'w' if it is written to, and otherwise 'r'.
  std::string uses;
  KernelCode code;
  /// The work still to be launched before `improve` is due.
  double workUntilImproved = 0;

  /// Loads or compiles better code than `code`, and sets `workUntilImproved` anew.
  virtual void improve() = 0;
  virtual const DeviceCode& codeFor(Device& device) = 0;
  virtual const std::string& name() const = 0;
  virtual const std::string& text() const = 0;
  virtual const Addressing& addressing() = 0;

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
