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

/// Every lane takes the same number of steps. For as long as they all go the same way, as sorted
/// keys do, they share their loads. After that there is no branch to mispredict.
Num bisect(const Pointer& first, const Num& stride, const Num& count, const Num& key, bool right) {
  const DType wide = key.dtype() == DType::Float16 ? DType::Float32 : key.dtype();
  const Num sought = key.to(wide);
  // A state is the bytes and the elements before the part that is left, and that part's length.
  const auto isPastMiddle = [&](const Nums& state, const Num& half) {
    const Num probe = (first + (half - 1) * stride).gather(key.dtype(), state[0], {}).to(wide);
    return right ? ~comesBefore(sought, probe) : comesBefore(probe, sought);
  };
  const auto halve = [&](const Nums& state) -> Nums {
    const Num half = (state[2] + 1) >> 1;
    const Num isPast = isPastMiddle(state, half);
    return {select(isPast, state[0] + half * stride, state[0]),
            select(isPast, state[1] + half, state[1]), state[2] - half};
  };
  const auto hasMore = [](const Nums& state) { return state[2] > 0; };
  Nums state = {count.constant(0), count.constant(0), count};
  if (key.lanes() > 1) {
    // The last is the length at which the lanes part.
    state = whileLoop({state[0], state[1], count, state[0]}, hasMore, [&](const Nums& now) {
      const Num half = (now[2] + 1) >> 1;
      const Num isPast = isPastMiddle(now, half);
      const auto up = [&] {
        return Nums{now[0] + half * stride, now[1] + half, now[2] - half, now[3]};
      };
      const auto down = [&] { return Nums{now[0], now[1], now[2] - half, now[3]}; };
      const auto stop = [&] { return Nums{now[0], now[1], now[3], now[2]}; };
      return branch(any(isPast), [&] { return branch(any(~isPast), stop, up); }, down);
    });
    state = {state[0].broadcast(key.lanes()), state[1].broadcast(key.lanes()), state[3]};
  }
  return whileLoop(state, hasMore, halve)[1];
}

}  // namespace nf::codegen
