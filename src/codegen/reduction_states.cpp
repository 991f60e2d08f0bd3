#include "codegen/reduction_states.h"

#include "codegen/control_flow.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

Reducer reducerOf(AccumulateOp op) {
  const std::optional<StringRef> step = op.getStep();
  return {op.getKind(), dtypeOf(op.getValue().getType()),
          step ? std::optional(elementwiseNamed(*step)) : std::nullopt};
}

ReductionStates::ReductionStates(KernelOp kernel) {
  for (AccumulateOp op : kernel.getOps<AccumulateOp>()) {
    reductions_.push_back({reducerOf(op), op.getBuffer(), op.getAddress(), types_.size()});
    types_.append(reducerOf(op).stateTypes());
  }
}

Nums ReductionStates::each(function_ref<Nums(const Reduced&)> give) const {
  Nums all;
  for (const Reduced& reduction : reductions_) all.append(give(reduction));
  return all;
}

Nums ReductionStates::identities(OpBuilder& builder, int lanes) const {
  return each([&](const Reduced& one) { return one.reducer.identity(builder, lanes); });
}

Nums ReductionStates::merge(const Nums& a, const Nums& b) const {
  return each([&](const Reduced& one) { return one.reducer.merge(one.in(a), one.in(b)); });
}

Nums ReductionStates::startTotals(const Nums& states) {
  Nums totals = states;
  for (const Num& state : states) totals.push_back(state.constant(0));
  return totals;
}

Nums ReductionStates::addToTotals(const Nums& totals, const Nums& states) const {
  auto errors = Nums(ArrayRef<Num>(totals).slice(states.size(), states.size()));
  Nums merged = each([&](const Reduced& one) {
    if (!one.reducer.isRoundedSum()) return one.reducer.merge(one.in(totals), one.in(states));
    const size_t i = one.firstState;
    const CompensatedSum total = CompensatedSum{totals[i], errors[i]}.plus(states[i]);
    errors[i] = total.error;
    return Nums{total.sum};
  });
  merged.append(errors);
  return merged;
}

Nums ReductionStates::addStrip(const Num& isFirst, const Nums& totals, const Nums& states) const {
  return branch(
      isFirst, [&] { return startTotals(states); }, [&] { return addToTotals(totals, states); });
}

Nums ReductionStates::finishTotals(const Nums& totals) const {
  return each([&](const Reduced& one) {
    if (!one.reducer.isRoundedSum()) return one.in(totals);
    const size_t i = one.firstState;
    return Nums{CompensatedSum{totals[i], totals[types_.size() + i]}.value()};
  });
}

/// A complex state takes two tiles.
int64_t ReductionStates::tileOf(size_t state) const {
  return static_cast<int64_t>(state) +
         llvm::count_if(ArrayRef(types_).take_front(state), isComplex);
}

Pointer ReductionStates::placeOf(const Tiles& tiles, size_t state, const Num& index) const {
  return tiles.start + (tiles.bytes * tileOf(state) + index * bytesOf(types_[state]));
}

Nums ReductionStates::load(const Tiles& tiles, const Num& index, int lanes, const Num& mask) const {
  Nums states;
  for (auto [state, dtype] : llvm::enumerate(types_)) {
    states.push_back(placeOf(tiles, state, index).loadRun(dtype, lanes, mask));
  }
  return states;
}

void ReductionStates::store(const Tiles& tiles, const Num& index, const Nums& states,
                            const Num& mask) const {
  for (auto [state, value] : llvm::enumerate(states)) {
    placeOf(tiles, state, index).storeRun(value, mask);
  }
}

}  // namespace nf::codegen
