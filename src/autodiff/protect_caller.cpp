#include "autodiff/memory.h"
#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

void checkFrozenBuffers(DerivativeOp derivative, Memory& memory) {
  for (FreezeOp freeze : allIn<FreezeOp>(derivative.getPrimal())) {
    if (!memory.isLasting(freeze.getBuffer(), freeze, false)) {
      throw Refusal{freeze.getLoc(),
                    "an array that is put in a list here may be written to later, "
                    "which would change the list. Append a copy of it"};
    }
    freeze.erase();
  }
}

bool runsUsersCode(Operation* op) {
  auto call = dyn_cast<CallbackOp>(op);
  return call && call.getKind() == CallEffect::Anything;
}

}  // namespace

void protectCaller(DerivativeOp derivative) {
  Memory memory(derivative);
  checkFrozenBuffers(derivative, memory);
  const Values outside = llvm::filter_to_vector(capturedBy(derivative), isBuffer);
  llvm::SetVector<Value> written;
  bool changesInput = false;
  for (const Value buffer : outside) {
    for (Operation* writer : memory.writersIn(derivative, buffer)) {
      const auto isIt = [&](Value other) { return memory.mayShare(other, buffer); };
      if (llvm::none_of(buffersWrittenBy(writer), isIt)) continue;
      written.insert(buffer);
      changesInput |= !isa<CallbackOp>(writer) && buffer.getDefiningOp<InputOp>();
    }
  }
  const SmallVector<Operation*> ops = allIn(derivative.getPrimal());
  if (const auto* call = llvm::find_if(ops, runsUsersCode); changesInput && call != ops.end()) {
    throw Refusal{(*call)->getLoc(),
                  "this runs in Python, where the function's changes to the caller's arrays do not "
                  "show. Let the function work on copies of those arrays"};
  }

  Emitter out(&bodyOf(derivative).front());
  const Values sizes =
      llvm::map_to_vector(written, [&](Value buffer) { return memory.sizeOf(out, buffer); });
  llvm::DenseMap<Value, SmallVector<OpOperand*>> uses;
  derivative.getPrimal().walk([&](Operation* op) {
    for (OpOperand& use : op->getOpOperands()) {
      if (written.contains(use.get())) uses[use.get()].push_back(&use);
    }
  });
  Aliases aliases;
  const Values copies = out.copyAll(written.getArrayRef(), sizes, [&](size_t i, size_t j) {
    return aliases.mayAlias(written[i], written[j]);
  });
  for (auto [buffer, copy] : llvm::zip(written, copies)) {
    for (OpOperand* use : uses[buffer]) use->set(copy);
  }
}

}  // namespace nf::autodiff
