#include "dialect/builders.h"
#include "transforms/passes.h"

namespace nf::transforms {

using namespace mlir;
using namespace ir;

void lowerElements(Block& block) {
  IndexAnalysis analysis;
  IndexWriter addresses(analysis);
  SmallVector<Operation*> lowered;
  for (Operation& op : block) {
    if (!isa<GetOp, SetOp>(op)) continue;
    OpBuilder builder(&op);
    const Element place = analysis.locate({op.getOperands().back(), {}});
    const Value buffer = bufferOf(place.value);
    const Value address = addresses.write(builder, analysis.addressOf(place));
    if (auto set = dyn_cast<SetOp>(op)) {
      StoreOp::create(builder, op.getLoc(), set.getValue(), buffer, address);
    } else {
      op.replaceAllUsesWith(
          LoadOp::create(builder, op.getLoc(), op.getResult(0).getType(), buffer, address));
    }
    lowered.push_back(&op);
  }
  for (Operation* op : lowered) op->erase();
}

}  // namespace nf::transforms
