#include "codegen/reducer.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "dialect/ops.h"

namespace nf::codegen {
namespace {

int64_t extreme(DType dtype, bool largest) {
  const uint64_t signBit = isSigned(dtype) ? uint64_t{1} << ((8 * bytesOf(dtype)) - 1) : 0;
  return static_cast<int64_t>(largest ? ~signBit : signBit);
}

/// As in NumPy, NaN beats every number. The two zeros tie.
Num beats(const Num& a, const Num& b, bool isLeastBest) {
  const Num isNoBetter = isLeastBest ? a >= b : a <= b;
  return isFloat(a.dtype()) ? ~isNoBetter & ~isNan(b) : ~isNoBetter;
}

/// The greater or the lesser float, with -0 below +0, so that no order of the terms shows.
Num extremeOf(const Num& best, const Num& term, bool isLeastBest) {
  const Num plain = select(isLeastBest ? term < best : term > best, term, best).bits();
  const Num bits = plain | select(isNan(term), plain.constant(-1), plain.constant(0));
  const int64_t sign = extreme(bits.dtype(), false);
  return (isLeastBest ? bits | term.bits() & sign : bits & (term.bits() | ~sign)).as(best.dtype());
}

}  // namespace

Reducer::Reducer(Reduction kind, DType dtype, std::optional<Elementwise> step)
    : kind_(kind),
      combine_(step.value_or(infoOf(kind).combine)),
      dtype_(dtype),
      accumulated_(dtype) {
  if (dependsOnOrder()) {
    accumulated_ = ir::accumulatorOf(dtype);
  } else if (comparesFloats()) {
    accumulated_ = std::max(dtype, DType::Float32);
  }
}

llvm::SmallVector<DType, 2> Reducer::stateTypes() const {
  if (infoOf(kind_).givesPosition) return {accumulated_, DType::Int64};
  return {accumulated_};
}

Nums Reducer::identity(mlir::OpBuilder& builder, int lanes) const {
  if (isOrdered(kind_) || identityOf(combine_)) {
    const double start = identityOf(combine_).value_or(0);
    return {isInexact(dtype_) ? Num::real(builder, start, dtype_, lanes)
                              : Num::integer(builder, static_cast<int64_t>(start), dtype_, lanes)};
  }
  if (isArithmetic()) {
    return {Num::integer(builder, kind_ == Reduction::Sum ? 0 : 1, accumulated_, lanes)};
  }
  const double infinity = std::numeric_limits<double>::infinity();
  Nums state = {
      comparesFloats()
          ? Num::real(builder, seeksLeast() ? infinity : -infinity, accumulated_, lanes)
          : Num::integer(builder, extreme(accumulated_, seeksLeast()), accumulated_, lanes)};
  // If no term beats the identity, all equal it, and the first is the answer.
  if (infoOf(kind_).givesPosition) state.push_back(Num::integer(builder, 0, DType::Int64, lanes));
  return state;
}

Num Reducer::combine(const Num& a, const Num& b) const {
  if (comparesFloats()) return extremeOf(b, a, seeksLeast());
  return emitElementwise(combine_, {a, b}, accumulated_);
}

Nums Reducer::add(const Nums& state, const Num& term, const Num& position, bool isLong) const {
  if (isOrdered(kind_)) {
    const Num next = combine(state[0], term);
    const bool startsWithTerm = kind_ == Reduction::Scan || !identityOf(combine_);
    if (!startsWithTerm) return {next};
    // A select would lengthen the chain from each term to the next.
    return branch(
        position == 0, [&] { return Nums{term}; }, [&] { return Nums{next}; }, Expect::Otherwise);
  }
  const Num own = term.to(accumulated_);
  if (!infoOf(kind_).givesPosition) return {combine(own, state[0])};
  const auto update = [&] {
    const Num wins = beats(own, state[0], seeksLeast());
    return Nums{select(wins, own, state[0]), select(wins, position, state[1])};
  };
  if (!isLong) return update();
  const Num mayWin = ~(seeksLeast() ? own >= state[0] : own <= state[0]);
  return branch(any(mayWin), update, [&] { return state; }, Expect::Otherwise);
}

Nums Reducer::merge(const Nums& a, const Nums& b) const {
  if (!infoOf(kind_).givesPosition) return {combine(b[0], a[0])};
  const Num wins = beats(b[0], a[0], seeksLeast()) | ~beats(a[0], b[0], seeksLeast()) & b[1] < a[1];
  return {select(wins, b[0], a[0]), select(wins, b[1], a[1])};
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
  const Num& value = state[0];
  if (!comparesFloats()) return value.to(dtype_);
  return select(isNan(value), value.constant(std::numeric_limits<double>::quiet_NaN()), value)
      .to(dtype_);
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
