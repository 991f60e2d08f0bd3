#include "codegen/vector_body.h"

#include <cstddef>
#include <functional>

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "codegen/lookups.h"
#include "llvm/ADT/MapVector.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "runtime/abi.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

/// A shorter segment does not repay the extra partial vector that aligning its stores takes.
constexpr int kVectorsWorthAligning = 16;
/// A core's own cache holds less. Even a small array may come from memory, as a tape does.
constexpr int64_t kPointsBeyondCache = int64_t{1} << 17;
constexpr size_t kMaxPrefetched = 12;
constexpr int64_t kShortRow = 24;
constexpr int64_t kRowsAhead = 12;

template <class Combine>
Step combineSteps(const Step& a, const Step& b, Combine combine) {
  if (a.known && b.known) return Step::of(a.value.builder(), combine(*a.known, *b.known));
  return {combine(a.value, b.value), std::nullopt};
}

/// `length`, or fewer points if `difference` changes sign sooner.
Num untilSignChanges(const Num& difference, const Step& step, const Num& length) {
  const Num isNegative = difference < 0;
  const Num distance = select(isNegative, ~difference, difference);
  if (step.known == 1) return select(isNegative, minimum(distance + 1, length), length);
  const Num speed = select(isNegative, step.value, -step.value);
  const Num points = distance / maximum(speed, speed.constant(1)) + 1;
  return select(speed > 0, minimum(points, length), length);
}

}  // namespace

scf::IfOp interiorOf(KernelOp kernel) {
  for (scf::IfOp choice : kernel.getOps<scf::IfOp>()) {
    if (choice->hasAttr(kBorderAttribute)) return choice;
  }
  return nullptr;
}

VectorBody::VectorBody(OpBuilder& builder, KernelOp kernel, const Pointer& dispatch, int lanes,
                       bool goesAlong)
    : builder_(builder),
      body_(*kernel.getBody()),
      lanes_(lanes),

      goesAlong_(goesAlong),
      masksBorders_(!goesAlong && lanes > 1 && interiorOf(kernel)) {
  const Pointer constants = (dispatch + offsetof(abi::Dispatch, constants)).loadPointer();
  const Pointer bindings = (dispatch + offsetof(abi::Dispatch, buffers)).loadPointer();
  int64_t nextByte = 0;
  for (const BlockArgument argument : body_.getArguments()) {
    if (isa<BufferType>(argument.getType())) {
      const Pointer binding = bindings + (int64_t{sizeof(abi::Binding)} * buffers_.size());
      const Pointer data = (binding + offsetof(abi::Binding, data)).loadPointer();
      buffers_[argument] = data + (binding + offsetof(abi::Binding, offset)).load(DType::Int64);
      continue;
    }
    // In place of each loop's index, the constants have its extent.
    const DType dtype = dtypeOf(argument.getType());
    const Num constant = (constants + nextByte).load(dtype);
    nextByte += 8 * wordsOf(dtype);
    if (argument.getArgNumber() < kernel.getRank()) {
      extents_.push_back(constant);
    } else if (argument.getType().isIndex()) {
      indexes_[argument] = fixed(constant);
    } else {
      values_[argument] = constant;
    }
  }
  isBeyondCache_ = pointsIn({0, extents_.size()}) >= kPointsBeyondCache;
}

Num VectorBody::pointsIn(Loops loops) const {
  Num points = Num::integer(builder_, 1);
  for (const Num& extent : ArrayRef(extents_).slice(loops.first, loops.count)) {
    points = points * extent;
  }
  return points;
}

void VectorBody::setIndexes(Loops loops, const Nums& indexes) {
  for (auto [loop, index] : llvm::enumerate(indexes)) {
    indexes_[body_.getArgument(loops.first + loop)] = fixed(index);
  }
}

void VectorBody::setLanesAlong(size_t loop) {
  indexes_[body_.getArgument(loop)].step = Step::of(builder_, 1);
}

Num VectorBody::prepareSegment(const Num& most) {
  const Num length = prepareIndexes(most);
  if (!goesAlong_) prepareValues();
  return length;
}

Nums VectorBody::loadPassedOn(const Points& points) {
  Nums loaded;
  for (PassOnOp pass : body_.getOps<PassOnOp>()) {
    emit(*pass.getLoad().getDefiningOp(), points.offset, points.mask);
    loaded.push_back(values_[pass.getLoad()].broadcast(lanes_));
  }
  return loaded;
}

void VectorBody::takePassedOn(ArrayRef<Num> values) {
  for (auto [pass, value] : llvm::zip(body_.getOps<PassOnOp>(), values)) {
    values_[pass.getLoad()] = value;
    prepared_.insert(pass.getLoad().getDefiningOp());
  }
}

Nums VectorBody::passedOn() const {
  return llvm::map_to_vector<4>(body_.getOps<PassOnOp>(), [&](PassOnOp pass) {
    return values_.lookup(pass.getValue()).broadcast(lanes_);
  });
}

Num VectorBody::prepareIndexes(Num length) {
  prepared_.clear();
  laneTests_.clear();
  for (Operation& op : body_) {
    if (!isa<arith::ArithDialect>(op.getDialect())) continue;
    prepareIndex(op, length);
    prepared_.insert(&op);
  }
  return length;
}

void VectorBody::prepareValues() {
  for (Operation& op : body_) {
    if (!isUniform(op)) continue;
    emit(op, {}, {});
    prepared_.insert(&op);
  }
}

void VectorBody::prepareIndex(Operation& op, Num& length) {
  const Value result = op.getResult(0);
  if (auto constant = dyn_cast<arith::ConstantIndexOp>(op)) {
    indexes_[result] = fixed(Num::integer(builder_, constant.value()));
    return;
  }
  if (isa<arith::AndIOp>(op)) {
    const Num both = values_[op.getOperand(0)] & values_[op.getOperand(1)];
    values_[result] = both;
    return;
  }
  const Linear a = indexes_.lookup(op.getOperands().end()[-2]);
  const Linear b = indexes_.lookup(op.getOperands().back());
  if (isa<arith::AddIOp>(op)) {
    indexes_[result] = {a.start + b.start, combineSteps(a.step, b.step, std::plus<>())};
  } else if (isa<arith::SubIOp>(op)) {
    indexes_[result] = {a.start - b.start, combineSteps(a.step, b.step, std::minus<>())};
  } else if (isa<arith::MulIOp>(op)) {  // Of an index and a stride.
    auto known = op.getOperand(1).getDefiningOp<arith::ConstantIndexOp>();
    const Step factor{b.start, known ? std::optional(known.value()) : std::nullopt};
    indexes_[result] = {a.start * b.start, a.step.known == 0
                                               ? a.step
                                               : combineSteps(a.step, factor, std::multiplies<>())};
  } else if (isa<arith::SelectOp>(op)) {  // Of two indexes with the same step.
    indexes_[result] = {select(values_[op.getOperand(0)], a.start, b.start), a.step};
  } else if (masksBorders_ && op.hasAttr(kBorderAttribute) &&
             std::abs(a.step.known.value_or(0)) == 1) {
    laneTests_.push_back(result);
    values_[result] = Num::integer(builder_, 1, DType::Bool);
  } else {  // A test that an index is less than a bound.
    values_[result] = a.start < b.start;
    if (a.step.known != 0) length = untilSignChanges(a.start - b.start, a.step, length);
  }
}

bool VectorBody::isUniform(Operation& op) const {
  return isa<LoadOp, LoadAtOp, BisectOp, PositionOp, MapOp, UndefinedOp>(op) &&
         llvm::all_of(op.getOperands(), [&](Value input) {
           if (input.getType().isIndex()) return indexes_.lookup(input).step.known == 0;
           return isa<BlockArgument>(input) || prepared_.contains(input.getDefiningOp());
         });
}

Num VectorBody::lanesBeforeAlignment(const Num& length) const {
  Num lanes;
  const auto align = [&](auto op, Type element) {
    const int bytes = bytesOf(dtypeOf(element));
    const Linear address = indexes_.lookup(op.getAddress());
    if (lanes || address.step.known != bytes) return;
    const Num index = (buffer(op.getBuffer()) + address.start).address() >> llvm::Log2_32(bytes);
    lanes =
        select(length >= kVectorsWorthAligning * lanes_, index & (lanes_ - 1), length.constant(0));
  };
  for (StoreOp op : body_.getOps<StoreOp>()) align(op, op.getValue().getType());
  if (!body_.getOps<StoreOp>().empty()) return lanes;
  for (LoadOp op : body_.getOps<LoadOp>()) align(op, op.getType());
  return lanes;
}

std::pair<Num, Num> VectorBody::interiorIn(const Num& length) const {
  Num start = length.constant(0);
  if (!masksBorders_) return {start, length};
  const Value isInside = interiorOf(cast<KernelOp>(body_.getParentOp())).getCondition();
  Num end = select(values_.lookup(isInside), length, start);
  for (const Value test : laneTests_) {
    const Linear index = indexes_.lookup(test.getDefiningOp()->getOperand(0));
    if (index.step.known == 1) {
      end = minimum(end, -index.start);
    } else {
      start = maximum(start, index.start + 1);
    }
  }
  return {start, end};
}

/// The lanes in which those tests of a condition hold that do not end segments. Absent if it has
/// none.
Num VectorBody::lanesWhere(Value condition, const Num& offset) const {
  Operation* op = condition.getDefiningOp();
  if (isa<arith::AndIOp>(op)) {
    const Num a = lanesWhere(op->getOperand(0), offset);
    const Num b = lanesWhere(op->getOperand(1), offset);
    return a && b ? a & b : (a ? a : b);
  }
  if (!llvm::is_contained(laneTests_, condition)) return {};
  const Linear index = indexes_.lookup(op->getOperand(0));
  return Num::laneNumbers(builder_, lanes_) * index.step.value < -index.at(offset);
}

Nums VectorBody::emitChoice(scf::IfOp choice, const Num& offset, const Num& mask) {
  if (masksBorders_ && choice->hasAttr(kBorderAttribute)) {
    return emitBlock(mask ? *choice.elseBlock() : *choice.thenBlock(), offset, mask);
  }
  const Num holds = values_.lookup(choice.getCondition());
  const Num lanes = lanesWhere(choice.getCondition(), offset);
  if (!lanes) {
    return branch(
        holds, [&] { return emitBlock(*choice.thenBlock(), offset, mask); },
        [&] { return emitBlock(*choice.elseBlock(), offset, mask); });
  }
  // A load that all lanes share has no mask, so a side runs only if some lane takes it.
  const auto side = [&](Block& block, const Num& taken) {
    const DType dtype = dtypeOf(choice.getType(0));
    const auto run = [&] { return emitBlock(block, offset, taken); };
    if (block.without_terminator().empty()) return run()[0];
    return branch(any(taken), run,
                  [&] { return Nums{Num::integer(builder_, 0, dtype, lanes_)}; })[0];
  };
  const Num chosen = lanes & holds;
  const Num piece = side(*choice.thenBlock(), mask & chosen);
  return {select(chosen, piece, side(*choice.elseBlock(), mask & ~chosen))};
}

/// A buffer and an address for each run of memory that the body goes along.
SmallVector<std::pair<Value, Value>> VectorBody::streams() const {
  llvm::MapVector<std::pair<Value, Value>, Value> all;
  const auto note = [&](auto op, Type element) {
    if (indexes_.lookup(op.getAddress()).step.known == bytesOf(dtypeOf(element))) {
      all[{op.getBuffer(), splitAddress(op.getAddress()).first}] = op.getAddress();
    }
  };
  body_.walk([&](LoadOp op) { note(op, op.getType()); });
  body_.walk([&](StoreOp op) {
    if (!mayStream(op)) note(op, op.getValue().getType());
  });
  if (goesAlong_ || lanes_ == 1 || all.size() > kMaxPrefetched) return {};
  return llvm::map_to_vector(all, [](auto& one) { return std::pair(one.first.first, one.second); });
}

/// The processor does not follow short rows that lie far apart, such as those of `a[:, t]`.
void VectorBody::prefetchRows(const Num& length) const {
  const auto all = streams();
  if (all.empty()) return;
  when(length <= kShortRow & extents_.back() == length, Expect::Otherwise, [&] {
    for (const auto& [memory, address] : all) {
      const Linear row = indexes_.lookup(address);
      const Pointer previous = Pointer::zeroOnStack(builder_);
      const Num ahead = row.start + (row.start - previous.load(DType::Int64)) * kRowsAhead;
      previous.store(row.start);
      (buffer(memory) + ahead).prefetch();
      (buffer(memory) + (ahead + (length - 1) * row.step.value)).prefetch();
    }
  });
}

/// The processor's own prefetching leaves a few streams well short of the memory's speed.
void VectorBody::prefetch(const Num& offset) const {
  const auto all = streams();
  const bool reduces =
      !body_.getOps<AccumulateOp>().empty();  // Its loop is too tight for a branch.
  if (reduces || all.empty()) return;
  when(isBeyondCache_, Expect::Nothing, [&] {
    for (const auto& [memory, address] : all)
      (buffer(memory) + (indexes_.lookup(address).at(offset) + kPrefetchBytes)).prefetch();
  });
}

void VectorBody::beginSliding(const Num& first, const Num& last) {
  bool slides = false;
  body_.getParent()->walk([&](Block* block) {
    std::vector<SlidingWindow> windows = SlidingWindow::allIn(*block, lanes_);
    std::erase_if(windows, [&](const SlidingWindow& window) {
      LoadOp load = window.loads().front();
      return goesAlong_ || hasNarrowVectors(builder_) ||
             indexes_.lookup(load.getAddress()).step.known != bytesOf(dtypeOf(load.getType()));
    });
    slides |= !windows.empty();
    windows_[block] = std::move(windows);
  });
  if (slides) when(first < last, Expect::Nothing, [&] { startWindows(body_, first); });
}

void VectorBody::startWindows(Block& block, const Num& offset) {
  for (SlidingWindow& window : windows_[&block]) {
    window.start(load(window.loads().front(), offset, {}));
  }
  for (scf::IfOp choice : block.getOps<scf::IfOp>()) {
    if (masksBorders_ && choice->hasAttr(kBorderAttribute))
      return startWindows(*choice.thenBlock(), offset);
    branch(
        values_.lookup(choice.getCondition()),
        [&] { return startWindows(*choice.thenBlock(), offset), Nums{}; },
        [&] { return startWindows(*choice.elseBlock(), offset), Nums{}; });
  }
}

void VectorBody::advanceWindows(Block& block, const Num& offset) {
  for (const SlidingWindow& window : windows_[&block]) {
    const Nums values = window.advance(load(window.loads().back(), offset, {}));
    for (auto [op, value] : llvm::zip(window.loads(), values)) values_[LoadOp(op)] = value;
  }
}

Num VectorBody::load(LoadOp op, const Num& offset, const Num& mask) const {
  const Linear address = indexes_.lookup(op.getAddress());
  return (buffer(op.getBuffer()) + address.at(offset))
      .load(dtypeOf(op.getType()), address.step.known == 0 ? 1 : lanes_, address.step, mask);
}

/// Gives the block's terms for reductions, or what it yields.
Nums VectorBody::emitBlock(Block& block, const Num& offset, const Num& mask) {
  Nums results;
  advanceWindows(block, offset);
  const auto hasSlid = [&](const Operation& op) {
    return llvm::any_of(windows_[&block], [&](const SlidingWindow& window) {
      return llvm::is_contained(window.loads(), &op);
    });
  };
  for (Operation& op : block) {
    if (isa<AccumulateOp, scf::YieldOp>(op)) {
      for (const Value value :
           op.getOperands().take_front(isa<AccumulateOp>(op) ? 1 : op.getNumOperands())) {
        results.push_back(values_[value].broadcast(lanes_));
      }
    } else if (!prepared_.contains(&op) && !isa<PassOnOp>(op) && !hasSlid(op)) {
      emit(op, offset, mask);
    }
  }
  return results;
}

void VectorBody::store(const Num& value, Value to, Value address, const Points& points) const {
  const Linear place = indexes_.lookup(address);
  (buffer(to) + place.at(points.offset)).store(value.broadcast(lanes_), place.step, points.mask);
}

bool VectorBody::mayStream(StoreOp op) const {
  const DType dtype = dtypeOf(op.getValue().getType());
  return op->hasAttr(kColdAttribute) && isFloat(dtype) && bytesOf(dtype) >= 4 && lanes_ > 1 &&
         !goesAlong_ && indexes_.lookup(op.getAddress()).step.known == bytesOf(dtype);
}

/// The stores that fill a run of memory together with this one, in its order, or else none.
SmallVector<StoreOp> VectorBody::componentsWith(StoreOp op) const {
  const Type type = op.getValue().getType();
  const int64_t bytes = bytesOf(dtypeOf(type));
  const int64_t step = indexes_.lookup(op.getAddress()).step.known.value_or(0);
  if (lanes_ == 1 || step % bytes != 0 || step / bytes < 2 || step / bytes > kShortAxis) return {};
  const auto placeOf = [](StoreOp one) { return splitAddress(one.getAddress()).second; };
  auto all = llvm::filter_to_vector(
      body_.getOps<StoreOp>(), [&](StoreOp other) { return other.getBuffer() == op.getBuffer(); });
  std::ranges::sort(all, {}, placeOf);
  for (auto [component, one] : llvm::enumerate(all)) {
    if (one.getValue().getType() != type ||
        splitAddress(one.getAddress()).first != splitAddress(op.getAddress()).first ||
        placeOf(one) != placeOf(all.front()) + (static_cast<int64_t>(component) * bytes)) {
      return {};
    }
  }
  return std::ssize(all) == step / bytes ? all : SmallVector<StoreOp>();
}

/// A store that goes past the caches does not read the line first.
void VectorBody::emitStore(StoreOp op, const Num& offset, const Num& mask) {
  const Num value = values_[op.getValue()].broadcast(lanes_);
  const auto plain = [&] {
    return store(value, op.getBuffer(), op.getAddress(), {.offset = offset, .mask = mask}), Nums{};
  };
  if (const SmallVector<StoreOp> all = mask ? SmallVector<StoreOp>() : componentsWith(op);
      !all.empty()) {
    if (llvm::any_of(all, [&](StoreOp other) { return op->isBeforeInBlock(other); })) return;
    const Nums values = llvm::map_to_vector<4>(
        all, [&](StoreOp one) { return values_[one.getValue()].broadcast(lanes_); });
    const Linear first = indexes_.lookup(StoreOp(all.front()).getAddress());
    return (buffer(op.getBuffer()) + first.at(offset)).storeInterleaved(values);
  }
  if (mask || !mayStream(op)) return void(plain());
  const Pointer place = buffer(op.getBuffer()) + indexes_.lookup(op.getAddress()).at(offset);
  const Num isAligned = (place.address() & ((lanes_ * bytesOf(value.dtype())) - 1)) == 0;
  branch(isBeyondCache_ & isAligned, [&] { return place.stream(value), Nums{}; }, plain);
  hasStreamed_ = true;
}

void VectorBody::finish() {
  if (hasStreamed_) when(isBeyondCache_, Expect::Nothing, [&] { fence(builder_); });
}

void VectorBody::emit(Operation& op, const Num& offset, const Num& mask) {
  const auto placesOf = [&](auto lookup) {
    const Linear address = indexes_[lookup.getAddress()];
    return Places{buffer(lookup.getBuffer()) + address.at(offset), address.step,
                  values_[lookup.getOffset()], lanes_, mask};
  };
  if (auto plain = dyn_cast<StoreOp>(op)) return emitStore(plain, offset, mask);
  if (auto update = dyn_cast<UpdateAtOp>(op)) {
    return updateAt(placesOf(update), dtypeOf(update.getElementType()),
                    elementwiseNamed(update.getFunction()), values_.lookup(update.getValue()));
  }
  if (auto choice = dyn_cast<scf::IfOp>(op)) {
    const Nums results = emitChoice(choice, offset, mask);
    for (auto [value, number] : llvm::zip(op.getResults(), results)) values_[value] = number;
    return;
  }
  const DType dtype = dtypeOf(op.getResult(0).getType());
  Num result;
  if (auto plain = dyn_cast<LoadOp>(op)) {
    result = load(plain, offset, mask);
  } else if (auto gather = dyn_cast<LoadAtOp>(op)) {
    result = loadAt(placesOf(gather), dtype);
  } else if (auto search = dyn_cast<BisectOp>(op)) {
    const auto number = [&](Value index) { return indexes_.lookup(index).start; };
    result =
        bisect(buffer(search.getBuffer()) + number(search.getAddress()), number(search.getStride()),
               number(search.getCount()), values_[search.getKey()], search.getRight());
  } else if (auto map = dyn_cast<MapOp>(op)) {
    Nums inputs;
    for (const Value input : map.getInputs()) inputs.push_back(values_[input]);
    result = emitElementwise(map.getOp(), inputs, dtype);
  } else if (auto position = dyn_cast<PositionOp>(op)) {
    const Linear index = indexes_[position.getIndex()];
    result = index.at(offset);
    if (index.step.known != 0)
      result = result + Num::laneNumbers(builder_, lanes_) * index.step.value;
  } else {
    result = Num::integer(builder_, 0, dtype);
  }
  values_[op.getResult(0)] = result;
}

}  // namespace nf::codegen
