#include "autodiff/structure.h"

#include "autodiff/passes.h"
#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

/// On a `while`: which of the values that it carries counts the iterations.
constexpr StringLiteral kCounterAttribute = "nf.counter";

int64_t counterPosition(Operation* loop) {
  return loop->getAttrOfType<IntegerAttr>(kCounterAttribute).getInt();
}

}  // namespace

DerivativeOp nextDerivative(Operation* root) {
  DerivativeOp first;
  root->walk([&](DerivativeOp op) { return first = op, WalkResult::interrupt(); });
  return first;
}

void addCounter(scf::WhileOp loop) {
  Block& body = bodyOf(loop);
  OpBuilder builder(loop);
  const Value zero = indexConstant(builder, 0);
  const Value one = indexConstant(builder, 1);
  loop->setAttr(kCounterAttribute, builder.getI64IntegerAttr(loop->getNumResults()));
  builder.setInsertionPoint(&body.back());
  const Value counter = body.addArgument(zero.getType(), loop.getLoc());
  passOn(body, arith::AddIOp::create(builder, loop.getLoc(), counter, one).getResult());
  lengthen(loop, zero);
}

Value counterOf(Block* body) {
  Operation* loop = body->getParentOp();
  if (!isLoop(loop) || body != &bodyOf(loop)) return nullptr;
  return body->getArgument(isa<scf::ForOp>(loop) ? 0 : counterPosition(loop));
}

Value countOf(Operation* loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  return counted ? counted.getUpperBound() : loop->getResult(counterPosition(loop));
}

SmallVector<PullOp> pullsOf(DerivativeOp derivative) {
  SmallVector<PullOp> pulls;
  derivative->getBlock()->walk([&](PullOp pull) {
    if (pull.getNumber() == derivative.getNumber()) pulls.push_back(pull);
  });
  return pulls;
}

bool isPulledInPlace(DerivativeOp derivative) {
  const SmallVector<PullOp> pulls = pullsOf(derivative);
  return pulls.size() == 1 && pulls.front()->getBlock() == derivative->getBlock();
}

}  // namespace nf::autodiff
