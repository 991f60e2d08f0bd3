#include "transforms/iterations.h"

#include "dialect/builders.h"

namespace nf::transforms {
namespace {

using namespace ir;

/// Whether along this dimension no iteration of `a` reaches what another of `b` does.
bool areApartAlong(const IndexAnalysis& analysis, const Access& a, const Access& b, size_t dim,
                   const Counter& counter) {
  std::optional<Interval> one = analysis.rangeOf(counter.startOf(a.element.index[dim]), a.space);
  std::optional<Interval> other = analysis.rangeOf(counter.startOf(b.element.index[dim]), b.space);
  if (!one || !other) return false;
  const Polynomial step = counter.stepOf(a.element.index[dim]);
  const Polynomial otherStep = counter.stepOf(b.element.index[dim]);
  if (!counter.isLinear(a.element.index[dim]) || !counter.isLinear(b.element.index[dim]))
    return false;
  for (const Polynomial& number :
       {one->first, one->last, other->first, other->last, step, otherStep}) {
    if (!counter.isInvariant(analysis, number)) return false;
  }
  for (const Polynomial& width : {step, step * -1}) {
    if (step == otherStep && analysis.isNonNegative(width - 1 - (one->last - other->first)) &&
        analysis.isNonNegative(width - 1 - (other->last - one->first))) {
      return true;
    }
  }
  const auto coverAllIterations = [&](Interval& range, const Polynomial& by) {
    const bool rises = analysis.isNonNegative(by);
    Polynomial& end = rises ? range.last : range.first;
    end = end + by * (counter.count - 1);
    return rises || analysis.isNonNegative(by * -1);
  };
  return coverAllIterations(*one, step) && coverAllIterations(*other, otherStep) &&
         (analysis.isNonNegative(other->first - one->last - 1) ||
          analysis.isNonNegative(one->first - other->last - 1));
}

/// Whether each loop of the nest has a dimension that follows it alone, in the same way in both.
bool meetOnlyAtOnePoint(const IndexAnalysis& analysis, const Access& a, const Access& b,
                        const Counter& counter) {
  if (!a.pointwise || !b.pointwise || a.space != b.space) return false;
  return llvm::all_of(llvm::seq(a.space.size()), [&](size_t loop) {
    const Atom atom = IndexAnalysis::loopAtom(loop);
    return llvm::any_of(llvm::zip(a.element.index, b.element.index), [&](const auto& pair) {
      const auto& [own, other] = pair;
      return own == other && !own.contains(counter.atom) &&
             llvm::equal(analysis.varyingAtoms(own), llvm::ArrayRef(atom)) &&
             own.coefficientOf(atom).asConstant();
    });
  });
}

Iterations relate(const IndexAnalysis& analysis, const Access& a, const Access& b,
                  const Counter& counter) {
  if (!analysis.mayAlias(a.buffer, b.buffer)) return Iterations::Independent;
  if (!a.element.value || a.element.value != b.element.value) return Iterations::Dependent;
  for (size_t dim = 0; dim < a.element.index.size(); ++dim) {
    if (areApartAlong(analysis, a, b, dim, counter)) return Iterations::Independent;
  }
  return meetOnlyAtOnePoint(analysis, a, b, counter) ? Iterations::Pointwise
                                                     : Iterations::Dependent;
}

}  // namespace

bool Counter::isInvariant(const IndexAnalysis& analysis, const Polynomial& number) const {
  return llvm::all_of(number.terms(), [&](const Polynomial::Term& term) {
    return llvm::all_of(term.atoms, [&](Atom one) {
      return !analysis.varies(one) && canMoveBefore(analysis.hostValueOf(one), loop);
    });
  });
}

Counter counterOf(IndexAnalysis& analysis, mlir::scf::ForOp loop) {
  const Atom atom = analysis.polynomialOf(loop.getInductionVar()).terms().front().atoms.front();
  return {loop, atom, analysis.polynomialOf(loop.getUpperBound())};
}

void offerLoops(mlir::Block& block, llvm::function_ref<bool(mlir::scf::ForOp)> take) {
  for (mlir::Operation* op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto loop = llvm::dyn_cast<mlir::scf::ForOp>(op); loop && take(loop)) continue;
    for (mlir::Region& region : op->getRegions()) {
      for (mlir::Block& inner : region) offerLoops(inner, take);
    }
  }
}

Iterations relateIterations(const IndexAnalysis& analysis, llvm::ArrayRef<Access> accesses,
                            const Counter& counter) {
  Iterations most = Iterations::Independent;
  for (const Access& write : accesses) {
    if (!write.writes) continue;
    for (const Access& other : accesses) {
      most = std::max(most, relate(analysis, write, other, counter));
      if (most == Iterations::Dependent) return most;
    }
  }
  return most;
}

}  // namespace nf::transforms
