#include "codegen/reducer.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"

namespace nf::codegen {
namespace {

int64_t extreme(DType dtype, bool largest) {
  const uint64_t signBit = isSigned(dtype) ? uint64_t{1} << ((8 * bytesOf(dtype)) - 1) : 0;
  return static_cast<int64_t>(largest ? ~signBit : signBit);
}

/// Makes the bits of floats compare as the floats do, with -0 below +0. It is its own inverse.
Num reorderNegatives(const Num& bits) {
  return select(bits < 0, bits ^ extreme(bits.dtype(), true), bits);
}

}  // namespace

Reducer::Reducer(Reduction kind, DType dtype, std::optional<Elementwise> step)
    : kind_(kind),
      combine_(step.value_or(infoOf(kind).combine)),
      dtype_(dtype),
      accumulated_(dtype) {
  if (dependsOnOrder()) {
    accumulated_ = isComplex(dtype) ? DType::Complex128 : DType::Float64;
  } else if (hasKeys()) {
    accumulated_ = nf::dtypeOf(Kind::Signed, std::max(bytesOf(dtype), 4));
  }
}

llvm::SmallVector<DType, 2> Reducer::stateTypes() const {
  if (infoOf(kind_).givesPosition) return {accumulated_, DType::Int64};
  return {accumulated_};
}

Nums Reducer::identity(mlir::OpBuilder& builder, int lanes) const {
  if (isOrdered(kind_)) {
    const double start = identityOf(combine_).value_or(0);
    return {isInexact(dtype_) ? Num::real(builder, start, dtype_, lanes)
                              : Num::integer(builder, static_cast<int64_t>(start), dtype_, lanes)};
  }
  if (isArithmetic()) {
    return {Num::integer(builder, kind_ == Reduction::Sum ? 0 : 1, accumulated_, lanes)};
  }
  Nums state = {Num::integer(builder, extreme(accumulated_, seeksLeast()), accumulated_, lanes)};
  // If no term beats the identity, all equal it, and the first is the answer.
  if (infoOf(kind_).givesPosition) state.push_back(Num::integer(builder, 0, DType::Int64, lanes));
  return state;
}

/// Floats are ordered as integers. Every order of the terms then gives the same bits, and each
/// step waits for only one quick instruction. As in NumPy, NaN beats every number.
Num Reducer::keyOf(const Num& term) const {
  if (!hasKeys()) return term.to(accumulated_);
  Num value = term.to(nf::dtypeOf(Kind::Float, bytesOf(accumulated_)));
  if (infoOf(kind_).givesPosition) value = value + 0;  // The two zeros tie.
  const Num key = reorderNegatives(value.bits());
  return select(isNan(value), key.constant(extreme(accumulated_, !seeksLeast())), key);
}

Num Reducer::combine(const Num& a, const Num& b) const {
  return emitElementwise(combine_, {a, b}, accumulated_);
}

Nums Reducer::add(const Nums& state, const Num& term, const Num& position) const {
  if (isOrdered(kind_)) {
    const Num next = combine(state[0], term);
    const bool startsWithTerm = kind_ == Reduction::Scan || !identityOf(combine_);
    if (!startsWithTerm) return {next};
    // A select would lengthen the chain from each term to the next.
    return branch(
        position == 0, [&] { return Nums{term}; }, [&] { return Nums{next}; }, Expect::Otherwise);
  }
  const Num best = combine(keyOf(term), state[0]);
  if (!infoOf(kind_).givesPosition) return {best};
  return {best, select(best != state[0], position, state[1])};
}

Nums Reducer::merge(const Nums& a, const Nums& b) const {
  const Num best = combine(b[0], a[0]);
  if (!infoOf(kind_).givesPosition) return {best};
  return {best, select(a[0] == b[0], minimum(a[1], b[1]), select(best == a[0], a[1], b[1]))};
}

Nums Reducer::mergeLanes(Nums state) const {
  for (int half = state.front().lanes() / 2; half > 0; half /= 2) {
    Nums low;
    Nums high;
    for (const Num& number : state) {
      low.push_back(number.shuffle(llvm::to_vector(llvm::seq(0, half))));
      high.push_back(number.shuffle(llvm::to_vector(llvm::seq(half, 2 * half))));
    }
    state = merge(low, high);
  }
  return state;
}

Num Reducer::result(const Nums& state) const {
  if (infoOf(kind_).givesPosition) return state[1];
  if (!hasKeys()) return state[0].to(dtype_);
  return reorderNegatives(state[0]).as(nf::dtypeOf(Kind::Float, bytesOf(accumulated_))).to(dtype_);
}

/// Knuth's two-sum, which finds the exact error of an addition.
CompensatedSum CompensatedSum::plus(const Num& term) const {
  const Num total = sum + term;
  const Num fromTerm = total - sum;
  return {total, error + ((sum - (total - fromTerm)) + (term - fromTerm))};
}

Num CompensatedSum::value() const {
  // The error is NaN once the sum has been infinite.
  return sum.eachPart(
      [](const Num& part, const Num& lost) { return select(isNan(lost), part, part + lost); },
      error);
}

}  // namespace nf::codegen
