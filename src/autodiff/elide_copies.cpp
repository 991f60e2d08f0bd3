#include "autodiff/memory.h"
#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

struct Copy {
  WriteOp write;
  ReadOp read;
  Value from;
  Value to;
};

/// A write of all of one buffer, as it lies, to all of a new one of the same block.
std::optional<Copy> asCopy(WriteOp write) {
  auto read = write.getValue().getDefiningOp<ReadOp>();
  auto to = write.getView().getDefiningOp<ViewOp>();
  auto from = read ? read.getView().getDefiningOp<ViewOp>() : nullptr;
  if (!from || !to || !from.getWhole() || !to.getWhole() ||
      !to.getBuffer().getDefiningOp<AllocOp>() ||
      to.getBuffer().getParentBlock() != write->getBlock() || from.getBuffer() == to.getBuffer()) {
    return std::nullopt;
  }
  return Copy{write, read, from.getBuffer(), to.getBuffer()};
}

void elide(Copy copy) {
  copy.write.erase();
  copy.to.replaceAllUsesWith(copy.from);
}

bool isPassedOn(Value buffer) {
  return !llvm::all_of(buffer.getUsers(), llvm::IsaPred<ViewOp, SizeOp, CopyOp>);
}

}  // namespace

void shareArguments(DerivativeOp derivative) {
  for (const WriteOp write : llvm::to_vector(bodyOf(derivative).getOps<WriteOp>())) {
    const std::optional<Copy> copy = asCopy(write);
    if (!copy || isDefinedIn(derivative, copy->from) || !isFirstUse(copy->write, copy->to))
      continue;
    Memory memory(derivative);
    bool isTold = false;  // Apart from its original.
    derivative.getPrimal().walk([&](Operation* op) {
      if (!isa<SameOp, SizeOp, CallbackOp, PutOp, EndOp>(op)) return;
      for (const Value operand : llvm::make_filter_range(op->getOperands(), isBuffer)) {
        isTold |= memory.mayShare(operand, copy->to) &&
                  !(isa<SizeOp>(op) && copy->from.getDefiningOp<InputOp>());
      }
    });
    if (!isTold && memory.isLasting(copy->from, copy->read) &&
        memory.writersIn(derivative, copy->to).size() == 1) {
      elide(*copy);
    }
  }
}

void moveInsteadOfCopying(Block& block) {
  for (const WriteOp write : llvm::to_vector(block.getOps<WriteOp>())) {
    const std::optional<Copy> copy = asCopy(write);
    if (!copy) continue;
    Operation* maker = copy->from.getDefiningOp<AllocOp>();
    if (maker == nullptr || maker->getBlock() != &block || isPassedOn(copy->from)) continue;
    const auto isLater = [read = copy->read](Operation* user) {
      return read->isBeforeInBlock(user);
    };
    const auto isTooEarly = [&](Operation* user) {
      return user->getBlock() == &block && user->isBeforeInBlock(maker);
    };
    if (isFirstUse(copy->write, copy->to) && llvm::none_of(usersOf(copy->from), isLater) &&
        llvm::none_of(copy->to.getUsers(), isTooEarly)) {
      elide(*copy);
    }
  }
}

}  // namespace nf::autodiff
