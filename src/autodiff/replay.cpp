#include "autodiff/replay.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

bool isRepeatable(CallbackOp call) { return call.getKind() == CallEffect::Repeatable; }

}  // namespace

Replay::Replay(Memory& memory, Operation* loop, StringAttr mark)
    : memory_(memory), loop_(loop), mark_(mark) {
  for (const PushOp push : allIn<PushOp>(loop->getRegion(0))) need(push);
  const SmallVector<RuleOp> rules = allIn<RuleOp>(loop->getRegion(0));
  while (!pending_.empty()) {
    while (!pending_.empty()) follow(pending_.pop_back_val());
    // Those of an outer derivative go wherever their outputs do.
    for (RuleOp rule : rules) {
      if (llvm::any_of(rule.getOutputs(), [&](Value buffer) { return needs(buffer); })) need(rule);
    }
  }
  for (Operation* op : allIn(loop->getRegion(0))) {
    if (!running_.contains(op) && !op->hasTrait<OpTrait::IsTerminator>())
      op->setAttr(mark, UnitAttr::get(op->getContext()));
  }
}

void Replay::need(Operation* op) {
  if (!loop_->isAncestor(op) || !running_.insert(op).second) return;
  need(op->getParentOp());
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    pending_.append({loop.getConditionOp().getCondition(), counterOf(&bodyOf(loop))});
    return;
  }
  llvm::append_range(pending_, ownOperandsOf(op));
  Values read = buffersReadBy(op);
  if (isa<RuleOp>(op)) {
    llvm::append_range(pending_, capturedBy(op));
    llvm::append_range(read, llvm::make_filter_range(capturedBy(op), isBuffer));
  }
  if (auto push = dyn_cast<PushOp>(op); push && isBuffer(push.getValue()))
    read.push_back(push.getValue());
  for (const Value buffer : read) {
    for (Operation* writer : memory_.writersIn(loop_, buffer)) need(writer);
  }
  auto call = dyn_cast<CallbackOp>(op);
  if (call && isRepeatable(call)) {
    for (const CallbackOp other : allIn<CallbackOp>(loop_->getRegion(0))) {
      if (isRepeatable(other)) need(other);
    }
  }
  isPossible_ &= call ? call.getKind() >= CallEffect::Repeatable : !isa<CallCOp, ItemOp>(op);
}

void Replay::follow(Value value) {
  if (!needed_.insert(value).second || !isDefinedIn(loop_, value)) return;
  need(isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp());
  // What the loop itself starts from comes out of a snapshot.
  const auto origins = ir::originsOf(value);
  const bool isOwn = isa<BlockArgument>(value) && value.getParentBlock() == &bodyOf(loop_);
  llvm::append_range(pending_, ArrayRef(origins).drop_front(isOwn && !origins.empty() ? 1 : 0));
}

void Replay::strip(Operation* copy) const {
  SmallVector<Operation*> marked;
  copy->walk<WalkOrder::PreOrder>([&](Operation* op) {
    if (!op->hasAttr(mark_)) return WalkResult::advance();
    marked.push_back(op);
    return WalkResult::skip();
  });
  for (Operation* op : llvm::reverse(marked)) {
    for (Value result : op->getResults()) {
      if (!result.use_empty()) result.replaceAllUsesWith(Emitter(op).undefined(result.getType()));
    }
    op->erase();
  }
}

}  // namespace nf::autodiff
