#include "codegen/lanes.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"

namespace nf::codegen {
namespace {

/// Beyond this a step is not taken for a constant, so that arithmetic on it cannot overflow.
constexpr int64_t kLargestStep = int64_t{1} << 30;

std::optional<int64_t> ifSmall(std::optional<int64_t> step) {
  return step && *step >= -kLargestStep && *step <= kLargestStep ? step : std::nullopt;
}

/// Processors neither prefetch for masked accesses nor forward masked stores.
Nums withFullMaskApart(const Num& mask, llvm::function_ref<Nums(const Num&)> access) {
  return branch(
      any(~mask), [&] { return access(mask); }, [&] { return access({}); }, Expect::Otherwise);
}

}  // namespace

Lanes Lanes::linear(const Num& first, int64_t step, int count) {
  Lanes result(first);
  if (count > 1) result.step_ = Step::of(first.builder(), step);
  result.count_ = count;
  return result;
}

Num Lanes::all() const {
  if (exact_) return exact_();
  return isLinear() ? number_ + Num::laneNumbers(number_.builder(), count_) * step_.value : number_;
}

Num Lanes::areSurelyBelow(const Num& end) const {
  const auto isBelow = [&](const Num& one) {
    return one.as(DType::UInt64) < end.as(DType::UInt64);
  };
  if (!step_.known || holds_) return ~any(~isBelow(all()));
  return isBelow(number_) & isBelow(number_ + (*step_.known * (count_ - 1)));
}

Lanes Lanes::provided(const Num& holds, std::function<Num()> exact) const {
  Lanes result = *this;
  result.holds_ = holds_ ? holds_ & holds : holds;
  result.exact_ = std::move(exact);
  return result;
}

Lanes Lanes::combine(Elementwise op, const Lanes& a, const Lanes& b) {
  const auto apply = [op](const Num& x, const Num& y) {
    return emitElementwise(op, {x, y}, DType::Int64);
  };
  const bool isProduct = op == Elementwise::Multiply;
  if (a.number_.lanes() > 1 || b.number_.lanes() > 1 || (a.isUniform() && b.isUniform()) ||
      (isProduct && a.isLinear() && b.isLinear())) {
    return apply(a.all(), b.all());
  }
  const auto partOf = [&](const Lanes& one) -> Step {
    if (one.isLinear()) return {one.step_.value, ifSmall(one.step_.known)};
    return isProduct ? Step{one.number_, ifSmall(one.number_.known())}
                     : Step::of(one.number_.builder(), 0);
  };
  const Step x = partOf(a);
  const Step y = partOf(b);
  Lanes result(apply(a.number_, b.number_));
  result.count_ = std::max(a.count_, b.count_);
  result.step_ = {apply(x.value, y.value)};
  if (x.known && y.known) {
    result.step_ = Step::of(x.value.builder(),
                            isProduct ? *x.known * *y.known
                                      : *x.known + (op == Elementwise::Add ? *y.known : -*y.known));
    result.step_.known = ifSmall(result.step_.known);
  }
  for (const Num& holds : {a.holds_, b.holds_}) {
    if (holds) result = result.provided(holds, [=] { return apply(a.all(), b.all()); });
  }
  return result;
}

/// Offsets that come from data or from a loop often make a run all the same.
Nums Lanes::access(int bytes, const Num& mask,
                   llvm::function_ref<Nums(const Num&, const Step&)> strided,
                   llvm::function_ref<Nums(const Num&)> scattered) const {
  const Step adjacent = Step::of(mask.builder(), bytes);
  const auto slowly = [&] { return scattered(all().broadcast(mask.lanes())); };
  if (isUniform() || step_.known == 0) return slowly();
  if (step_.known && !holds_) return strided(number_, step_);
  Num first = number_;
  Num isRun = holds_;
  if (!isLinear()) {
    first = number_.shuffle(0);
    isRun = ~any(mask & number_ != linear(first, bytes, mask.lanes()).all());
  } else if (!step_.known) {
    isRun = isRun ? isRun & step_.value == bytes : step_.value == bytes;
  }
  return branch(
      ~isRun, slowly, [&] { return strided(first, step_.known ? step_ : adjacent); },
      step_.known ? Expect::Otherwise : Expect::Nothing);
}

void Lanes::prefetch(const Pointer& base, int bytes) const {
  if (step_.known != bytes) return;
  for (int64_t line = 0; line < int64_t{bytes} * count_; line += 64)
    (base + number_ + (kPrefetchBytes + line)).prefetch();
}

Num Lanes::load(const Pointer& base, DType dtype, const Num& mask) const {
  if (isUniform()) return (base + number_).load(dtype);
  return access(
      bytesOf(dtype), mask,
      [&](const Num& first, const Step& step) {
        return withFullMaskApart(mask, [&](const Num& own) {
          return Nums{(base + first).load(dtype, mask.lanes(), step, own)};
        });
      },
      [&](const Num& offsets) { return Nums{base.gather(dtype, offsets, mask)}; })[0];
}

void Lanes::store(const Pointer& base, const Num& value, const Num& mask) const {
  if (isUniform())
    return (base + number_).store(value.lanes() == 1 ? value : value.lane(firstTrue(mask)));
  const Num vector = value.broadcast(mask.lanes());
  access(
      bytesOf(value.dtype()), mask,
      [&](const Num& first, const Step& step) {
        return withFullMaskApart(
            mask, [&](const Num& own) { return (base + first).store(vector, step, own), Nums{}; });
      },
      [&](const Num& offsets) { return base.scatter(vector, offsets, mask), Nums{}; });
}

}  // namespace nf::codegen
