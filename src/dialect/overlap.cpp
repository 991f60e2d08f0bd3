#include "dialect/overlap.h"

#include <numeric>
#include <unordered_set>

#include "dialect/builders.h"
#include "dialect/control.h"

namespace nf::ir {

using namespace mlir;

namespace {

/// Like the even and the odd elements, the two differ by what their steps cannot make up.
bool interleave(const IndexAnalysis& analysis, const Polynomial& a, const Polynomial& b) {
  int64_t divisor = 0;
  for (const Polynomial* index : {&a, &b}) {
    for (const Atom atom : analysis.varyingAtoms(*index)) {
      divisor = std::gcd(divisor, index->coefficientOf(atom).asConstant().value_or(1));
    }
  }
  const auto distance = (analysis.invariantPart(a) - analysis.invariantPart(b)).asConstant();
  return divisor > 1 && distance && *distance % divisor != 0;
}

bool areApartAlong(const IndexAnalysis& analysis, const Access& a, const Access& b, size_t dim) {
  const std::optional<Interval> one = analysis.rangeOf(a.element.index[dim], a.space);
  const std::optional<Interval> other = analysis.rangeOf(b.element.index[dim], b.space);
  if (!one || !other) return false;
  return analysis.isNonNegative(other->first - one->last - 1) ||
         analysis.isNonNegative(one->first - other->last - 1) ||
         interleave(analysis, a.element.index[dim], b.element.index[dim]);
}

Access accessAt(IndexAnalysis& analysis, const Element& element, const Index& space, bool writes) {
  const Element located = analysis.locate(element);
  return {located.value.getDefiningOp<ViewOp>().getBuffer(), located, space, writes};
}

}  // namespace

Access accessTo(IndexAnalysis& analysis, Value view, bool writes) {
  const Index space = analysis.extentsOf(view);
  return accessAt(analysis, {view, IndexAnalysis::loopIndexes(space.size())}, space, writes);
}

Access accessOf(IndexAnalysis& analysis, Operation* op) {
  const bool writes = isStatement(op);
  const Value view = writes ? op->getOperands().back() : op->getOperand(0);
  if (isa<GatherOp, ScatterOp>(op)) return {.buffer = bufferOf(view), .writes = writes};
  return accessTo(analysis, view, writes);
}

Overlap overlapOf(const IndexAnalysis& analysis, const Access& a, const Access& b) {
  if (!analysis.mayAlias(a.buffer, b.buffer)) return Overlap::None;
  if (!a.element.value || a.element.value != b.element.value) return Overlap::Possible;
  if (a.pointwise && b.pointwise && a.element == b.element && a.space == b.space) {
    return Overlap::SamePoint;
  }
  // The view is written, so different indexes name different memory.
  for (size_t dim = 0; dim < a.element.index.size(); ++dim) {
    if (areApartAlong(analysis, a, b, dim)) return Overlap::None;
  }
  return Overlap::Possible;
}

bool isStatement(Operation* op) { return isa<WriteOp, ScatterOp, RoutineOp, SwapOp>(op); }
bool isRead(Operation* op) { return isa<ReadOp, GatherOp, SearchOp>(op); }

bool isBarrier(Operation* op) {
  if (isStatement(op) || isRead(op) || isa<AllocOp, TakeOp>(op)) return false;
  return op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() ||
         !isMemoryEffectFree(op);
}

bool mayWrite(const IndexAnalysis& analysis, Operation* barrier, Value buffer) {
  return anyWithin(barrier, [&](Operation* op) {
    if (isa<WriteOp, SetOp, ScatterOp, RoutineOp>(op)) {
      return analysis.mayAlias(bufferOf(op->getOperands().back()), buffer);
    }
    return isa<CallbackOp, CallCOp, LaunchOp, SwapOp, DispatchOp, CallRoutineOp>(op);
  });
}

std::pair<Element, Index> loopNestOf(IndexAnalysis& analysis, Value written) {
  if (auto reduce = written.getDefiningOp<ReduceOp>()) written = reduce.getSource();
  const Index space = analysis.extentsOf(written);
  return {{written, IndexAnalysis::loopIndexes(space.size())}, space};
}

Footprint footprintOf(IndexAnalysis& analysis, Operation* statement) {
  Footprint footprint;
  if (isa<SwapOp>(statement)) {
    for (const Value buffer : statement->getOperands()) {
      footprint.accesses.push_back({.buffer = buffer, .writes = true});
    }
    return footprint;
  }
  footprint.accesses.push_back(accessOf(analysis, statement));
  if (isa<RoutineOp>(statement)) {
    for (const Value view : statement->getOperands().drop_back()) {
      footprint.accesses.push_back(accessTo(analysis, view, false));
    }
    return footprint;
  }

  SmallVector<Element, 0> pending;
  for (const Value value : statement->getOperands().drop_back()) {
    std::tie(pending.emplace_back(), footprint.space) = loopNestOf(analysis, value);
  }
  const Index& space = footprint.space;
  footprint.reduce = statement->getOperand(0).getDefiningOp<ReduceOp>();
  footprint.accesses.back().pointwise = isa<WriteOp>(statement) && !footprint.reduce;

  std::unordered_set<Element, Element::Hash> seen;
  while (!pending.empty()) {
    const Element element = pending.pop_back_val();
    if (!seen.insert(element).second) continue;
    if (auto read = element.value.getDefiningOp<ReadOp>()) {
      footprint.accesses.push_back(
          accessAt(analysis, {read.getView(), element.index}, space, false));
      footprint.accesses.back().pointwise = true;
      footprint.accesses.back().read = read;
    } else if (isRead(element.value.getDefiningOp())) {
      footprint.accesses.push_back(accessOf(analysis, element.value.getDefiningOp()));
    } else if (element.value.getDefiningOp<MapOp>()) {
      ++footprint.operations;
    }
    pending.append(analysis.sourcesOf(element, space));
  }
  return footprint;
}

}  // namespace nf::ir
