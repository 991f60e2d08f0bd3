#include "dialect/builders.h"
#include "transforms/passes.h"

namespace nf::transforms {

using namespace mlir;
using namespace ir;

void lowerCopies(Block& block) {
  for (CopyOp copy : llvm::to_vector(block.getOps<CopyOp>())) {
    OpBuilder builder(copy);
    const Location location = copy.getLoc();
    const Value fresh = AllocOp::create(builder, location, copy.getType(), copy.getBytes());
    const Value from = viewOfBytes(builder, copy.getBuffer(), copy.getKept());
    const Value bytes = ReadOp::create(builder, location, valueTypeOf(from.getType()), from);
    WriteOp::create(builder, location, bytes, viewOfBytes(builder, fresh, copy.getKept()));
    copy.replaceAllUsesWith(fresh);
    copy.erase();
  }
}

}  // namespace nf::transforms
