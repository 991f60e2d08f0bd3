#include "dialect/control.h"

namespace nf::ir {

using namespace mlir;

bool isInLoop(Block* block, Operation* scope) {
  for (Operation* op = block->getParentOp(); scope->isProperAncestor(op); op = op->getParentOp()) {
    if (isLoop(op)) return true;
  }
  return false;
}

bool anyWithin(Operation* root, function_ref<bool(Operation*)> test) {
  const auto look = [&](Operation* op) {
    return test(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(look).wasInterrupted();
}

SmallVector<Operation*> operationsOf(Block& block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

OperandRange initialOf(Operation* loop) {
  return loop->getOperands().take_back(loop->getNumResults());
}

OperandRange ownOperandsOf(Operation* op) {
  return op->getOperands().drop_back(isLoop(op) ? op->getNumResults() : 0);
}

Block::BlockArgListType carriedBy(Operation* loop) {
  return bodyOf(loop).getArguments().drop_front(isa<scf::ForOp>(loop) ? 1 : 0);
}

OperandRange passedOnBy(Block& block) {
  return block.back().getOperands().drop_front(isa<scf::ConditionOp>(block.back()) ? 1 : 0);
}

void passOn(Block& block, ValueRange values) {
  block.back().insertOperands(block.back().getNumOperands(), values);
}

Operation* lengthen(Operation* op, ValueRange moreInitial) {
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    Block& after = *loop.getAfterBody();
    for (const Value value : moreInitial) {
      passOn(after, after.addArgument(value.getType(), op->getLoc()));
    }
  }
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       passedOnBy(bodyOf(op)).getTypes(), op->getAttrs());
  state.addOperands(moreInitial);
  for (Region& region : op->getRegions()) state.addRegion()->takeBody(region);
  Operation* longer = OpBuilder(op).create(state);
  op->replaceAllUsesWith(longer->getResults().take_front(op->getNumResults()));
  op->erase();
  return longer;
}

SmallVector<Block*, 2> blocksOf(Operation* op) {
  if (isLoop(op)) return {&bodyOf(op)};
  return {&bodyOf(op), &op->getRegion(1).front()};
}

Variables threadThrough(Operation* op, const Variables& before,
                        function_ref<Variables(Block&, const Variables&)> visit) {
  for (Block* block : blocksOf(op)) {
    Variables first = before;
    for (Value& value : first) {
      if (isLoop(op)) value = block->addArgument(value.getType(), op->getLoc());
    }
    passOn(*block, visit(*block, first));
  }
  if (before.empty()) return {};
  return lengthen(op, isLoop(op) ? before : Variables())->getResults().take_back(before.size());
}

}  // namespace nf::ir
