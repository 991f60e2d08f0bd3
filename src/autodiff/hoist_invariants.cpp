#include "autodiff/passes.h"
#include "autodiff/structure.h"
#include "dialect/builders.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

void hoistInvariants(DerivativeOp derivative) {
  for (Operation* loop : llvm::filter_to_vector(allIn(derivative.getPrimal()), isLoop)) {
    for (Operation* op : allIn(loop->getRegion(0))) {
      if (op->getNumResults() != 1 || op->getNumRegions() > 0 || !isPure(op)) continue;
      const Value result = op->getResult(0);
      const bool isInvariant = llvm::none_of(
          op->getOperands(), [&](Value operand) { return isDefinedIn(loop, operand); });
      if (isInvariant && !isTensor(result) && !isView(result) && !isHandle(result))
        op->moveBefore(loop);
    }
  }
}

}  // namespace nf::autodiff
