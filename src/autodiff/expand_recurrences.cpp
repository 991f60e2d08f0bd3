#include "autodiff/activity.h"
#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// Rows without axes are scalars, which need no kernels.
Value load(Emitter& out, Value view) {
  return rankOf(view.getType()) == 0 ? out.get(view) : out.read(view);
}

/// The terms become the rows of a table, after any identity, and each is combined with the one
/// before.
void expand(ReduceOp reduce) {
  Emitter out(reduce);
  const Value source = reduce.getSource();
  const Type element = elementTypeOf(source.getType());
  const int rank = static_cast<int>(rankOf(source.getType()));
  const int loops = static_cast<int>(reduce.getLoops());
  const bool isScan = reduce.getKind() == Reduction::Scan;
  const std::optional<StringRef> step = reduce.getStep();
  const Elementwise op = step ? elementwiseNamed(*step) : Elementwise::Multiply;
  const std::optional<double> identity = isScan ? std::nullopt : (step ? identityOf(op) : 1.0);

  SmallVector<int32_t> toFront;
  SmallVector<int32_t> back(rank);
  for (int axis = 0; axis < rank; ++axis) {
    toFront.push_back(reduce.getLeading() ? axis : (axis + loops) % rank);
    back[toFront.back()] = axis;
  }
  const Value terms = out.permuted(source, toFront);
  const Values all = out.extentsOf(terms);
  Values extents(ArrayRef<Value>(all).drop_front(loops - 1));
  for (const Value extent : ArrayRef(all).take_front(loops - 1)) {
    extents.front() = out.times(extents.front(), extent);
  }
  const Value one = out.index(1);
  if (identity) extents.front() = out.plus(extents.front(), one);
  ViewOp table = allocateArray(out, extents, element);
  const auto row = [&](Value index) {
    return out.along(out.denseView(table.getBuffer(), extents, element), 0, index, nullptr);
  };
  const Value ofTerms = out.denseView(table.getBuffer(), all, element);
  if (identity) {
    ofTerms.getDefiningOp<ViewOp>().getOffsetMutable().assign(table.getStrides().front());
    const Value first = row(out.index(0));
    out.write(out.like(first, *identity), first);
  }
  out.write(terms, ofTerms);

  const Value last = out.minus(extents.front(), one);
  out.forLoop(last, {}, [&](Value counter, ValueRange) {
    const Value rows = out.denseView(table.getBuffer(), extents, element);
    const Value before = load(out, out.along(rows, 0, counter, nullptr));
    const Value own = out.along(rows, 0, out.plus(counter, one), nullptr);
    out.write(out.map(op, {before, load(out, own)}), own);
    return Values();
  });
  reduce.replaceAllUsesWith(isScan ? out.permuted(out.read(ofTerms), back) : out.read(row(last)));
}

void expand(ScatterOp scatter) {
  Emitter out(scatter);
  const Values extents = out.extentsOf(scatter.getValue());
  const Value values = bufferOf(out.stored(scatter.getValue()));
  const Value offsets = bufferOf(out.stored(scatter.getOffsets()));
  const Elementwise op = elementwiseNamed(scatter.getFunction());
  const Type element = elementTypeOf(scatter.getView().getType());
  IndexAnalysis analysis;
  const Polynomial address = analysis.addressOf(
      analysis.locate({scatter.getView(), IndexAnalysis::loopIndexes(extents.size())}));

  Values counters;
  const auto update = [&] {
    const auto current = [&](Value buffer, Value like) {
      const Value view = out.denseView(buffer, extents, elementTypeOf(like.getType()));
      const Values steps(counters.size(), out.index(0));
      return out.get(
          reindexed(out, view, {}, counters, steps, SmallVector<int32_t>(steps.size(), -1)));
    };
    IndexWriter indexes(analysis);
    Value place = out.plus(indexes.write(out, analysis.invariantPart(address)),
                           out.cast(current(offsets, scatter.getOffsets()), out.getIndexType()));
    for (auto [loop, counter] : llvm::enumerate(counters)) {
      const Polynomial stride = address.coefficientOf(IndexAnalysis::loopAtom(loop));
      place = out.plus(place, out.times(counter, indexes.write(out, stride)));
    }
    const Value target =
        out.make<ViewOp>(out.getType<ViewType>(0, element), bufferOf(scatter.getView()), place,
                         ValueRange(), ValueRange());
    Value value = current(values, scatter.getValue());
    if (op != Elementwise::Cast) {
      const Values operands = {out.cast(out.get(target), value.getType()), value};
      value = out.map(op, ArrayRef(operands).take_front(infoOf(op).arity));
    }
    out.write(out.cast(value, element), target);
  };
  const std::function<void()> nest = [&] {
    if (counters.size() == extents.size()) return update();
    out.forLoop(extents[counters.size()], {}, [&](Value counter, ValueRange) {
      counters.push_back(counter);
      nest();
      return Values();
    });
  };
  nest();
}

bool isRecurrence(ReduceOp reduce) {
  return reduce.getKind() == Reduction::Product ||
         (isOrdered(reduce.getKind()) &&
          !(reduce.getKind() == Reduction::Scan && reduce.getStep() == "add"));
}

bool isRecurrence(ScatterOp scatter, bool isForward) {
  const bool assigns = scatter.getFunction() == "astype";
  return scatter.getFunction() != "add" && !(assigns && (scatter.getDistinct() || isForward));
}

}  // namespace

void expandRecurrences(DerivativeOp derivative) {
  const Activity isActive(derivative);
  SmallVector<Operation*> wanted;
  for (Operation* op : allIn(derivative.getPrimal())) {
    auto reduce = dyn_cast<ReduceOp>(op);
    auto scatter = dyn_cast<ScatterOp>(op);
    if ((reduce && isActive(reduce) && isRecurrence(reduce)) ||
        (scatter && isActive.ofView(scatter.getView()) &&
         isRecurrence(scatter, derivative.getForward()))) {
      wanted.push_back(op);
    }
  }
  for (Operation* op : wanted) {
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      expand(reduce);
    } else {
      expand(cast<ScatterOp>(op));
    }
    op->erase();
  }
}

}  // namespace nf::autodiff
