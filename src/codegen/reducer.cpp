#include "codegen/reducer.h"

#include <limits>

#include "codegen/elementwise.h"

namespace nf::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Num extreme(mlir::OpBuilder& builder, DType dtype, int lanes, bool largest) {
  if (isFloat(dtype)) return Num::real(builder, largest ? kInfinity : -kInfinity, dtype, lanes);
  const uint64_t signBit = isSigned(dtype) ? uint64_t{1} << ((8 * bytesOf(dtype)) - 1) : 0;
  return Num::integer(builder, static_cast<int64_t>(largest ? ~signBit : signBit), dtype, lanes);
}

}  // namespace

Reducer::Reducer(Reduction kind, DType dtype) : kind_(kind), dtype_(dtype), accumulated_(dtype) {
  if (isInexact(dtype) && (kind == Reduction::Sum || kind == Reduction::Product)) {
    accumulated_ = isComplex(dtype) ? DType::Complex128 : DType::Float64;
  } else if (dtype == DType::Float16) {
    accumulated_ = DType::Float32;
  }
}

llvm::SmallVector<DType, 2> Reducer::stateTypes() const {
  if (infoOf(kind_).givesPosition) return {accumulated_, DType::Int64};
  return {accumulated_};
}

Nums Reducer::identity(mlir::OpBuilder& builder, int lanes) const {
  if (kind_ == Reduction::Sum || kind_ == Reduction::Product) {
    return {Num::integer(builder, kind_ == Reduction::Sum ? 0 : 1, accumulated_, lanes)};
  }
  const bool seeksLeast = kind_ == Reduction::Min || kind_ == Reduction::ArgMin;
  Nums state = {extreme(builder, accumulated_, lanes, seeksLeast)};
  // If no term beats the identity, all equal it, and the first is the answer.
  if (infoOf(kind_).givesPosition) state.push_back(Num::integer(builder, 0, DType::Int64, lanes));
  return state;
}

/// As in NumPy, NaN beats every number.
Num Reducer::isBetter(const Num& candidate, const Num& best) const {
  const Num beats = emitElementwise(infoOf(kind_).combine, {candidate, best}, DType::Bool);
  return isFloat(dtype_) ? beats | (isNan(candidate) & ~isNan(best)) : beats;
}

Nums Reducer::add(const Nums& state, const Num& term, const Num& position) const {
  const Num value = term.to(accumulated_);
  if (!infoOf(kind_).givesPosition) return merge(state, {value});
  const Num wins = isBetter(value, state[0]);
  return {select(wins, value, state[0]), select(wins, position, state[1])};
}

Nums Reducer::merge(const Nums& a, const Nums& b) const {
  if (!infoOf(kind_).givesPosition) {
    return {emitElementwise(infoOf(kind_).combine, {b[0], a[0]}, accumulated_)};
  }
  const Num wins = isBetter(b[0], a[0]) | (~isBetter(a[0], b[0]) & b[1] < a[1]);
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
  return infoOf(kind_).givesPosition ? state[1] : state[0].to(dtype_);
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
      [](const Num& part, const Num& lost) { return select(isNan(lost), part, part + lost); }, error);
}

}  // namespace nf::codegen
