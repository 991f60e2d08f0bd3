#include "dialect/index_analysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "support/per_axis.h"

namespace nf::ir {

using namespace mlir;

namespace {

/// What cost models take a size to be if it is known only at run time.
constexpr double kTypicalSize = 1000;

std::optional<int64_t> leastValueOf(Value value) {
  IntegerAttr least;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation* parent = argument.getOwner()->getParentOp();
    if (auto function = dyn_cast<FunctionOpInterface>(parent)) {
      least = function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kLeastAttribute);
    }
  } else {
    least = value.getDefiningOp()->getAttrOfType<IntegerAttr>(kLeastAttribute);
  }
  return least ? std::optional(least.getInt()) : std::nullopt;
}

/// Nothing if it would leave the analyses no room to compute with it, as a hash of an index does.
std::optional<Polynomial> combined(Operation* op, const Polynomial& a, const Polynomial& b) try {
  constexpr int64_t kMostFactor = int64_t{1} << 40;
  Polynomial result = isa<arith::MulIOp>(op) ? a * b : (isa<arith::AddIOp>(op) ? a + b : a - b);
  const bool isSmall = llvm::all_of(result.terms(), [](const Polynomial::Term& term) {
    return term.atoms.empty() || std::abs(term.coefficient) < kMostFactor;
  });
  return isSmall ? std::optional(std::move(result)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

IndexAnalysis::IndexAnalysis() : atoms_(kMaxRank) {}

Index IndexAnalysis::loopIndexes(size_t rank) {
  Index index;
  for (size_t loop = 0; loop < rank; ++loop) index.push_back(Polynomial::of(loopAtom(loop)));
  return index;
}

const IndexAnalysis::Wrap* IndexAnalysis::wrapOf(Atom atom) const {
  const std::optional<Wrap>& wrap = atoms_[atom].wrap;
  return wrap ? &*wrap : nullptr;
}

SmallVector<Atom> IndexAnalysis::varyingAtoms(const Polynomial& polynomial) const {
  SmallVector<Atom> result;
  for (const Polynomial::Term& term : polynomial.terms()) {
    for (const Atom atom : term.atoms) {
      if (varies(atom) && !llvm::is_contained(result, atom)) result.push_back(atom);
    }
  }
  llvm::sort(result);
  return result;
}

Polynomial IndexAnalysis::invariantPart(const Polynomial& polynomial) const {
  return polynomial.without([&](Atom atom) { return varies(atom); });
}

bool IndexAnalysis::dependsOnLoop(const Polynomial& polynomial, size_t loop) const {
  return llvm::any_of(varyingAtoms(polynomial), [&](Atom atom) {
    const Wrap* wrap = wrapOf(atom);
    return wrap != nullptr ? dependsOnLoop(wrap->index, loop) : atom == loopAtom(loop);
  });
}

Polynomial IndexAnalysis::polynomialOf(Value index) {
  if (auto found = polynomials_.find(index); found != polynomials_.end()) return found->second;
  Operation* op = index.getDefiningOp();
  const auto operand = [&](unsigned i) { return polynomialOf(op->getOperand(i)); };
  std::optional<Polynomial> result;
  if (auto constant = index.getDefiningOp<arith::ConstantIndexOp>()) {
    result = constant.value();
  } else if (isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    const Polynomial a = operand(0);
    result = combined(op, a, operand(1));
  }
  if (!result) {
    result = Polynomial::of(static_cast<Atom>(atoms_.size()));
    atoms_.push_back({index, leastValueOf(index), std::nullopt});
  }
  return polynomials_[index] = *result;
}

Index IndexAnalysis::polynomialsOf(ValueRange indexes) {
  Index result;
  for (const Value index : indexes) result.push_back(polynomialOf(index));
  return result;
}

SmallVector<Value> IndexAnalysis::extentValuesOf(Value array) {
  SmallVector<Value> chain;
  SmallVector<Value> result;
  for (;;) {
    chain.push_back(array);
    if (auto found = extents_.find(array); found != extents_.end()) {
      result = found->second;
      break;
    }
    Operation* op = array.getDefiningOp();
    auto reduce = dyn_cast<ReduceOp>(op);
    if (isa<MapOp, RollOp, ShearOp, ReadOp, GatherOp, InsertOp, SearchOp, DetachOp>(op) ||
        (reduce && reduce.getKind() == Reduction::Scan)) {
      array = op->getOperand(isa<InsertOp, SearchOp>(op) ? 1 : 0);
      continue;
    }
    if (reduce) {
      const SmallVector<Value> all = extentValuesOf(reduce.getSource());
      result.assign(reduce.getLeading() ? ArrayRef(all).drop_front(reduce.getLoops())
                                        : ArrayRef(all).drop_back(reduce.getLoops()));
    } else {
      // In the other operations the extents come first, after any source.
      const unsigned first = isa<IotaOp, UndefinedOp>(op) ? 0 : (isa<ViewOp>(op) ? 2 : 1);
      result = op->getOperands().slice(first, rankOf(array.getType()));
    }
    break;
  }
  for (const Value link : chain) extents_.try_emplace(link, result);
  return result;
}

bool IndexAnalysis::isNonNegative(const Polynomial& invariant) const {
  int64_t least = 0;
  for (const Polynomial::Term& term : invariant.terms()) {
    int64_t product = term.coefficient;
    for (const Atom atom : term.atoms) {
      const int64_t bound = atoms_[atom].least.value_or(-1);
      if (term.coefficient < 0 || bound < 0) return false;
      product *= bound;
    }
    least += product;
  }
  return least >= 0;
}

std::optional<Interval> IndexAnalysis::rangeOf(const Polynomial& index, const Index& space) const {
  Interval range{invariantPart(index), invariantPart(index)};
  for (const Atom atom : varyingAtoms(index)) {
    const Wrap* wrap = wrapOf(atom);
    const Polynomial step = index.coefficientOf(atom);
    const Polynomial reach = step * ((wrap != nullptr ? wrap->extent : space[atom]) - 1);
    if (isNonNegative(step)) {
      range.last = range.last + reach;
    } else if (isNonNegative(step * -1)) {
      range.first = range.first + reach;
    } else {
      return std::nullopt;
    }
  }
  return range;
}

double IndexAnalysis::typicalVolume(const Index& extents) const {
  double volume = 1;
  for (const Polynomial& extent : extents) {
    double sum = 0;
    for (const Polynomial::Term& term : extent.terms()) {
      sum += static_cast<double>(term.coefficient) * std::pow(kTypicalSize, term.atoms.size());
    }
    volume *= std::max(sum, 1.0);
  }
  return volume;
}

Polynomial IndexAnalysis::wrapped(const Polynomial& index, const Polynomial& extent,
                                  const Index& space) {
  if (const std::optional<Interval> range = rangeOf(index, space)) {
    if (isNonNegative(extent - 1 - range->last)) return index;
    if (isNonNegative(range->first - extent)) return index - extent;
  }
  const auto known = llvm::find_if(atoms_, [&](const AtomInfo& info) {
    return info.wrap && info.wrap->index == index && info.wrap->extent == extent;
  });
  const auto atom = static_cast<Atom>(known - atoms_.begin());
  if (known == atoms_.end()) atoms_.push_back({{}, std::nullopt, Wrap{index, extent}});
  return Polynomial::of(atom);
}

Element IndexAnalysis::sourceOf(ReindexOp reindex, const Index& index) {
  Element source{reindex.getSource(), polynomialsOf(reindex.getStarts())};
  for (auto [position, step, axis] :
       llvm::zip(source.index, reindex.getSteps(), reindex.getAxes())) {
    if (axis >= 0) position = position + polynomialOf(step) * index[axis];
  }
  return source;
}

Choice IndexAnalysis::choose(InsertOp insert, const Index& index, const Index& space) {
  Choice choice;
  Element piece{insert.getPiece(), {}};
  const Index extents = extentsOf(insert.getPiece());
  const Index outerExtents = extentsOf(insert.getBase());
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const Polynomial start = polynomialOf(insert.getStarts()[axis]);
    const Polynomial& position = piece.index.emplace_back(index[axis] - start);
    SmallVector<Polynomial, 2> tests;
    if (start != 0) tests.push_back((position + 1) * -1);
    if (start + extents[axis] != outerExtents[axis]) tests.push_back(position - extents[axis]);
    for (const Polynomial& test : tests) {
      const std::optional<Interval> range = rangeOf(test, space);
      if (range && isNonNegative(range->first)) return {{}, Element{insert.getBase(), index}, {}};
      if (!range || !isNonNegative((range->last + 1) * -1)) choice.conditions.push_back(test);
    }
  }
  choice.piece = piece;
  if (!choice.conditions.empty()) choice.base = Element{insert.getBase(), index};
  return choice;
}

SmallVector<Element, 0> IndexAnalysis::sourcesOf(const Element& element, const Index& space) {
  SmallVector<Element, 0> sources;
  Operation* op = element.value.getDefiningOp();
  if (auto map = dyn_cast<MapOp>(op)) {
    for (const Value input : map.getInputs()) sources.push_back({input, element.index});
  } else if (isa<GatherOp, SearchOp>(op)) {
    sources.push_back({op->getOperand(1), element.index});
  } else if (auto reindex = dyn_cast<ReindexOp>(op)) {
    sources.push_back(sourceOf(reindex, element.index));
  } else if (auto roll = dyn_cast<RollOp>(op)) {
    Polynomial& position =
        sources.emplace_back(Element{roll.getSource(), element.index}).index[roll.getAxis()];
    position = wrapped(position + polynomialOf(roll.getFirst()),
                       extentsOf(roll.getSource())[roll.getAxis()], space);
  } else if (auto insert = dyn_cast<InsertOp>(op)) {
    const Choice choice = choose(insert, element.index, space);
    if (choice.piece) sources.push_back(*choice.piece);
    if (choice.base) sources.push_back(*choice.base);
  }
  return sources;
}

Element IndexAnalysis::locate(Element element) {
  if (auto reindex = element.value.getDefiningOp<ReindexOp>()) {
    return locate(sourceOf(reindex, element.index));
  }
  auto shear = element.value.getDefiningOp<ShearOp>();
  if (!shear) return element;
  const Polynomial along = element.index[shear.getAxis()];
  for (auto [position, shift] : llvm::zip(element.index, shear.getShifts())) {
    position = position + polynomialOf(shift) * along;
  }
  return locate({shear.getSource(), element.index});
}

Polynomial IndexAnalysis::addressOf(const Element& located) {
  auto view = located.value.getDefiningOp<ViewOp>();
  Polynomial address = polynomialOf(view.getOffset());
  for (auto [position, stride] : llvm::zip(located.index, view.getStrides())) {
    address = address + position * polynomialOf(stride);
  }
  return address;
}

}  // namespace nf::ir
