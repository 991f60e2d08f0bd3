#include "dialect/builders.h"

#include "dialect/control.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace nf::ir {

using namespace mlir;

Value indexConstant(OpBuilder& builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, builder.getUnknownLoc(), value);
}

Value writePolynomial(OpBuilder& builder, Location location, const Polynomial& polynomial,
                      function_ref<Value(Atom)> valueOf) {
  Value total;
  for (const Polynomial::Term& term : polynomial.terms()) {
    const bool isBare = term.coefficient == 1 && !term.atoms.empty();
    Value product = isBare ? Value() : indexConstant(builder, term.coefficient);
    for (const Atom atom : term.atoms) {
      const Value factor = valueOf(atom);
      product = product ? arith::MulIOp::create(builder, location, product, factor) : factor;
    }
    total = total ? arith::AddIOp::create(builder, location, total, product) : product;
  }
  return total ? total : indexConstant(builder, 0);
}

Value IndexWriter::write(OpBuilder& builder, const Polynomial& index) {
  if (auto found = written_.find(index); found != written_.end()) return found->second;
  const auto valueOf = [&](Atom atom) { return lookup_(analysis_.hostValueOf(atom)); };
  return written_[index] = writePolynomial(builder, builder.getUnknownLoc(), index, valueOf);
}

Value reindexed(OpBuilder& builder, Value source, ValueRange extents, ValueRange starts,
                ValueRange steps, ArrayRef<int32_t> axes) {
  const Type element = elementTypeOf(source.getType());
  const Type type = isa<ViewType>(source.getType())
                        ? Type(builder.getType<ViewType>(std::ssize(extents), element))
                        : valueType(std::ssize(extents), element);
  return ReindexOp::create(builder, source.getLoc(), type, source, extents, starts, steps, axes);
}

Value rearranged(OpBuilder& builder, Value source, ValueRange extents, ArrayRef<int32_t> axes) {
  const SmallVector<Value> starts(axes.size(), indexConstant(builder, 0));
  const SmallVector<Value> steps(axes.size(), indexConstant(builder, 1));
  return reindexed(builder, source, extents, starts, steps, axes);
}

DenseLayout denseLayout(OpBuilder& builder, ValueRange extents, DType dtype) {
  DenseLayout layout{SmallVector<Value>(extents.size()), indexConstant(builder, bytesOf(dtype))};
  for (size_t dim = extents.size(); dim-- > 0;) {
    layout.strides[dim] = layout.bytes;
    layout.bytes =
        arith::MulIOp::create(builder, builder.getUnknownLoc(), layout.bytes, extents[dim]);
  }
  return layout;
}

ViewOp allocateArray(OpBuilder& builder, ValueRange extents, Type element) {
  const Location location = builder.getUnknownLoc();
  const DenseLayout layout = denseLayout(builder, extents, dtypeOf(element));
  const Value buffer =
      AllocOp::create(builder, location, builder.getType<BufferType>(), layout.bytes);
  return ViewOp::create(builder, location, builder.getType<ViewType>(std::ssize(extents), element),
                        buffer, indexConstant(builder, 0), extents, layout.strides, true);
}

ViewOp viewOfBytes(OpBuilder& builder, Value buffer, Value count) {
  const Type type = builder.getType<ViewType>(1, typeOf(builder.getContext(), DType::UInt8));
  const Value offset = indexConstant(builder, 0);
  return ViewOp::create(builder, builder.getUnknownLoc(), type, buffer, offset, count,
                        indexConstant(builder, 1));
}

void storeInTemporary(IndexAnalysis& analysis, Value value) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  const Value view =
      allocateArray(builder, analysis.extentValuesOf(value), elementTypeOf(value.getType()));
  auto write = WriteOp::create(builder, value.getLoc(), value, view);
  value.replaceAllUsesExcept(ReadOp::create(builder, value.getLoc(), value.getType(), view), write);
}

ViewOp rootOf(Value view) {
  while (isa<ReindexOp, ShearOp>(view.getDefiningOp())) view = view.getDefiningOp()->getOperand(0);
  return view.getDefiningOp<ViewOp>();
}

Value onBuffer(OpBuilder& builder, Value view, Value buffer) {
  Operation* op = view.getDefiningOp();
  const Value source = isa<ViewOp>(op) ? buffer : onBuffer(builder, op->getOperand(0), buffer);
  Operation* copy = builder.clone(*op);
  copy->setOperand(0, source);
  return copy->getResult(0);
}

bool haveOneLayout(IndexAnalysis& analysis, ViewOp a, ViewOp b) {
  const auto numbersOf = [&](ViewOp view) {
    return analysis.polynomialsOf(view->getOperands().drop_front());
  };
  return a.getBuffer() == b.getBuffer() && a.getType() == b.getType() &&
         numbersOf(a) == numbersOf(b);
}

bool isOwned(Value buffer) { return isa_and_present<AllocOp, TakeOp>(buffer.getDefiningOp()); }

bool staysInBlock(Value buffer) {
  return isOwned(buffer) && llvm::all_of(buffer.getUsers(), [&](Operation* user) {
           return user->getBlock() == buffer.getParentBlock() &&
                  isa<ViewOp, SwapOp, DispatchOp, CallRoutineOp, func::ReturnOp>(user);
         });
}

Coverage coverageOf(IndexAnalysis& analysis, Value view) {
  auto reindex = view.getDefiningOp<ReindexOp>();
  if (!reindex) return Coverage::All;
  if (!reindex.getSource().getDefiningOp<ViewOp>()) return Coverage::Other;
  const Index inner = analysis.extentsOf(view);
  const Index outer = analysis.extentsOf(reindex.getSource());
  size_t next = 0;
  bool isInterior = true;
  for (auto [axis, step, extent] : llvm::zip(reindex.getAxes(), reindex.getSteps(), outer)) {
    if (axis < 0) {
      isInterior = false;
      continue;
    }
    if (std::cmp_not_equal(axis, next) || analysis.polynomialOf(step) != 1) return Coverage::Other;
    const std::optional<int64_t> border = (extent - inner[next++]).asConstant();
    isInterior &= border == 0 || (border && !extent.asConstant());
  }
  if (next != inner.size()) return Coverage::Other;
  return isInterior ? Coverage::Interior : Coverage::Box;
}

Value contentsAfter(OpBuilder& builder, WriteOp write, Value before) {
  Value piece = write.getValue();
  auto box = write.getView().getDefiningOp<ReindexOp>();
  if (!box) return piece;
  if (piece.getType() != before.getType()) {
    const Value one = indexConstant(builder, 1);
    SmallVector<Value> extents;
    SmallVector<int32_t> dims;
    for (const int32_t axis : box.getAxes()) {
      if (axis >= 0) dims.push_back(static_cast<int32_t>(extents.size()));
      extents.push_back(axis >= 0 ? box.getExtents()[axis] : one);
    }
    piece = rearranged(builder, piece, extents, dims);
  }
  return InsertOp::create(builder, write.getLoc(), before.getType(), piece, before,
                          box.getStarts());
}

bool canMoveBefore(Value value, Operation* loop, llvm::SetVector<Operation*>* moves) {
  llvm::SetVector<Operation*> own;
  if (moves == nullptr) moves = &own;
  if (!isDefinedIn(loop, value)) return true;
  Operation* op = value.getDefiningOp();
  if (moves->contains(op)) return true;
  if (op == nullptr || op->getNumRegions() > 0 || !isPure(op)) return false;
  for (const Value operand : op->getOperands()) {
    if (!canMoveBefore(operand, loop, moves)) return false;
  }
  moves->insert(op);
  return true;
}

llvm::SetVector<Value> capturedBy(Operation* op) {
  llvm::SetVector<Value> captured;
  op->walk([&](Operation* user) {
    if (user == op) return;
    for (Value operand : user->getOperands()) {
      if (!isDefinedIn(op, operand)) captured.insert(operand);
    }
  });
  return captured;
}

bool hasOnlyScalars(Block& block) {
  return llvm::none_of(
      llvm::make_pointer_range(block),
      contains<LoopLikeOpInterface, DispatchOp, CallRoutineOp, CallbackOp, LaunchOp>);
}

bool touchesElements(Operation* op) {
  return contains<LoadOp, StoreOp, CallCOp, ShareOp, LaterOp, LaunchOp>(op);
}

bool isFar(const Polynomial& stride) {
  const std::optional<int64_t> bytes = stride.asConstant();
  return !bytes || std::abs(*bytes) > int64_t{kShortAxis} * 8;
}

bool isUsersLine(Location location) {
  auto line = dyn_cast<FileLineColLoc>(location);
  return line && !line.getFilename().empty();
}

void explain(Location location, const Twine& decision) {
  if (isUsersLine(location)) emitRemark(location, decision);
}

void mergeEqualViews(Block& block) {
  IndexAnalysis analysis;
  llvm::DenseMap<Value, SmallVector<ViewOp, 1>> kept;
  for (ViewOp view : llvm::make_early_inc_range(block.getOps<ViewOp>())) {
    SmallVector<ViewOp, 1>& others = kept[view.getBuffer()];
    const auto* same =
        llvm::find_if(others, [&](ViewOp other) { return haveOneLayout(analysis, other, view); });
    if (same == others.end()) {
      others.push_back(view);
    } else {
      view->replaceAllUsesWith(*same);
      view.erase();
    }
  }
  for (ReindexOp reindex : llvm::make_early_inc_range(block.getOps<ReindexOp>())) {
    const Value source = reindex.getSource();
    const Index all = IndexAnalysis::loopIndexes(rankOf(reindex.getType()));
    if (source.getDefiningOp<ViewOp>() &&
        analysis.extentsOf(reindex) == analysis.extentsOf(source) &&
        analysis.locate({reindex, all}).index == all) {
      reindex.replaceAllUsesWith(source);
    }
  }
}

void eraseDeadOperations(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) op.erase();
  }
}

}  // namespace nf::ir
