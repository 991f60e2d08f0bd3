#include "autodiff/passes.h"
#include "autodiff/tape.h"
#include "dialect/overlap.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// One copy is quicker than the same bytes piece by piece.
constexpr double kMostExcess = 2;
constexpr double kTypicalWhileCount = 1000;

class Saver {
 public:
  explicit Saver(DerivativeOp derivative) : derivative_(derivative), memory_(derivative) {}

  void consider(Operation* read) {
    const Value view = read->getOperand(0);
    Value buffer = bufferOf(view);
    const bool isLasting = memory_.isLasting(buffer, read);
    if (!isLasting || isInLoop(buffer.getParentBlock(), derivative_)) {
      Operation* scope = memory_.widestConstantScope(buffer, read);
      if (!isReadOften(read, scope)) return;
      if (!isLasting) {
        OpBuilder builder(read);
        read->setOperand(0, onBuffer(builder, view, copyBefore(scope, buffer, read)));
      }
    }
    read->setAttr(kLastingAttribute, UnitAttr::get(read->getContext()));
  }

 private:
  bool isReadOften(Operation* read, Operation* scope) {
    const Value view = read->getOperand(0);
    double elements = analysis_.typicalVolume(
        analysis_.extentsOf(isa<SearchOp>(read) ? read->getResult(0) : view));
    bool isRepeated = false;
    for (Operation* op = read; op != scope;) {
      op = op->getParentOp();
      auto loop = dyn_cast<scf::ForOp>(op);
      if (!isLoop(op)) continue;
      isRepeated = true;
      elements *= loop ? analysis_.typicalVolume({analysis_.polynomialOf(countOf(loop))})
                       : kTypicalWhileCount;
    }
    return isRepeated &&
           analysis_.typicalVolume(analysis_.extentsOf(rootOf(view))) <= kMostExcess * elements;
  }

  Value copyBefore(Operation* scope, Value buffer, Operation* read) {
    Value& copy = copies_[{scope, buffer}];
    if (copy) return copy;
    Emitter out(scope);
    const Value bytes = memory_.sizeOf(out, buffer);
    explain(read->getLoc(),
            "an array that this reads is saved for the gradient, once before the loop: " +
                describeBytes(bytes));
    return copy = out.make<CopyOp>(buffer.getType(), buffer, bytes, bytes);
  }

  DerivativeOp derivative_;
  Memory memory_;
  IndexAnalysis analysis_;
  llvm::DenseMap<std::pair<Operation*, Value>, Value> copies_;
};

}  // namespace

void saveOnce(DerivativeOp derivative) {
  const llvm::DenseSet<Value> needed = findPushedFrom(derivative.getPrimal());
  Saver saver(derivative);
  for (Operation* op : allIn(derivative.getPrimal())) {
    if ((isRead(op) || isa<GetOp>(op)) && needed.contains(op->getResult(0))) saver.consider(op);
  }
}

}  // namespace nf::autodiff
