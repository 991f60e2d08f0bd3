#include "codegen/cpu_kernel.h"

#include <cstddef>

#include "codegen/control_flow.h"
#include "codegen/reducer.h"
#include "codegen/vector_walk.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;

/// Each lane of a sum adds this many terms plainly, as NumPy's pairwise sum does, before the
/// result goes into a compensated sum.
constexpr int kVectorsInStrip = 16;

Reducer reducerOf(AccumulateOp op) {
  const std::optional<StringRef> step = op.getStep();
  return {op.getKind(), dtypeOf(op.getValue().getType()),
          step ? std::optional(elementwiseNamed(*step)) : std::nullopt};
}

int chooseLanes(KernelOp kernel, int vectorBytes) {
  if (kernel.getRank() == 0) return 1;
  for (AccumulateOp op : kernel.getOps<AccumulateOp>()) {
    if (kernel.getNest() == Nest::Rows && kernel.getOrdered()) return 1;
    // Lanes decide a row's order of summation, so they must follow from its type alone.
    if (kernel.getNest() == Nest::Rows && reducerOf(op).dependsOnOrder()) {
      return bytesOf(dtypeOf(op.getValue().getType())) >= 8 ? 8 : 16;
    }
  }
  // Scalars do not count: Python's are always 64 bits wide.
  int widest = 1;
  kernel.walk([&](Operation* op) {
    Type type;
    if (isa<LoadOp, LoadAtOp, BisectOp, MapOp, PositionOp>(op)) type = op->getResult(0).getType();
    if (isa<StoreOp, UpdateAtOp, AccumulateOp>(op)) type = op->getOperand(0).getType();
    if (!type) return;
    const DType dtype = realOf(dtypeOf(type));
    widest = std::max(widest, dtype == DType::Float16 ? 4 : bytesOf(dtype));
    if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      for (const DType state : reducerOf(accumulate).stateTypes()) {
        widest = std::max(widest, bytesOf(realOf(state)));
      }
    }
  });
  return vectorBytes / widest;
}

/// One of a kernel's two entries, while it is being written.
class EntryWriter {
 public:
  EntryWriter(OpBuilder& builder, KernelOp kernel, Block& entry, const CpuOptions& options)
      : builder_(builder),
        dispatch_(builder, entry.getArgument(0)),
        workgroup_(builder, entry.getArgument(1)),
        lanes_(chooseLanes(kernel, options.vectorBytes)),
        walk_(builder, kernel, dispatch_, lanes_, options.compact),
        local_((workgroup_ + offsetof(abi::Workgroup, local)).loadPointer()) {
    const size_t reduced = kernel.getLoops();
    const size_t kept = kernel.getRank() - reduced;
    kept_ = {kernel.getLeading() ? reduced : 0, kept};
    reduced_ = {kernel.getLeading() ? 0 : kept, reduced};
    std::tie(firstKept_, lastKept_) = shareOf(kept_, 0);
    const Num states = field(dispatch_, offsetof(abi::Dispatch, size), 0);
    tileBytes_ = ((states + (abi::kTilePadding - 1)) & -abi::kTilePadding) * abi::kStateBytes;
    for (AccumulateOp op : kernel.getOps<AccumulateOp>()) {
      reductions_.push_back({reducerOf(op), op.getBuffer(), op.getAddress(), stateTypes_.size()});
      stateTypes_.append(reducerOf(op).stateTypes());
    }
  }

  void writeMap() {
    Cursor cursor = walk_.cursorAt(kept_, firstKept_);
    walk_.walk(kept_, cursor, lastKept_, {}, {}, nullptr);
  }

  void writeRows() {
    const auto [first, last] = shareOf(reduced_, 1);
    const Cursor start = walk_.cursorAt(reduced_, first);
    const Num end = last;
    forLoop(firstKept_, lastKept_, 1, {}, [&](const Num& row, const Nums&) {
      walk_.stayAt(kept_, row);
      const Nums lanes = reduceRow(start, end);
      storeStates(row - firstKept_, eachReduction([&](const Reduced& reduction) {
                    return reduction.reducer.mergeLanes(reduction.in(lanes));
                  }));
      return Nums{};
    });
  }

  /// Each row is added to a tile of states, so every result sees its terms in order.
  void writeColumns() {
    eachVectorOfResults([&](const Num& index) { storeStates(index, identities()); });
    const auto [first, last] = shareOf(reduced_, 1);
    const Cursor start = walk_.cursorAt(kept_, firstKept_);
    forLoop(first, last, 1, {}, [&](const Num& row, const Nums&) {
      walk_.stayAt(reduced_, row);
      Cursor cursor = start;
      return walk_.walk(kept_, cursor, lastKept_, firstKept_, {},
                        [&](const Nums&, const Terms& terms) {
                          const Num index = terms.position - firstKept_;
                          storeStates(index, addTerms(loadStates(local_, index), terms, row));
                          return Nums{};
                        });
    });
  }

  void writeFinish() {
    const Num chunks = field(dispatch_, offsetof(abi::Dispatch, count), 1);
    const Num chunkBytes = tileBytes_ * tileOf(stateTypes_.size());
    eachVectorOfResults([&](const Num& index) {
      Nums totals =
          forLoop(chunks.constant(1), chunks, 1, startTotals(loadStates(local_, index)),
                  [&](const Num& chunk, const Nums& sofar) {
                    return addToTotals(sofar, loadStates(local_ + chunk * chunkBytes, index));
                  });
      const Nums states = finishTotals(totals);
      const Num first = firstKept_ + index;
      const Num count = minimum(lastKept_ - first, index.constant(lanes_));
      const Num mask = laneMask(index.constant(0), count, lanes_);
      for (const Reduced& reduction : reductions_) {
        if (reduction.address) continue;
        const Num result = reduction.reducer.result(reduction.in(states));
        (walk_.buffer(reduction.results) + first * bytesOf(result.dtype())).storeRun(result, mask);
      }
    });
  }

 private:
  struct Reduced {
    Reducer reducer;
    Value results;
    Value address;  ///< Only for a scan.
    size_t firstState;

    /// Its own part of the states of all the reductions.
    Nums in(ArrayRef<Num> states) const {
      return Nums(states.slice(firstState, reducer.stateTypes().size()));
    }
  };

  static Num field(const Pointer& record, int64_t offset, int64_t axis) {
    return (record + (offset + (8 * axis))).load(DType::Int64);
  }

  /// This workgroup's part of `loops`, which lie along `axis` of the grid.
  std::pair<Num, Num> shareOf(Loops loops, int axis) const {
    const Num size = field(dispatch_, offsetof(abi::Dispatch, size), axis);
    Num first = field(workgroup_, offsetof(abi::Workgroup, id), axis) * size;
    if (axis == 0) first = first + field(dispatch_, offsetof(abi::Dispatch, first), 0);
    return {first, minimum(first + size, walk_.pointsIn(loops))};
  }

  Nums eachReduction(function_ref<Nums(const Reduced&)> give) const {
    Nums all;
    for (const Reduced& reduction : reductions_) all.append(give(reduction));
    return all;
  }

  Nums identities() const {
    return eachReduction(
        [&](const Reduced& one) { return one.reducer.identity(builder_, lanes_); });
  }

  Nums addTerms(const Nums& states, const Terms& terms, const Num& position) const {
    const Num* term = terms.values.begin();
    Nums added = eachReduction([&](const Reduced& one) {
      Nums state = one.reducer.add(one.in(states), *term++, position);
      if (one.address) walk_.store(state.front(), one.results, one.address, terms);
      return state;
    });
    if (!terms.mask) return added;
    for (auto [after, before] : llvm::zip(added, states)) after = select(terms.mask, after, before);
    return added;
  }

  // Totals are states followed by an error for each, which only rounded sums use.

  static Nums startTotals(const Nums& states) {
    Nums totals = states;
    for (const Num& state : states) totals.push_back(state.constant(0));
    return totals;
  }

  Nums addToTotals(const Nums& totals, const Nums& states) const {
    auto errors = Nums(ArrayRef<Num>(totals).slice(states.size(), states.size()));
    Nums merged = eachReduction([&](const Reduced& one) {
      if (!one.reducer.isRoundedSum()) return one.reducer.merge(one.in(totals), one.in(states));
      const size_t i = one.firstState;
      const CompensatedSum total = CompensatedSum{totals[i], errors[i]}.plus(states[i]);
      errors[i] = total.error;
      return Nums{total.sum};
    });
    merged.append(errors);
    return merged;
  }

  Nums finishTotals(const Nums& totals) const {
    return eachReduction([&](const Reduced& one) {
      if (!one.reducer.isRoundedSum()) return one.in(totals);
      return Nums{
          CompensatedSum{totals[one.firstState], totals[stateTypes_.size() + one.firstState]}
              .value()};
    });
  }

  /// Gives each lane's states. A term's lane and strip follow from its position alone.
  Nums reduceRow(const Cursor& start, const Num& end) {
    const auto reduceStrip = [&](Cursor& cursor, const Num& stripEnd) {
      return walk_.walk(reduced_, cursor, stripEnd, start.position, identities(),
                        [&](const Nums& states, const Terms& terms) {
                          return addTerms(states, terms,
                                          terms.position + Num::laneNumbers(builder_, lanes_));
                        });
    };
    if (llvm::none_of(reductions_,
                      [](const Reduced& one) { return one.reducer.dependsOnOrder(); })) {
      Cursor cursor = start;
      return reduceStrip(cursor, end);
    }
    const int64_t strip = int64_t{kVectorsInStrip} * lanes_;
    Nums carried = startTotals(identities());
    const size_t totalCount = carried.size();
    carried.append(start.indexes);
    return finishTotals(
        forLoop(start.position, end, strip, carried, [&](const Num& position, const Nums& sofar) {
          Cursor cursor{position, Nums(ArrayRef(sofar).drop_front(totalCount))};
          Nums next = addToTotals(sofar, reduceStrip(cursor, minimum(position + strip, end)));
          next.append(cursor.indexes);
          return next;
        }));
  }

  void eachVectorOfResults(function_ref<void(const Num& index)> body) const {
    forLoop(firstKept_.constant(0), lastKept_ - firstKept_, lanes_, {},
            [&](const Num& index, const Nums&) {
              body(index);
              return Nums{};
            });
  }

  /// A complex state takes two tiles.
  int64_t tileOf(size_t state) const {
    return static_cast<int64_t>(state) +
           llvm::count_if(ArrayRef(stateTypes_).take_front(state), isComplex);
  }

  Pointer stateAt(const Pointer& tiles, size_t state, const Num& index) const {
    return tiles + (tileBytes_ * tileOf(state) + index * bytesOf(stateTypes_[state]));
  }

  Nums loadStates(const Pointer& tiles, const Num& index) const {
    Nums states;
    for (auto [state, dtype] : llvm::enumerate(stateTypes_)) {
      states.push_back(stateAt(tiles, state, index).loadRun(dtype, lanes_));
    }
    return states;
  }

  void storeStates(const Num& index, const Nums& states) const {
    for (auto [state, value] : llvm::enumerate(states))
      stateAt(local_, state, index).storeRun(value);
  }

  OpBuilder& builder_;
  Pointer dispatch_;
  Pointer workgroup_;
  int lanes_;
  VectorWalk walk_;
  Pointer local_;
  Loops kept_{};
  Loops reduced_{};
  Num firstKept_;
  Num lastKept_;
  Num tileBytes_;
  SmallVector<Reduced> reductions_;
  SmallVector<DType> stateTypes_;
};

void addEntry(KernelOp kernel, const Twine& name, const CpuOptions& options,
              void (EntryWriter::*write)()) {
  OpBuilder builder(kernel);
  EntryWriter writer(builder, kernel, addFunction(builder, name, 2), options);
  (writer.*write)();
  LLVM::ReturnOp::create(builder, builder.getUnknownLoc(), ValueRange());
}

}  // namespace

KernelShape shapeOf(KernelOp kernel) {
  KernelShape shape{.nest = kernel.getNest(), .ordered = kernel.getOrdered()};
  kernel.walk([&](Operation* op) {
    if (auto map = dyn_cast<MapOp>(op)) shape.cost += infoOf(map.getOp()).cost;
    if (isa<LoadOp, StoreOp, AccumulateOp>(op)) shape.cost += 2;
    if (isa<LoadAtOp, UpdateAtOp>(op)) shape.cost += kGatherCost;
    if (isa<BisectOp>(op)) shape.cost += kSearchCost;
    if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      for (const DType state : reducerOf(accumulate).stateTypes()) {
        shape.stateParts += isComplex(state) ? 2 : 1;
      }
    }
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
