#include "codegen/cpu_kernel.h"

#include <cstddef>

#include "codegen/control_flow.h"
#include "codegen/reduction_states.h"
#include "codegen/vector_walk.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;

/// Each lane of a sum adds this many terms plainly, as NumPy's pairwise sum does, before the
/// result goes into a compensated sum.
constexpr int kVectorsInStrip = 16;

/// Columns are reduced some rows at a time, with the states in registers: enough rows to give this
/// many terms, and no fewer than memory can stream at once.
constexpr int kTermsInBlock = 2048;
constexpr int kLeastRowsInBlock = 8;
/// Across rows, a cheap kernel works on several vectors, which share its bookkeeping.
constexpr int kVectorsAcross = 4;
/// With narrow vectors, the long chains of a short formula keep the processor busy only in pairs.
constexpr int kMostDoubledOperations = 48;

Loops keptLoops(KernelOp kernel) {
  return {kernel.getLeading() ? kernel.getLoops() : 0, kernel.getRank() - kernel.getLoops()};
}
Loops reducedLoops(KernelOp kernel) {
  return {kernel.getLeading() ? 0 : kernel.getRank() - kernel.getLoops(), kernel.getLoops()};
}

/// Whether one vector of kept points can go through many of the reduced ones.
bool canGoAlong(KernelOp kernel) {
  return (kernel.getNest() == Nest::Columns || kernel.getAcross()) &&
         !segmentsDependOn(kernel, keptLoops(kernel), reducedLoops(kernel));
}

int rowsAtOnce(KernelOp kernel, const CpuOptions& options) {
  const bool hasRows = kernel.getNest() == Nest::Rows && keptLoops(kernel).count > 0 &&
                       !kernel.getOrdered() && !canGoAlong(kernel);
  const bool gains = hasRows && !options.compact && shapeOf(kernel).cost <= kCheapKernel &&
                     kernel.getOps<StoreOp>().empty() && kernel.getOps<arith::CmpIOp>().empty();
  return gains ? kRowsAtOnce : 1;
}

/// Nothing unless the order of its terms matters.
std::optional<int> partsOfRow(KernelOp kernel) {
  for (AccumulateOp op : kernel.getOps<AccumulateOp>()) {
    if (reducerOf(op).dependsOnOrder()) return nf::partsOfRow(dtypeOf(op.getValue().getType()));
  }
  return std::nullopt;
}

int chooseLanes(KernelOp kernel, int vectorBytes) {
  if (kernel.getRank() == 0) return 1;
  const bool hasRows = kernel.getNest() == Nest::Rows;
  if (hasRows && !canGoAlong(kernel)) {
    if (kernel.getOrdered() && !kernel.getOps<AccumulateOp>().empty()) return 1;
    if (const std::optional<int> parts = partsOfRow(kernel)) return *parts;
  }
  // Scalars do not count: Python's are always 64 bits wide.
  int widest = 1;
  int narrowestStore = 8;
  kernel.walk([&](Operation* op) {
    Type type;
    if (isa<LoadOp, LoadAtOp, BisectOp, MapOp, PositionOp>(op)) type = op->getResult(0).getType();
    if (isa<StoreOp, UpdateAtOp, AccumulateOp>(op)) type = op->getOperand(0).getType();
    if (!type) return;
    const DType dtype = realOf(dtypeOf(type));
    widest = std::max(widest, dtype == DType::Float16 ? 4 : bytesOf(dtype));
    if (isa<StoreOp>(op)) narrowestStore = std::min(narrowestStore, bytesOf(dtype));
    if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      for (const DType state : reducerOf(accumulate).stateTypes()) {
        widest = std::max(widest, bytesOf(realOf(state)));
      }
    }
  });
  const int lanes = vectorBytes / widest;
  const int cost = shapeOf(kernel).cost;
  if (hasRows && canGoAlong(kernel))
    return lanes * (widest == 8 && cost <= kCheapKernel ? kVectorsAcross : 1);
  if (widest < 4 || (kernel.getOrdered() && !kernel.getLeading())) return lanes;
  // One vector's state would make each step wait for the last.
  if (hasRows && keptLoops(kernel).count == 0 && cost <= kCheapKernel)
    return lanes * kVectorsAcross;
  const auto operations =
      llvm::count_if(kernel.getOps<MapOp>(), [](MapOp op) { return infoOf(op.getOp()).cost > 0; });
  if (vectorBytes == 64 || operations > kMostDoubledOperations || interiorOf(kernel)) return lanes;
  if (cost > kCheapKernel) return 2 * lanes;
  // Rows may be short, and then much of the work is in their masked ends.
  return lanes * (kernel.getRank() > 1 ? 1 : (narrowestStore == 1 ? kVectorsAcross : 2));
}

/// One of a kernel's two entries, while it is being written.
class EntryWriter {
 public:
  EntryWriter(OpBuilder& builder, KernelOp kernel, Block& entry, const CpuOptions& options)
      : builder_(builder),
        dispatch_(builder, entry.getArgument(0)),
        workgroup_(builder, entry.getArgument(1)),
        lanes_(chooseLanes(kernel, options.vectorBytes)),
        rowsAtOnce_(rowsAtOnce(kernel, options)),
        kernel_(kernel),
        body_(builder, kernel, dispatch_, lanes_, canGoAlong(kernel) || rowsAtOnce_ > 1),
        walk_(body_, options.compact),
        states_(kernel),
        kept_(keptLoops(kernel)),
        reduced_(reducedLoops(kernel)) {
    std::tie(firstKept_, lastKept_) = shareOf(0);
    const Num states = field(dispatch_, offsetof(abi::Dispatch, tile));
    local_ = {(workgroup_ + offsetof(abi::Workgroup, local)).loadPointer(),
              ((states + (abi::kTilePadding - 1)) & -abi::kTilePadding) * abi::kStateBytes};
  }

  void finish() { body_.finish(); }

  void writeMap() {
    Cursor cursor = walk_.cursorAt(kept_, firstKept_);
    walk_.walk(kept_, cursor, lastKept_, {}, {},
               [&](const Nums&, const Points& points) { return body_.run(points); });
  }

  void writeRows() {
    if (canGoAlong(kernel_)) return writeAcrossRows();
    const auto [first, end] = shareOf(1);
    const Cursor start = walk_.cursorAt(reduced_, first);
    forLoop(firstKept_, lastKept_, rowsAtOnce_, {}, [&](const Num& top, const Nums&) {
      SmallVector<Cursor> rows;
      for (int row = 0; row < rowsAtOnce_; ++row) {  // The last may be done more than once.
        rows.push_back(walk_.cursorAt(kept_, row == 0 ? top : minimum(top + row, lastKept_ - 1)));
      }
      walk_.stayAt(kept_, top);
      const Nums all = reduceRows(rows, start, end);
      return eachRow([&](int row) {
        const Nums lanes = ofRow(all, row);
        states_.store(local_, rows[row].position - firstKept_,
                      states_.each([&](const Reduced& one) {
                        return one.reducer.mergeLanes(one.in(lanes));
                      }));
        return Nums{};
      });
    });
  }

  /// Blocks of rows are added to a tile of states, so every result sees its terms in order.
  void writeColumns() {
    when(field(workgroup_, offsetof(abi::Workgroup, resumes)) == 0, Expect::Nothing, [&] {
      eachVectorOfResults([&](const Num& index) { states_.store(local_, index, identities()); });
    });
    const auto [first, end] = shareOf(1);
    const Cursor start = walk_.cursorAt(kept_, firstKept_);
    const Num depth = rowsInBlock(end - first);
    const auto block = [&](const Nums& state) -> Nums {
      const Cursor top = walk_.cursorAt(reduced_, state.front());
      const Num bottom = minimum(top.position + depth, end);
      walk_.stayAt(reduced_, top.position);
      Cursor cursor = start;
      walk_.walk(kept_, cursor, lastKept_, {}, {}, [&](const Nums&, const Points& points) {
        const Num index = points.position - firstKept_;
        const Nums before = states_.load(local_, index, lanes_, points.mask);
        const Nums after = canGoAlong(kernel_)
                               ? addAlong(top, bottom, 1, points, before)
                               : addTerms(before, body_.run(points), points, top.position);
        states_.store(local_, index, after, points.mask);
        return Nums{};
      });
      return {bottom};
    };
    whileLoop({first}, [&](const Nums& state) { return state.front() < end; }, block);
  }

  void writeFinish() {
    // A vector load would wait for the one scalar that has just been stored.
    if (kept_.count == 0) lanes_ = 1;
    const Num chunks = field(dispatch_, offsetof(abi::Dispatch, chunks));
    const auto statesOf = [&](const Num& chunk, const Num& index) {
      const Pointer start = local_.start + chunk * local_.bytes * states_.tileCount();
      return states_.load({start, local_.bytes}, index, lanes_);
    };
    eachVectorOfResults([&](const Num& index) {
      Nums totals = forLoop(chunks.constant(1), chunks, 1,
                            ReductionStates::startTotals(statesOf(chunks.constant(0), index)),
                            [&](const Num& chunk, const Nums& sofar) {
                              return states_.addToTotals(sofar, statesOf(chunk, index));
                            });
      const Nums states = states_.finishTotals(totals);
      const Num first = firstKept_ + index;
      const Num count = minimum(lastKept_ - first, index.constant(lanes_));
      const Num mask = lanes_ > 1 ? laneMask(index.constant(0), count, lanes_) : Num();
      for (const Reduced& reduction : states_.reductions()) {
        if (reduction.address) continue;
        const Num result = reduction.reducer.result(reduction.in(states));
        (body_.buffer(reduction.results) + first * bytesOf(result.dtype())).storeRun(result, mask);
      }
    });
  }

 private:
  using Reduced = ReductionStates::Reduced;

  static Num field(const Pointer& record, int64_t offset, int64_t axis = 0) {
    return (record + (offset + (8 * axis))).load(DType::Int64);
  }

  /// This workgroup's part of the kept points, or of the reduced ones.
  std::pair<Num, Num> shareOf(int axis) const {
    return {field(workgroup_, offsetof(abi::Workgroup, first), axis),
            field(workgroup_, offsetof(abi::Workgroup, end), axis)};
  }

  Num rowsInBlock(const Num& rows) {
    if (!canGoAlong(kernel_)) return rows.constant(1);
    if (kernel_.getAcross()) return rows;
    // Each step waits for the one before, so a vector alone would leave the processor idle.
    if (states_.reductions().empty()) return rows.constant(1);
    const Num width =
        minimum(body_.pointsIn({kept_.first + kept_.count - 1, 1}), lastKept_ - firstKept_);
    return maximum(kTermsInBlock / maximum(width, width.constant(1)),
                   width.constant(kLeastRowsInBlock));
  }

  Nums identities() const { return states_.identities(builder_, lanes_); }

  Nums addTerms(const Nums& states, const Nums& terms, const Points& points,
                const Num& position) const {
    const Num* term = terms.begin();
    return states_.each([&](const Reduced& one) {
      Nums state =
          one.reducer.add(one.in(states), *term++, position, kept_.count == 0 && lanes_ > 1);
      if (one.address) body_.store(state.front(), one.results, one.address, points);
      return state;
    });
  }

  Nums addAlong(const Cursor& start, const Num& end, int64_t step, const Points& points,
                const Nums& states) {
    // Processors prefetch for each load instruction, so each row of a block needs its own.
    const bool streams = kernel_.getLeading() && !kernel_.getOrdered() && reduced_.count == 1 &&
                         shapeOf(kernel_).cost <= kCheapKernel;
    return walk_.runAlong(reduced_, start, end, step, streams ? kLeastRowsInBlock : 1, points,
                          states, [&](const Nums& sofar, const Nums& terms, const Num& position) {
                            return addTerms(sofar, terms, points, position);
                          });
  }

  Nums eachRow(function_ref<Nums(int row)> give) const {
    Nums all;
    for (int row = 0; row < rowsAtOnce_; ++row) all.append(give(row));
    return all;
  }
  Nums ofRow(ArrayRef<Num> all, int row) const {
    const size_t count = all.size() / rowsAtOnce_;
    return Nums(all.slice(row * count, count));
  }

  /// Gives each lane's states. A term's lane and strip follow from its position alone.
  Nums reduceRows(ArrayRef<Cursor> rows, const Cursor& start, const Num& end) {
    const auto add = [&](const Nums& states, const Points& points) {
      const Num positions = points.position + Num::laneNumbers(builder_, lanes_);
      Nums added = eachRow([&](int row) {
        const Nums terms =
            rows.size() > 1 ? walk_.runAt(kept_, rows[row], points) : body_.run(points);
        return addTerms(ofRow(states, row), terms, points, positions);
      });
      for (auto [after, before] : llvm::zip(added, states)) {
        if (points.mask) after = select(points.mask, after, before);
      }
      return added;
    };
    const auto reduceStrip = [&](Cursor& cursor, const Num& stripEnd) {
      Nums empty = eachRow([&](int) { return identities(); });
      if (kernel_.getOrdered() && kept_.count == 0 && !empty.empty()) {
        empty = branch(
            start.position == 0, [&] { return empty; },
            [&] { return states_.load(local_, start.position.constant(0), 1); });
      }
      return walk_.walk(reduced_, cursor, stripEnd, start.position, empty, add);
    };
    if (!partsOfRow(kernel_)) {
      Cursor cursor = start;
      return reduceStrip(cursor, end);
    }
    const int64_t strip = int64_t{kVectorsInStrip} * lanes_;
    Nums carried = eachRow([&](int) { return ReductionStates::startTotals(identities()); });
    const size_t totalCount = carried.size();
    const auto totalsOf = [&](ArrayRef<Num> all, int row) {
      return ofRow(all.take_front(totalCount), row);
    };
    carried.append(start.indexes);
    carried =
        forLoop(start.position, end, strip, carried, [&](const Num& position, const Nums& sofar) {
          Cursor cursor{position, Nums(ArrayRef(sofar).drop_front(totalCount))};
          const Nums states = reduceStrip(cursor, minimum(position + strip, end));
          Nums next = eachRow([&](int row) {
            return states_.addStrip(position == start.position, totalsOf(sofar, row),
                                    ofRow(states, row));
          });
          next.append(cursor.indexes);
          return next;
        });
    return eachRow([&](int row) { return states_.finishTotals(totalsOf(carried, row)); });
  }

  /// Each lane has a row of its own, and does in turn what the lanes of `reduceRows` would.
  void writeAcrossRows() {
    const int parts = partsOfRow(kernel_).value_or(1);
    const std::pair<Num, Num> share = shareOf(1);
    const int64_t room = abi::kStateBytes * lanes_ * parts;
    const ReductionStates::Tiles saved{Pointer::onStack(builder_, room * states_.tileCount()),
                                       share.first.constant(room)};
    const auto visit = [&](const Nums&, const Points& points) {
      const Num zero = share.first.constant(0);
      forLoop(zero, zero.constant(parts), 1, {}, [&](const Num& part, const Nums&) {
        const Nums states = reducePart(share.first, share.second, part, parts, points);
        states_.store(saved, part * lanes_, states);
        return Nums{};
      });
      std::vector<Nums> all(parts);
      for (auto [part, states] : llvm::enumerate(all)) {
        states = states_.load(saved, zero.constant(part * lanes_), lanes_);
      }
      for (int half = parts / 2; half > 0; half /= 2) {
        for (int part = 0; part < half; ++part)
          all[part] = states_.merge(all[part], all[part + half]);
      }
      states_.store(local_, points.position - firstKept_, all.front(), points.mask);
      return Nums{};
    };
    walk_.stayAt(reduced_, share.first);
    Cursor cursor = walk_.cursorAt(kept_, firstKept_);
    walk_.walk(kept_, cursor, lastKept_, {}, {}, visit);
  }

  Nums reducePart(const Num& first, const Num& end, const Num& part, int parts,
                  const Points& points) {
    const int64_t strip = int64_t{kVectorsInStrip} * parts;
    return states_.finishTotals(
        forLoop(first, end, strip, ReductionStates::startTotals(identities()),
                [&](const Num& position, const Nums& sofar) {
                  const Cursor start = walk_.cursorAt(reduced_, position + part);
                  return states_.addStrip(
                      position == first, sofar,
                      addAlong(start, minimum(position + strip, end), parts, points, identities()));
                }));
  }

  void eachVectorOfResults(function_ref<void(const Num& index)> body) const {
    forLoop(firstKept_.constant(0), lastKept_ - firstKept_, lanes_, {},
            [&](const Num& index, const Nums&) {
              body(index);
              return Nums{};
            });
  }

  OpBuilder& builder_;
  Pointer dispatch_;
  Pointer workgroup_;
  int lanes_;
  int rowsAtOnce_;
  KernelOp kernel_;
  VectorBody body_;
  VectorWalk walk_;
  ReductionStates states_;
  ReductionStates::Tiles local_;
  Loops kept_;
  Loops reduced_;
  Num firstKept_;
  Num lastKept_;
};

void addEntry(KernelOp kernel, const Twine& name, const CpuOptions& options,
              void (EntryWriter::*write)()) {
  OpBuilder builder(kernel);
  EntryWriter writer(builder, kernel, addFunction(builder, name, 2), options);
  (writer.*write)();
  writer.finish();
  LLVM::ReturnOp::create(builder, builder.getUnknownLoc(), ValueRange());
}

}  // namespace

KernelShape shapeOf(KernelOp kernel) {
  KernelShape shape{.nest = kernel.getNest(),
                    .stateParts = static_cast<int32_t>(ReductionStates(kernel).tileCount()),
                    .ordered = kernel.getOrdered(),
                    .across = kernel.getAcross(),
                    .rank = static_cast<int32_t>(kernel.getRank()),
                    .reducedLoops = static_cast<int32_t>(kernel.getLoops()),
                    .partsOfRow = partsOfRow(kernel).value_or(1)};
  scf::IfOp interior = interiorOf(kernel);
  kernel.walk([&](Operation* op) {
    if (interior && interior.getElseRegion().isAncestor(op->getParentRegion())) return;
    if (auto map = dyn_cast<MapOp>(op)) shape.cost += infoOf(map.getOp()).cost;
    if (isa<LoadOp, StoreOp, AccumulateOp>(op)) shape.cost += 2;
    if (isa<LoadAtOp, UpdateAtOp>(op)) shape.cost += kGatherCost;
    if (isa<BisectOp>(op)) shape.cost += kSearchCost;
  });
  return shape;
}

SmallVector<std::string, 2> entriesOf(KernelOp kernel) {
  const std::string name = kernel.getSymName().str();
  if (kernel.getNest() == Nest::Map) return {name};
  return {name, name + kFinishSuffix.str()};
}

void lowerForCpu(KernelOp kernel, const CpuOptions& options) {
  if (kernel.getNest() == Nest::Map) {
    addEntry(kernel, kernel.getSymName(), options, &EntryWriter::writeMap);
  } else {
    addEntry(kernel, kernel.getSymName(), options,
             kernel.getLeading() ? &EntryWriter::writeColumns : &EntryWriter::writeRows);
    addEntry(kernel, kernel.getSymName() + kFinishSuffix, options, &EntryWriter::writeFinish);
  }
  kernel.erase();
}

}  // namespace nf::codegen
