#include "codegen/vector_walk.h"

#include <functional>

#include "codegen/control_flow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

Nums joined(Nums front, const Nums& back) {
  front.append(back);
  return front;
}

}  // namespace

Cursor VectorWalk::cursorAt(Loops loops, const Num& position) const {
  Cursor cursor{position, Nums(loops.count)};
  Num rest = position;
  for (size_t loop = loops.count; loop-- > 1;) {
    const Num& extent = body_.extent(loops.first + loop);
    const Num outer = rest / maximum(extent, extent.constant(1));  // Under `jit` it may be 0.
    cursor.indexes[loop] = rest - outer * extent;
    rest = outer;
  }
  if (loops.count > 0) cursor.indexes.front() = rest;
  return cursor;
}

void VectorWalk::stayAt(Loops loops, const Num& position) {
  body_.setIndexes(loops, cursorAt(loops, position).indexes);
}

/// `length` goes at most to the end of the innermost loop.
Nums VectorWalk::advanced(Loops loops, Nums indexes, const Num& length) const {
  Num carry = length;
  for (size_t loop = loops.count; loop-- > 1;) {
    const Num next = indexes[loop] + carry;
    const Num isPastEnd = next == body_.extent(loops.first + loop);
    indexes[loop] = select(isPastEnd, next.constant(0), next);
    carry = isPastEnd.to(DType::Int64);
  }
  indexes.front() = indexes.front() + carry;
  return indexes;
}

bool segmentsDependOn(KernelOp kernel, Loops walked, Loops others) {
  Block& body = *kernel.getBody();
  llvm::DenseMap<Value, int> sources;  // A bit for each of the two.
  sources[body.getArgument(walked.first + walked.count - 1)] = 1;
  for (size_t loop = 0; loop < others.count; ++loop) {
    sources[body.getArgument(others.first + loop)] = 2;
  }
  for (Operation& op : body) {
    if (!isa<arith::ArithDialect>(op.getDialect())) continue;
    int all = 0;
    for (const Value operand : op.getOperands()) all |= sources.lookup(operand);
    if (all == 3 && isa<arith::CmpIOp>(op)) return true;
    sources[op.getResult(0)] = all;
  }
  return false;
}

Nums VectorWalk::walk(Loops loops, Cursor& cursor, const Num& end, const Num& origin,
                      const Nums& carried, Visit visit) {
  if (loops.count == 0) {  // A kernel of one point, which has nothing to reduce.
    body_.prepareIndexes(end);
    body_.prepareValues();
    return visit(carried, {});
  }
  const size_t inner = loops.first + loops.count - 1;
  const bool isOneSegment = loops.count == 1 && !body_.has<arith::CmpIOp>();
  const auto segment = [&](const Nums& state) {
    const Num& position = state.front();
    const Nums indexes(ArrayRef<Num>(state).slice(1, loops.count));
    body_.setIndexes(loops, indexes);
    body_.setLanesAlong(inner);
    const Num length = body_.prepareSegment(
        isOneSegment ? end - position
                     : minimum(end - position, body_.extent(inner) - indexes.back()));
    if (loops.count > 1 && !compact_) body_.prefetchRows(length);
    Num lead = origin || compact_ ? Num() : body_.lanesBeforeAlignment(length);
    if (origin && !isOneSegment) lead = (position - origin) & (lanes_ - 1);
    const Nums results = runSegment(position, length, lead,
                                    Nums(ArrayRef(state).drop_front(1 + loops.count)), visit);
    return joined(joined({position + length}, advanced(loops, indexes, length)), results);
  };
  Nums before = joined(joined({cursor.position}, cursor.indexes), carried);
  const auto hasMore = [&](const Nums& now) { return now.front() < end; };
  const Nums state =
      isOneSegment ? branch(
                         hasMore(before), [&] { return segment(before); }, [&] { return before; })
                   : whileLoop(before, hasMore, segment);
  cursor = {state.front(), Nums(ArrayRef(state).slice(1, loops.count))};
  return Nums(ArrayRef(state).drop_front(1 + loops.count));
}

Nums VectorWalk::runAt(Loops loops, const Cursor& point, const Points& points) {
  body_.setIndexes(loops, point.indexes);
  body_.prepareIndexes(point.position);
  body_.prepareValues();
  return body_.run(points);
}

Nums VectorWalk::runAlong(Loops loops, const Cursor& start, const Num& end, int64_t step,
                          int unrolled, const Points& points, const Nums& carried, Add add) {
  Nums initial = carried;
  if (body_.has<PassOnOp>()) {
    body_.setIndexes(loops, start.indexes);
    body_.prepareIndexes(end);
    initial.append(body_.loadPassedOn(points));
  }
  const auto alongInnermost = [&](const Cursor& from, const Num& length, const Nums& state) {
    const auto point = [&](const Num& distance, const Nums& sofar) {
      Nums indexes = from.indexes;
      indexes.back() = indexes.back() + distance;
      body_.setIndexes(loops, indexes);
      body_.prepareIndexes(end);
      body_.prepareValues();
      body_.takePassedOn(ArrayRef(sofar).drop_front(carried.size()));
      const Nums terms = body_.run(points);
      Nums next =
          add(Nums(ArrayRef(sofar).take_front(carried.size())), terms, from.position + distance);
      next.append(body_.passedOn());
      return next;
    };
    const auto rolled = [&] {
      Nums results = forLoop(length.constant(0), length, step, state, point);
      results.pop_back();
      return results;
    };
    if (unrolled == 1 || points.mask || compact_) return rolled();
    std::function<Nums(const Num&, const Nums&, int64_t)> several;
    several = [&](const Num& distance, const Nums& sofar, int64_t left) {
      Nums next = point(distance, sofar);
      if (left == 1) return next;
      return branch(
          distance + step < length, [&] { return several(distance + step, next, left - 1); },
          [&] { return next; });
    };
    return branch(
        length <= step * unrolled, [&] { return several(length.constant(0), state, unrolled); },
        rolled);
  };
  if (loops.count == 1) {
    const Nums results = alongInnermost(start, end - start.position, initial);
    return Nums(ArrayRef(results).take_front(carried.size()));
  }
  const auto row = [&](const Nums& state) {
    const Cursor from{state.front(), Nums(ArrayRef(state).slice(1, loops.count))};
    const Num length = minimum(end - from.position,
                               body_.extent(loops.first + loops.count - 1) - from.indexes.back());
    const Nums results =
        alongInnermost(from, length, Nums(ArrayRef(state).drop_front(1 + loops.count)));
    return joined(joined({from.position + length}, advanced(loops, from.indexes, length)), results);
  };
  const Nums state = whileLoop(
      joined(joined({start.position}, start.indexes), initial),
      [&](const Nums& now) { return now.front() < end; }, row);
  return Nums(ArrayRef(state).slice(1 + loops.count, carried.size()));
}

Nums VectorWalk::runSegment(const Num& position, const Num& length, const Num& lead,
                            const Nums& carried, Visit visit) {
  const Num zero = length.constant(0);
  const auto partial = [&](const Num& offset, const Nums& state) {
    const Num first = lead ? maximum(-offset, zero) : zero;
    const Num last = minimum(length - offset, offset.constant(lanes_));
    return visit(state, {position + offset, offset, laneMask(first, last, lanes_)});
  };
  if (compact_ || lanes_ == 1) {
    Nums results = lanes_ == 1 ? runWholeVectors(position, zero, length, carried, visit)
                               : forLoop(lead ? -lead : zero, length, lanes_, carried, partial);
    results.pop_back();
    return results;
  }
  // The one masked copy of the body serves both ends.
  const auto [start, end] = body_.interiorIn(length);
  const bool repeats = lead || body_.masksBorders();
  const auto round = [&](Nums state) {
    const Num first = state.pop_back_val();
    const Num last = end - (lanes_ - 1);
    state = runWholeVectors(position, first, repeats ? select(first < start, first, last) : last,
                            state, visit);
    const Num offset = state.pop_back_val();
    state = branch(offset < length, [&] { return partial(offset, state); }, [&] { return state; });
    state.push_back(offset + lanes_);
    return state;
  };
  const auto hasMore = [&](const Nums& state) { return state.back() < length; };
  Nums results = repeats ? whileLoop(joined(carried, {lead ? -lead : zero}), hasMore, round)
                         : round(joined(carried, {zero}));
  results.pop_back();
  return results;
}

/// The last of the results is the offset at which it stopped.
Nums VectorWalk::runWholeVectors(const Num& position, const Num& first, const Num& last,
                                 const Nums& carried, Visit visit) {
  body_.beginSliding(first, last);
  const Nums results =
      forLoop(first, last, lanes_, carried, [&](const Num& offset, const Nums& state) {
        body_.prefetch(offset);
        return visit(state, {position + offset, offset, {}});
      });
  body_.endSliding();
  return results;
}

}  // namespace nf::codegen
