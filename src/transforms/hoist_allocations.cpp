#include "dialect/builders.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

constexpr int64_t kMaxStackBytes = 256;

/// Nothing can refer to it once its block has ended.
bool endsWithItsBlock(AllocOp alloc) {
  return llvm::all_of(alloc->getUsers(), [&](Operation* user) {
    return isa<DispatchOp, CallRoutineOp, LoadOp, StoreOp>(user) &&
           user->getParentOfType<LaterOp>() == alloc->getParentOfType<LaterOp>();
  });
}

}  // namespace

void hoistAllocations(Block& block) {
  Operation* parent = block.getParentOp();
  IndexAnalysis analysis;
  for (AllocOp alloc : llvm::to_vector(block.getOps<AllocOp>())) {
    if (!endsWithItsBlock(alloc)) continue;
    const std::optional<int64_t> bytes = analysis.polynomialOf(alloc.getBytes()).asConstant();
    llvm::SetVector<Operation*> moves;
    if (bytes && *bytes <= kMaxStackBytes) {
      alloc.setOnStack(true);
    } else if (isa<scf::ForOp, scf::WhileOp>(parent) &&
               canMoveBefore(alloc.getBytes(), parent, &moves)) {
      moves.insert(alloc);
      for (Operation* op : moves) op->moveBefore(parent);
    }
  }
}

}  // namespace nf::transforms
