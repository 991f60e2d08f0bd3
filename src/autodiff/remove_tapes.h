#pragma once

#include "autodiff/tape.h"

namespace nf::autodiff {

struct TapeSize {
  mlir::Operation* loop;  ///< What the loop has become.
  /// For each iteration, if it is not ragged. They can be computed before the loop.
  Values bytes;
  bool isRagged = false;
};

/// Removes the pushes inside a loop that runs at most `capacity` times. That leaves pushes of
/// buffers and lists in the loop's own block.
TapeSize removeTapesIn(Tape& tape, mlir::Operation* loop, mlir::Value capacity);

}  // namespace nf::autodiff
