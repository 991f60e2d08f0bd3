#include "dialect/builders.h"
#include "dialect/overlap.h"
#include "llvm/ADT/MapVector.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// Each piece of a value is a branch in every kernel that computes it.
constexpr int kMaxPieces = 8;

struct Use {
  Operation* op;
  Value view;  ///< Null for a use of the buffer itself.
};

/// Every use of each buffer that `block` allocates, in order.
llvm::MapVector<Value, SmallVector<Use>> collectUses(Block& block) {
  llvm::MapVector<Value, SmallVector<Use>> uses;
  for (Operation& op : block) {
    if (auto alloc = dyn_cast<AllocOp>(op)) uses[alloc.getResult()];
    if (isa<ViewOp, ReindexOp>(op)) continue;
    op.walk([&](Operation* user) {
      for (const Value operand : user->getOperands()) {
        const bool isView = isa<ViewType>(operand.getType());
        auto* found = uses.find(isView ? bufferOf(operand) : operand);
        if (found != uses.end()) found->second.push_back({&op, isView ? operand : Value()});
      }
    });
  }
  return uses;
}

/// How many of a buffer's first uses can work on values. If not all, the last of them is a write
/// that is about as cheap to do for the whole buffer.
size_t countPromotable(IndexAnalysis& analysis, ArrayRef<Use> uses) {
  size_t throughFullWrite = 0;
  int pieces = 0;
  bool isDefined = false;
  // Pieces laid on a blank are a concatenation or padding. Small updates of anything else, such
  // as boundary conditions, are cheapest in place.
  bool isBlank = true;
  for (auto [position, use] : llvm::enumerate(uses)) {
    if (!isa<ReadOp, WriteOp>(use.op) || !rootOf(use.view).getWhole()) return throughFullWrite;
    auto write = dyn_cast<WriteOp>(use.op);
    if (!write) {
      isBlank = false;
      continue;
    }
    const Coverage coverage = coverageOf(analysis, use.view);
    if (coverage == Coverage::All) {
      pieces = 0;
      isDefined = true;
      Value value = write.getValue();
      if (auto map = value.getDefiningOp<MapOp>(); map && map.getOp() == Elementwise::Cast) {
        value = map.getOperand(0);
      }
      isBlank = value.getDefiningOp<SplatOp>() != nullptr;
    } else if (coverage == Coverage::Other || (coverage == Coverage::Box && !isBlank) ||
               ++pieces > kMaxPieces) {
      return throughFullWrite;
    }
    if (isDefined && coverage != Coverage::Box) throughFullWrite = position + 1;
  }
  return uses.size();
}

/// The part of `contents` that `view` selects of its root.
Value select(OpBuilder& builder, Value view, Value contents) {
  auto reindex = view.getDefiningOp<ReindexOp>();
  if (!reindex) return contents;
  return ReindexOp::create(builder, reindex.getLoc(), valueTypeOf(view.getType()),
                           select(builder, reindex.getSource(), contents), reindex.getExtents(),
                           reindex.getStarts(), reindex.getSteps(), reindex.getAxes());
}

void promote(ArrayRef<Use> uses, bool keepLastWrite) {
  ViewOp root = rootOf(uses.front().view);
  OpBuilder builder(uses.front().op);
  Value contents =
      UndefinedOp::create(builder, root.getLoc(), valueTypeOf(root.getType()), root.getExtents());
  for (const Use& use : uses) {
    builder.setInsertionPoint(use.op);
    if (auto write = dyn_cast<WriteOp>(use.op)) {
      contents = contentsAfter(builder, write, contents);
      if (keepLastWrite && &use == &uses.back()) {
        WriteOp::create(builder, write.getLoc(), contents, root);
      }
    } else {
      use.op->getResult(0).replaceAllUsesWith(select(builder, use.view, contents));
    }
    use.op->erase();
  }
}

/// Erases the statements of one buffer that nothing reads, and gives whether there was one.
bool eraseUnreadBuffer(Block& block) {
  for (const auto& [buffer, uses] : collectUses(block)) {
    const auto onlyWrites = [&](const Use& use) {
      return isStatement(use.op) && use.view == use.op->getOperands().back();
    };
    if (uses.empty() || !llvm::all_of(uses, onlyWrites)) continue;
    for (const Use& use : uses) use.op->erase();
    return true;
  }
  return false;
}

}  // namespace

void promoteTemporaries(Block& block) {
  for (bool hasFewerUses = true; std::exchange(hasFewerUses, false);) {
    // It is asked only about views, which promoting never erases.
    IndexAnalysis analysis;
    for (const auto& [buffer, uses] : collectUses(block)) {
      const size_t count = countPromotable(analysis, uses);
      if (count > 0) promote(ArrayRef(uses).take_front(count), count < uses.size());
    }
    for (eraseDeadOperations(block); eraseUnreadBuffer(block); eraseDeadOperations(block)) {
      hasFewerUses = true;
    }
  }
}

}  // namespace nf::transforms
