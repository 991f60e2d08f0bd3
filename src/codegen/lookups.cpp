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
  if (isComplex(a.dtype())) {
    const auto placeOf = [](const Num& z) {
      return (isNan(z.re()).to(DType::Int32) << 1) + isNan(z.im()).to(DType::Int32);
    };
    const Num isLess = a.re() < b.re() | ~(a.re() > b.re()) & a.im() < b.im();
    return select(placeOf(a) == placeOf(b), isLess, placeOf(a) < placeOf(b));
  }
  return isFloat(a.dtype()) ? a < b | isNan(b) & ~isNan(a) : a < b;
}

/// Whether keys come after the elements that are so many bytes from the first.
using IsPast = llvm::function_ref<Num(const Pointer& from, const Num& bytes)>;

/// Every lane takes the same number of steps. For as long as they all go the same way, as sorted
/// keys do, they share their loads. After that there is no branch to mispredict.
Num halveUntilFound(const Pointer& first, const Num& stride, const Num& count, int lanes,
                    IsPast isPastAt) {
  // A state is the bytes and the elements before the part that is left, and that part's length.
  const auto isPastMiddle = [&](const Nums& state, const Num& half) {
    return isPastAt(first + (half - 1) * stride, state[0]);
  };
  const auto halve = [&](const Nums& state) -> Nums {
    const Num half = (state[2] + 1) >> 1;
    const Num isPast = isPastMiddle(state, half);
    return {select(isPast, state[0] + half * stride, state[0]),
            select(isPast, state[1] + half, state[1]), state[2] - half};
  };
  const auto hasMore = [](const Nums& state) { return state[2] > 0; };
  Nums state = {count.constant(0), count.constant(0), count};
  if (lanes > 1) {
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
    state = {state[0].broadcast(lanes), state[1].broadcast(lanes), state[3]};
  }
  return whileLoop(state, hasMore, halve)[1];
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

/// Tables are often evenly spaced, and then the place of a float follows from their ends.
Num bisect(const Pointer& first, const Num& stride, const Num& count, const Num& key, bool right) {
  constexpr int kLongTable = 32;
  const DType wide = key.dtype() == DType::Float16 ? DType::Float32 : key.dtype();
  const Num sought = key.to(wide);
  const auto isPastAt = [&](const Pointer& from, const Num& bytes) {
    const Num probe = from.gather(key.dtype(), bytes, {}).to(wide);
    return right ? ~comesBefore(sought, probe) : comesBefore(probe, sought);
  };
  const auto halve = [&] { return halveUntilFound(first, stride, count, key.lanes(), isPastAt); };
  if (!isFloat(key.dtype())) return halve();
  const auto guess = [&]() -> Nums {
    const Num last = count - 1;
    const Num low = first.load(key.dtype()).to(DType::Float64);
    const Num high = (first + last * stride).load(key.dtype()).to(DType::Float64);
    const Num position = (key.to(DType::Float64) - low) * (last.to(DType::Float64) / (high - low));
    const Num most = minimum(last - 1, last.constant(1 << 30)).to(DType::Float64);
    const Num below = select(position > 0, minimum(most, position), position.constant(0))
                          .to(DType::Int32)
                          .to(DType::Int64);
    const Num isPastBelow = isPastAt(first, below * stride);
    const Num isPastAbove = isPastAt(first + stride, below * stride);
    const Num isWrong = ~isPastBelow & below > 0 | isPastAbove & below + 1 < last;
    return {below + isPastBelow.to(DType::Int64) + isPastAbove.to(DType::Int64), isWrong};
  };
  const Nums guessed = branch(count >= kLongTable, guess, [&] {
    return Nums{count.broadcast(key.lanes()),
                Num::integer(count.builder(), 1, DType::Bool, key.lanes())};
  });
  // A right guess stands, so that even in an unsorted table no lane depends on another.
  return branch(
      any(guessed[1]), [&] { return Nums{select(guessed[1], halve(), guessed[0])}; },
      [&] { return Nums{guessed[0]}; })[0];
}

}  // namespace nf::codegen
