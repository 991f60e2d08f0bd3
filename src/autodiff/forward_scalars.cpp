#include "autodiff/memory.h"
#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// Whether only its block's own reads and writes see the buffer, and as one element.
bool holdsOneScalar(Value buffer) {
  return buffer.getDefiningOp<AllocOp>() && llvm::all_of(buffer.getUsers(), [&](Operation* user) {
           auto view = dyn_cast<ViewOp>(user);
           return view && view.getWhole() && view.getExtents().empty() &&
                  user->getBlock() == buffer.getParentBlock() &&
                  llvm::all_of(user->getUsers(), llvm::IsaPred<ReadOp, WriteOp, GetOp, SetOp>);
         });
}

/// Null unless the host program can compute the one element. `known` has the answers so far, since
/// a formula may use a value many times.
Value asScalar(Emitter& out, Value value, llvm::DenseMap<Value, Value>& known) {
  if (!isTensor(value)) return value;
  if (auto splat = value.getDefiningOp<SplatOp>()) return splat.getScalar();
  auto map = value.getDefiningOp<MapOp>();
  if (!map) return nullptr;
  if (const auto [found, isNew] = known.try_emplace(value); !isNew) return found->second;
  Values inputs;
  for (const Value input : map.getInputs()) {
    if (!inputs.emplace_back(asScalar(out, input, known))) return nullptr;
  }
  return known[value] = out.make<MapOp>(elementTypeOf(map.getType()), map.getFunction(), inputs);
}

}  // namespace

void forwardScalars(Block& block) {
  llvm::DenseMap<Value, Value> contents;
  llvm::DenseMap<Value, Value> scalars;
  for (Operation* op : operationsOf(block)) {
    if (!isa<ReadOp, WriteOp, GetOp, SetOp>(op)) continue;
    const Value buffer = bufferOf(op->getOperands().back());
    if (!contents.contains(buffer) && !holdsOneScalar(buffer)) continue;
    Emitter out(op);
    if (isa<WriteOp, SetOp>(op)) {
      contents[buffer] = asScalar(out, op->getOperand(0), scalars);
    } else if (Value scalar = contents.lookup(buffer)) {
      if (isa<ReadOp>(op))
        scalar = out.make<SplatOp>(op->getResult(0).getType(), scalar, ValueRange());
      op->getResult(0).replaceAllUsesWith(scalar);
    }
  }
}

}  // namespace nf::autodiff
