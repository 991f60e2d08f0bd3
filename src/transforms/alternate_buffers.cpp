#include "dialect/builders.h"
#include "dialect/control.h"
#include "dialect/overlap.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// Whether it updates all but a border of its array, from neighbours in that array.
bool isStencil(WriteOp write) {
  IndexAnalysis analysis;
  if (!rootOf(write.getView()).getWhole() || write.getValue().getDefiningOp<ReduceOp>() ||
      coverageOf(analysis, write.getView()) > Coverage::Interior) {
    return false;
  }
  const Footprint footprint = footprintOf(analysis, write);
  return llvm::any_of(llvm::drop_begin(footprint.accesses), [&](const Access& read) {
    const bool isLarge = llvm::all_of(llvm::seq(footprint.space.size()), [&](size_t loop) {
      return llvm::any_of(read.element.index,
                          [&](const auto& i) { return analysis.dependsOnLoop(i, loop); });
    });
    return isLarge && overlapOf(analysis, footprint.accesses.front(), read) == Overlap::Possible;
  });
}

class Alternator {
 public:
  explicit Alternator(AllocOp alloc) : alloc_(alloc), buffer_(alloc.getResult()) {}

  void run() {
    if (!findStencils()) return;
    OpBuilder builder(alloc_->getNextNode());
    rewrite(*alloc_->getBlock(), {buffer_, builder.clone(*alloc_)->getResult(0)});
  }

 private:
  /// Nothing may have got hold of the buffer by the time of the last.
  bool findStencils() {
    Block& block = *alloc_->getBlock();
    Operation* last = alloc_;
    block.walk([&](WriteOp write) {
      if (bufferOf(write.getView()) != buffer_ ||
          !isInLoop(write->getBlock(), block.getParentOp()) ||
          write->getParentOfType<LaterOp>() != alloc_->getParentOfType<LaterOp>() ||
          !isStencil(write)) {
        return;
      }
      stencils_.insert(write);
      for (Operation* op = write->getParentOp(); op != block.getParentOp();
           op = op->getParentOp()) {
        around_.insert(last = op);
      }
    });
    return !stencils_.empty() && llvm::all_of(buffer_.getUsers(), [&](Operation* user) {
      return isa<ViewOp, SizeOp>(user) || last->isBeforeInBlock(block.findAncestorOpInBlock(*user));
    });
  }

  /// Until all is done, the views that were there go on naming the first buffer.
  void redirect(Operation* op, Value current) {
    op->walk([&](Operation* user) {
      if (isa<ViewOp, ReindexOp>(user)) return;
      OpBuilder builder(user);
      for (OpOperand& use : user->getOpOperands()) {
        if (use.get() == buffer_) {
          use.set(current);
        } else if (isa<ViewType>(use.get().getType()) && bufferOf(use.get()) == buffer_) {
          use.set(onBuffer(builder, use.get(), current));
        }
      }
    });
  }

  /// The variables are the buffer that has the values, and the spare one.
  Variables rewrite(Block& block, Variables pair) {
    for (Operation* op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (around_.contains(op)) {
        pair = threadThrough(
            op, pair, [&](Block& inner, const Variables& first) { return rewrite(inner, first); });
        continue;
      }
      if (pair[0] != buffer_) redirect(op, pair[0]);
      if (!stencils_.contains(op)) continue;
      auto write = cast<WriteOp>(op);
      OpBuilder builder(write);
      ViewOp root = rootOf(write.getView());
      const Value before =
          ReadOp::create(builder, write.getLoc(), valueTypeOf(root.getType()), root);
      write->setOperands({contentsAfter(builder, write, before), onBuffer(builder, root, pair[1])});
      std::swap(pair[0], pair[1]);
    }
    block.walk([](Block* inner) { mergeEqualViews(*inner); });
    return pair;
  }

  AllocOp alloc_;
  Value buffer_;
  llvm::DenseSet<Operation*> stencils_;
  llvm::DenseSet<Operation*> around_;
};

}  // namespace

void alternateBuffers(Block& block) {
  if (llvm::none_of(llvm::make_pointer_range(block), isControl)) return;
  for (const AllocOp alloc : llvm::to_vector(block.getOps<AllocOp>())) Alternator(alloc).run();
}

}  // namespace nf::transforms
