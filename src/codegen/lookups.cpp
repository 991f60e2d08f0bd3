#include "codegen/lookups.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"

namespace nf::codegen {
namespace {

Num distancesOf(const Places& places) {
  if (places.step.known == 0) return places.offsets.broadcast(places.lanes);
  return places.offsets + Num::laneNumbers(places.base.builder(), places.lanes) * places.step.value;
}

/// In NumPy's order for sorting, which ends with NaN.
Num comesBefore(const Num& a, const Num& b) {
  return isFloat(a.dtype()) ? a < b | isNan(b) & ~isNan(a) : a < b;
}

}  // namespace

Num loadAt(const Places& places, DType dtype) {
  if (places.offsets.lanes() > 1)
    return places.base.gather(dtype, distancesOf(places), places.mask);
  return (places.base + places.offsets)
      .load(dtype, places.step.known == 0 ? 1 : places.lanes, places.step, places.mask);
}

void updateAt(const Places& places, DType dtype, Elementwise op, const Num& value) {
  const auto update = [&](const Places& own, const Num& operand) {
    const Num result = op == Elementwise::Cast
                           ? operand
                           : emitElementwise(op, {loadAt(own, dtype).to(operand.dtype()), operand},
                                             resultType(infoOf(op).typing, operand.dtype()));
    (own.base + own.offsets).store(result.to(dtype).broadcast(own.lanes), own.step, own.mask);
  };
  const auto together = [&] { return update(places, value), Nums{}; };
  const auto inTurn = [&] {
    const Num distances = distancesOf(places);
    const Num values = value.broadcast(places.lanes);
    for (int32_t lane = 0; lane < places.lanes; ++lane) {
      const auto inLane = [&] {
        update({places.base, Step::of(value.builder(), 0), distances.shuffle(lane), 1},
               values.shuffle(lane));
      };
      if (places.mask) {
        when(places.mask.shuffle(lane), Expect::Nothing, inLane);
      } else {
        inLane();
      }
    }
    return Nums{};
  };
  // Along an axis that is neither indexed nor broadcast, no two lanes meet.
  if (places.lanes > 1 && (places.offsets.lanes() > 1 || places.step.known == 0)) {
    inTurn();
  } else if (places.lanes == 1 || places.step.known) {
    together();
  } else {
    branch(places.step.value != 0, together, inTurn);
  }
}

/// Every lane takes the same number of steps, so there is no branch to mispredict.
Num bisect(const Pointer& first, const Num& stride, const Num& count, const Num& key, bool right) {
  const DType wide = key.dtype() == DType::Float16 ? DType::Float32 : key.dtype();
  const Num sought = key.to(wide);
  const auto halve = [&](const Nums& state) -> Nums {
    const Num& length = state[1];
    const Num half = (length + 1) >> 1;
    const Num probe = (first + (half - 1) * stride).gather(key.dtype(), state[0], {}).to(wide);
    const Num isPast = right ? ~comesBefore(sought, probe) : comesBefore(probe, sought);
    return {select(isPast, state[0] + half * stride, state[0]), length - half,
            select(isPast, state[2] + half, state[2])};
  };
  const Num zeros = Num::integer(key.builder(), 0, DType::Int64, key.lanes());
  return whileLoop({zeros, count, zeros}, [](const Nums& state) { return state[1] > 0; }, halve)[2];
}

}  // namespace nf::codegen
