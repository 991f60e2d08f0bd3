// The one overlap analysis: what memory a statement touches, and whether two accesses can meet.
#pragma once

#include <cstdint>
#include <vector>

#include "dialect/index_analysis.h"

namespace nf::ir {

/// The memory that a loop nest reads or writes through one index function.
struct Access {
  mlir::Value buffer;
  /// As `IndexAnalysis::locate` gives it. Its value is null for the whole buffer.
  Element element;
  Index space;
  bool writes = false;
  /// It happens point by point, in a kernel over `space`.
  bool pointwise = false;
  ReadOp read;  ///< In a footprint, the `nf.read` that it is for, if any.
};

enum class Overlap : uint8_t {
  None,
  /// Each point touches the same element in both, and no other point touches that element.
  SamePoint,
  Possible,
};

/// All of `view`.
Access accessTo(IndexAnalysis& analysis, mlir::Value view, bool writes);
/// All that a read may read, or that a statement other than a swap may write.
Access accessOf(IndexAnalysis& analysis, mlir::Operation* op);
/// At least one of the two must be a write.
Overlap overlapOf(const IndexAnalysis& analysis, const Access& a, const Access& b);

/// What a statement does once its value is computed in place, from its reads onward.
struct Footprint {
  Index space;  ///< The loop nest of an `nf.write` or `nf.scatter`.
  /// The reduction that it writes, if any.
  ReduceOp reduce;
  std::vector<Access> accesses;  ///< The first is a write.
  int operations = 0;            ///< At each point.
};

/// Whether `op` is an `nf.write`, `nf.scatter`, `nf.routine` or `nf.swap`.
bool isStatement(mlir::Operation* op);
/// Whether it gives a value from the view that is its first operand.
bool isRead(mlir::Operation* op);
/// Whether statements must stay on their side of `op`, which is none itself.
bool isBarrier(mlir::Operation* op);
/// Whether `barrier`, or anything inside it, may change what `buffer` holds.
bool mayWrite(const IndexAnalysis& analysis, mlir::Operation* barrier, mlir::Value buffer);
Footprint footprintOf(IndexAnalysis& analysis, mlir::Operation* statement);

/// The element that a write computes at each point of its loop nest, and that nest.
std::pair<Element, Index> loopNestOf(IndexAnalysis& analysis, mlir::Value written);

}  // namespace nf::ir
