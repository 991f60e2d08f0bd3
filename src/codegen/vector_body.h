// The code of a kernel's body for one vector of points. vector_walk.h has the loops around it.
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

/// One vector of points.
struct Points {
  Num position;  ///< Of lane 0.
  Num offset;    ///< The same, from the start of the segment.
  Num mask;      ///< Absent if every lane is a point.
};

/// The branch that gives the interior code of its own. Null if there is none.
mlir::scf::IfOp interiorOf(ir::KernelOp kernel);

/// It works on one segment at a time, within which every address is linear and every branch goes
/// one way.
class VectorBody {
 public:
  /// If it `goesAlong`, each vector is also run at other points of the loops that are not walked,
  /// so that nothing but indexes holds for a whole segment.
  VectorBody(mlir::OpBuilder& builder, ir::KernelOp kernel, const Pointer& dispatch, int lanes,
             bool goesAlong);

  int lanes() const { return lanes_; }
  template <class Op>
  bool has() const {
    return !body_.getOps<Op>().empty();
  }
  /// Whether borders end no segments, and are masks in the vectors that are not whole.
  bool masksBorders() const { return masksBorders_; }
  /// The start of a buffer argument.
  Pointer buffer(mlir::Value argument) const { return buffers_.lookup(argument); }
  const Num& extent(size_t loop) const { return extents_[loop]; }
  Num pointsIn(Loops loops) const;

  // At the start of a segment

  /// They are the same in all lanes, until `setLanesAlong` names one of the loops.
  void setIndexes(Loops loops, const Nums& indexes);
  void setLanesAlong(size_t loop);
  /// Finds the indexes at the start of the segment, and gives its length, which is at most
  /// `length`.
  Num prepareIndexes(Num length);
  /// Computes what does not change from lane to lane.
  void prepareValues();
  /// As much of those two as holds for the whole segment.
  Num prepareSegment(const Num& most);
  /// How many lanes to leave empty at first, so that the first store does not straddle cache lines,
  /// or without stores the first load. It is absent for none.
  Num lanesBeforeAlignment(const Num& length) const;
  /// The offsets in the segment between which no vector needs a mask.
  std::pair<Num, Num> interiorIn(const Num& length) const;
  void prefetchRows(const Num& length) const;

  // Around a loop over the whole vectors that start from offset `first` up to `last`

  void beginSliding(const Num& first, const Num& last);
  void endSliding() { windows_.clear(); }

  // For each vector

  void prefetch(const Num& offset) const;
  /// Gives the terms for the reductions.
  Nums run(const Points& points) { return emitBlock(body_, points.offset, points.mask); }
  /// Stores a vector at an address of the body's.
  void store(const Num& value, mlir::Value buffer, mlir::Value address, const Points& points) const;

  // Along an ordered loop, with a value for each `nf.pass_on`

  /// For the first step.
  Nums loadPassedOn(const Points& points);
  /// The next `run` takes these in place of its loads.
  void takePassedOn(llvm::ArrayRef<Num> values);
  /// What the last `run` leaves for the next step.
  Nums passedOn() const;

  /// At the end of the entry.
  void finish();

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
  void prepareIndex(mlir::Operation& op, Num& length);
  bool isUniform(mlir::Operation& op) const;
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> streams() const;
  void startWindows(mlir::Block& block, const Num& offset);
  void advanceWindows(mlir::Block& block, const Num& offset);
  Num load(ir::LoadOp op, const Num& offset, const Num& mask) const;
  Num lanesWhere(mlir::Value condition, const Num& offset) const;
  Nums emitChoice(mlir::scf::IfOp choice, const Num& offset, const Num& mask);
  /// `offset` is lane 0's distance from the start of the segment, or absent for the start itself.
  Nums emitBlock(mlir::Block& block, const Num& offset, const Num& mask);
  llvm::SmallVector<ir::StoreOp> componentsWith(ir::StoreOp op) const;
  bool mayStream(ir::StoreOp op) const;
  void emitStore(ir::StoreOp op, const Num& offset, const Num& mask);
  void emit(mlir::Operation& op, const Num& offset, const Num& mask);

  mlir::OpBuilder& builder_;
  mlir::Block& body_;
  int lanes_;
  Nums extents_;
  Num isBeyondCache_;
  bool hasStreamed_ = false;
  llvm::DenseMap<mlir::Value, Pointer> buffers_;
  llvm::DenseMap<mlir::Value, Linear> indexes_;
  llvm::DenseMap<mlir::Value, Num> values_;
  bool goesAlong_;
  bool masksBorders_;
  llvm::SmallVector<mlir::Value> laneTests_;
  /// The operations whose results are known before the body runs.
  llvm::DenseSet<mlir::Operation*> prepared_;
  /// Only within a loop over whole vectors.
  std::unordered_map<mlir::Block*, std::vector<SlidingWindow>> windows_;
};

}  // namespace nf::codegen
