// Runs a kernel's body over a range of points, a vector at a time.
#pragma once

#include <unordered_map>

#include "codegen/memory.h"
#include "codegen/sliding_window.h"
#include "dialect/control.h"

namespace nf::codegen {

/// Consecutive loops of a nest, taken together as one flat range.
struct Loops {
  size_t first;
  size_t count;
};

struct Cursor {
  Num position;  ///< In the flat range.
  Nums indexes;  ///< The same place, in each loop.
};

/// One vector of points.
struct Points {
  Num position;  ///< Of lane 0.
  Num offset;    ///< The same, from the start of the segment.
  Num mask;      ///< Absent if every lane is a point.
};

/// The branch that gives the interior code of its own. Null if there is none.
mlir::scf::IfOp interiorOf(ir::KernelOp kernel);

/// Whether the segments of a walk over `walked` may end elsewhere at each point of `others`.
bool segmentsDependOn(ir::KernelOp kernel, Loops walked, Loops others);

/// A range is cut into segments at the end of each row and wherever a comparison of indexes
/// changes its answer. Within one, every address is linear and every branch goes one way, so the
/// borders of `roll` and `concatenate` cost the inner loop no index arithmetic.
class VectorWalk {
 public:
  /// `compact` makes less code, and slower: it masks every vector rather than the partial ones.
  VectorWalk(mlir::OpBuilder& builder, ir::KernelOp kernel, const Pointer& dispatch, int lanes,
             bool compact, bool goesAlong);

  /// The start of a buffer argument.
  Pointer buffer(mlir::Value argument) const { return buffers_.lookup(argument); }
  Num pointsIn(Loops loops) const;
  Cursor cursorAt(Loops loops, const Num& position) const;
  /// Sets the indexes of loops that the next walks stay within.
  void stayAt(Loops loops, const Num& position);

  using Visit = llvm::function_ref<Nums(const Nums& carried, const Points& points)>;
  /// Moves `cursor` on to `end`. If `origin` is given, the point at that position, and every
  /// vector's length from it, is in lane 0, wherever the segments end. `cursor` must be at one.
  Nums walk(Loops loops, Cursor& cursor, const Num& end, const Num& origin, const Nums& carried,
            Visit visit);

  /// At the end of the entry.
  void finish();

  // These are for a visit.

  /// Runs the body, and gives its terms for the reductions.
  Nums run(const Points& points) { return emitBlock(body_, points.offset, points.mask); }
  /// The same at another point of other loops, on which the segments must not depend.
  Nums runAt(Loops loops, const Cursor& point, const Points& points);
  /// Stores a vector at an address of the body's.
  void store(const Num& value, mlir::Value buffer, mlir::Value address, const Points& points) const;
  using Add = llvm::function_ref<Nums(const Nums& carried, const Nums& terms, const Num& position)>;
  /// Runs the body for these points at every `step`th position of other loops, on which the
  /// segments must not depend. With a step there is only one such loop. Up to `unrolled`
  /// positions each get a copy of the body; with more than 1, there must be a position.
  Nums runAlong(Loops loops, const Cursor& start, const Num& end, int64_t step, int unrolled,
                const Points& points, const Nums& carried, Add add);

 private:
  /// An index at the start of the segment.
  struct Linear {
    Num start;
    Step step;

    /// In lane 0 of the vector that is `offset` points into the segment.
    Num at(const Num& offset) const {
      return step.known == 0 ? start : start + offset * step.value;
    }
  };

  Linear fixed(const Num& value) const { return {value, Step::of(builder_, 0)}; }
  void setIndexes(Loops loops, const Nums& indexes);
  Nums advanced(Loops loops, Nums indexes, const Num& length) const;
  Num prepareIndexes(Num length);
  void prepareValues();
  void prepareIndex(mlir::Operation& op, Num& length);
  bool isUniform(mlir::Operation& op) const;
  Num lanesBeforeAlignment(const Num& length) const;
  Nums runWholeVectors(const Num& position, const Num& first, const Num& last, const Nums& carried,
                       Visit visit);
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> streams() const;
  void prefetchRows(const Num& length) const;
  void prefetch(const Num& offset) const;
  void startWindows(mlir::Block& block, const Num& offset);
  void advanceWindows(mlir::Block& block, const Num& offset);
  Num load(ir::LoadOp op, const Num& offset, const Num& mask) const;
  std::pair<Num, Num> interiorIn(const Num& length) const;
  Num lanesWhere(mlir::Value condition, const Num& offset) const;
  Nums emitChoice(mlir::scf::IfOp choice, const Num& offset, const Num& mask);
  Nums runSegment(const Num& position, const Num& length, const Num& lead, const Nums& carried,
                  Visit visit);
  /// `offset` is lane 0's distance from the start of the segment, or absent for the start itself.
  Nums emitBlock(mlir::Block& block, const Num& offset, const Num& mask);
  llvm::SmallVector<ir::StoreOp> componentsWith(ir::StoreOp op) const;
  bool mayStream(ir::StoreOp op) const;
  void emitStore(ir::StoreOp op, const Num& offset, const Num& mask);
  void emit(mlir::Operation& op, const Num& offset, const Num& mask);

  mlir::OpBuilder& builder_;
  mlir::Block& body_;
  int lanes_;
  bool compact_;
  Nums extents_;
  Num isBeyondCache_;
  bool hasStreamed_ = false;
  llvm::DenseMap<mlir::Value, Pointer> buffers_;
  llvm::DenseMap<mlir::Value, Linear> indexes_;
  llvm::DenseMap<mlir::Value, Num> values_;
  /// Whether visits call `runAt` or `runAlong`, so that nothing but indexes holds for a whole
  /// segment.
  bool goesAlong_;
  /// Whether borders end no segments, and are masks in the vectors that are not whole.
  bool masksBorders_;
  llvm::SmallVector<mlir::Value> laneTests_;
  /// The operations whose results are known before the body runs.
  llvm::DenseSet<mlir::Operation*> prepared_;
  /// Only within a loop over whole vectors.
  std::unordered_map<mlir::Block*, std::vector<SlidingWindow>> windows_;
};

}  // namespace nf::codegen
