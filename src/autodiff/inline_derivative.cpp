#include "autodiff/passes.h"
#include "autodiff/tape.h"
#include "dialect/overlap.h"
#include "mlir/IR/IRMapping.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// The pushes that are left are in the derivative's own block. An array value cannot leave that.
void resolvePairs(DerivativeOp derivative) {
  const bool sharesValues = isPulledInPlace(derivative);
  for (PushOp push : allIn<PushOp>(derivative.getPrimal())) {
    PopOp pop = popOf(push);
    Value value = push.getValue();
    if (isTensor(value) && !sharesValues) {
      Emitter out(push);
      const Value buffer = bufferOf(out.stored(value));
      explain(push.getLoc(), "an array is saved for the gradient: " +
                                 describeBytes(buffer.getDefiningOp<AllocOp>().getBytes()));
      out.setInsertionPoint(pop);
      value = out.read(out.denseView(buffer, pop.getExtents(), elementTypeOf(value.getType())));
    }
    pop.replaceAllUsesWith(value);
    erasePair(push);
  }
}

/// Whether it only transposes, and broadcasts along axes that a routine takes for a stack.
bool onlyRearranges(IndexAnalysis& analysis, ReindexOp reindex, size_t coreRank) {
  const Index inner = analysis.extentsOf(reindex.getSource());
  const Index outer = analysis.extentsOf(reindex);
  for (auto [axis, step, extent] : llvm::zip(reindex.getAxes(), reindex.getSteps(), inner)) {
    if (axis < 0 || analysis.polynomialOf(step) != 1 || outer[axis] != extent) return false;
  }
  return llvm::all_of(
      llvm::seq(outer.size() - std::min(coreRank, outer.size()), outer.size()),
      [&](size_t axis) { return outer[axis] == 1 || llvm::count(reindex.getAxes(), axis) == 1; });
}

/// Whether BLAS can read it as it lies.
bool hasAdjacentElements(IndexAnalysis& analysis, Value view) {
  const Access access = accessTo(analysis, view, false);
  const Polynomial address = analysis.addressOf(access.element);
  const size_t rank = access.space.size();
  bool hasAdjacent = false;
  for (size_t axis = rank - std::min<size_t>(rank, 2); axis < rank; ++axis) {
    const Polynomial stride = address.coefficientOf(IndexAnalysis::loopAtom(axis));
    if (stride == 0 && access.space[axis] != 1) return false;
    hasAdjacent |= stride == bytesOf(dtypeOf(view.getType()));
  }
  return hasAdjacent;
}

/// A view of `value` for the routine, in memory that holds it already if there is any.
Value findInMemory(Emitter& out, Value value, RoutineOp routine, size_t coreRank) {
  IndexAnalysis analysis;
  if (auto reindex = value.getDefiningOp<ReindexOp>();
      reindex && onlyRearranges(analysis, reindex, coreRank)) {
    const Value source = findInMemory(out, reindex.getSource(), routine, coreRank);
    return reindexed(out, source, reindex.getExtents(), reindex.getStarts(), reindex.getSteps(),
                     reindex.getAxes());
  }
  auto read = value.getDefiningOp<ReadOp>();
  if (!read || !hasAdjacentElements(analysis, read.getView())) return out.stored(value);
  for (Operation* op = read; op != routine; op = op->getNextNode()) {
    if (mayWrite(analysis, op, bufferOf(read.getView()))) return out.stored(value);
  }
  return read.getView();
}

/// The rules store each operand of a routine, since they cannot know where its value will come
/// from.
void borrowOperands(RoutineOp routine) {
  for (OpOperand& operand : routine->getOpOperands()) {
    const Value view = operand.get();
    Operation* alloc = bufferOf(view).getDefiningOp();
    if (alloc == nullptr || !alloc->removeAttr(kOperandAttribute)) continue;
    auto write = cast<WriteOp>(*llvm::find_if(view.getUsers(), llvm::IsaPred<WriteOp>));
    if (llvm::range_size(view.getUses()) != 2) continue;
    Emitter out(write);
    operand.set(findInMemory(out, write.getValue(), routine,
                             rankOf(view.getType()) - routine.getBatchRank()));
    write.erase();
  }
}

}  // namespace

void inlineDerivative(DerivativeOp derivative) {
  Operation* function = derivative->getParentOp();
  const SmallVector<PullOp> pulls = pullsOf(derivative);
  resolvePairs(derivative);
  derivative.walk([&](DetachOp detach) {
    if (detach.getNumber() != derivative.getNumber()) return;
    detach.replaceAllUsesWith(detach.getSource());
    detach.erase();
  });
  derivative.walk([](Operation* op) { op->removeAttr(kLastingAttribute); });
  for (Operation* op : operationsOf(bodyOf(derivative))) op->moveBefore(derivative);
  for (PullOp pull : pulls) {
    OpBuilder builder(pull);
    IRMapping mapping;
    for (Operation* op : operationsOf(derivative.getReverse().front())) builder.clone(*op, mapping);
    pull.erase();
  }
  derivative.replaceAllUsesWith(bodyOf(derivative).back().getOperands());
  derivative.erase();
  function->walk([](Block* block) { mergeEqualViews(*block); });
  for (const RoutineOp routine : allIn<RoutineOp>(function->getRegion(0))) borrowOperands(routine);
}

}  // namespace nf::autodiff
