#include "dialect/aliases.h"

#include "dialect/ops.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::ir {

using namespace mlir;

namespace {

/// Whether `a` is defined after `b`, or along with it.
bool isLater(Value a, Value b) {
  if (a.getParentBlock() != b.getParentBlock()) {
    return b.getParentRegion()->isAncestor(a.getParentRegion());
  }
  Operation* first = b.getDefiningOp();
  Operation* second = a.getDefiningOp();
  return first == nullptr || (second != nullptr && !second->isBeforeInBlock(first));
}

bool areDefinedTogether(Value a, Value b) {
  return a.getParentBlock() == b.getParentBlock() && a.getDefiningOp() == b.getDefiningOp();
}

}  // namespace

SmallVector<Value, 2> originsOf(Value value) {
  const auto yielded = [](Region& region, unsigned i) {
    return region.front().back().getOperand(i);
  };
  if (auto result = dyn_cast<OpResult>(value)) {
    Operation* op = result.getOwner();
    const unsigned i = result.getResultNumber();
    if (isa<scf::IfOp>(op)) return {yielded(op->getRegion(0), i), yielded(op->getRegion(1), i)};
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return {loop.getInitArgs()[i], yielded(loop.getRegion(), i)};
    if (auto loop = dyn_cast<scf::WhileOp>(op)) return {loop.getConditionOp().getArgs()[i]};
    return {};
  }
  const auto argument = cast<BlockArgument>(value);
  Operation* op = argument.getOwner()->getParentOp();
  const unsigned i = argument.getArgNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && i > 0) return originsOf(loop.getResult(i - 1));
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop) return {};
  if (argument.getOwner() == loop.getAfterBody()) return originsOf(loop.getResult(i));
  return {loop.getInits()[i], yielded(loop.getAfter(), i)};
}

bool Aliases::mayAlias(Value a, Value b) {
  if (a == b) return true;
  if (!isLater(a, b)) std::swap(a, b);
  if (isa_and_present<AllocOp, TakeOp, CopyOp>(a.getDefiningOp())) return false;
  const auto [known, isNew] = answers_.try_emplace({a, b}, false);
  if (!isNew) return known->second;

  // By induction over the iterations: assume that they are apart, and see that they stay so.
  const size_t depth = assumed_.size();
  assumed_.emplace_back(a, b);
  const bool meet = mayMeet(a, b);
  if (meet) {
    for (const Pair& pair : ArrayRef(assumed_).drop_front(depth)) answers_.erase(pair);
    answers_[{a, b}] = true;
  }
  if (meet || depth == 0) assumed_.truncate(depth);
  return meet;
}

bool Aliases::mayMeet(Value later, Value earlier) {
  if (later.getDefiningOp<UndefinedOp>() || earlier.getDefiningOp<UndefinedOp>()) return false;
  const SmallVector<Value, 2> origins = originsOf(later);
  if (!origins.empty()) {
    const SmallVector<Value, 2> others = areDefinedTogether(later, earlier)
                                             ? originsOf(earlier)
                                             : SmallVector<Value, 2>(origins.size(), earlier);
    return llvm::any_of(llvm::zip(origins, others), [&](const auto& pair) {
      return mayAlias(std::get<0>(pair), std::get<1>(pair));
    });
  }
  if (auto callback = later.getDefiningOp<CallbackOp>()) {
    return cast<OpResult>(later).getResultNumber() >= callback.getFresh();
  }
  auto one = later.getDefiningOp<InputOp>();
  auto other = earlier.getDefiningOp<InputOp>();
  // What is left are the arguments of a batch, which never overlap.
  return one && other && one.getMemory() == other.getMemory();
}

}  // namespace nf::ir
