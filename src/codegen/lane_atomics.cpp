#include "codegen/lane_atomics.h"

#include "codegen/atomics.h"
#include "codegen/control_flow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::codegen {

using namespace mlir;

namespace {

/// A lock is for the stripes of memory that hash to it, and has a cache line of its own.
constexpr int kStripeBits = 13;
constexpr int kLockBits = 9;
constexpr int64_t kLockBytes = 64;
constexpr auto kGoldenRatio = static_cast<int64_t>(0x9E3779B97F4A7C15);
constexpr StringLiteral kLocksName = "nf_locks";

Pointer lockFor(const Pointer& place) {
  OpBuilder& builder = place.builder();
  const Location location = builder.getUnknownLoc();
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto locks = module.lookupSymbol<LLVM::GlobalOp>(kLocksName);
  if (!locks) {
    OpBuilder outside = OpBuilder::atBlockBegin(module.getBody());
    const Type type = LLVM::LLVMArrayType::get(builder.getI8Type(), kLockBytes << kLockBits);
    locks = LLVM::GlobalOp::create(outside, location, type, false, LLVM::Linkage::Internal,
                                   kLocksName, Attribute(), kLockBytes);
    outside.createBlock(&locks.getInitializerRegion());
    LLVM::ReturnOp::create(outside, location,
                           LLVM::ZeroOp::create(outside, location, type).getResult());
  }
  const Num hash =
      ((place.address() >> kStripeBits) * kGoldenRatio).as(DType::UInt64) >> (64 - kLockBits);
  return Pointer(builder, LLVM::AddressOfOp::create(builder, location, locks)) +
         hash.as(DType::Int64) * kLockBytes;
}

Num excluding(Exclusion exclusion, const Pointer& place, function_ref<Num()> update) {
  if (exclusion == Exclusion::None) return update();
  OpBuilder& builder = place.builder();
  const Location location = builder.getUnknownLoc();
  const Value lock = lockFor(place).value();
  const Num free = Num::integer(builder, 0, DType::Int32);
  const auto isTaken = [&](const Nums&) {
    const Value held = free.constant(1).value();
    return Num(builder, free.dtype(),
               LLVM::AtomicRMWOp::create(builder, location, LLVM::AtomicBinOp::xchg, lock, held,
                                         LLVM::AtomicOrdering::acquire)) != 0;
  };
  whileLoop({free}, isTaken, std::identity());
  const Num old = update();
  LLVM::StoreOp::create(builder, location, free.value(), lock, 4)
      .setOrdering(LLVM::AtomicOrdering::release);
  return old;
}

Num updateOne(const LaneUpdate& update, const Pointer& element, const Num& value,
              const Num& expected) {
  if (update.exclusion == Exclusion::Instructions)
    return updateAtomically(update.function, element, value, expected);
  return excluding(update.exclusion, element, [&] {
    const Num old = element.load(value.dtype());
    element.store(updated(update.function, old, value, expected));
    return old;
  });
}

Num updateInTurn(const LaneUpdate& update, const Pointer& base, const Num& offsets) {
  const DType dtype = update.value.dtype();
  const int lanes = update.mask.lanes();
  const Pointer results = Pointer::onStack(base.builder(), int64_t{lanes} * bytesOf(dtype));
  results.storeRun(update.value.broadcast(lanes));
  whileLoop(
      {bitsOf(update.mask)}, [](const Nums& left) { return left[0] != 0; },
      [&](const Nums& left) {
        const Num lane = trailingZeros(left[0]);
        const Pointer own = results + lane * bytesOf(dtype);
        own.store(updateOne(update, base + offsets.lane(lane), own.load(dtype),
                            update.expected ? update.expected.lane(lane) : Num()));
        return Nums{left[0] & (left[0] - 1)};
      });
  return results.loadRun(dtype, lanes);
}

Num sumOfLanes(Num terms) {
  while (terms.lanes() > 1) {
    const auto picks = llvm::to_vector(llvm::seq(terms.lanes()));
    const size_t half = picks.size() / 2;
    terms = terms.shuffle(ArrayRef(picks).take_front(half)) +
            terms.shuffle(ArrayRef(picks).drop_front(half));
  }
  return terms;
}

}  // namespace

Num LaneUpdate::apply(const Pointer& base, const Lanes& offsets) const {
  if (!mask) return updateOne(*this, base + offsets.all(), value, expected);
  if (offsets.isUniform() && function == "add" && !givesOld) {
    return updateOne(*this, base + offsets.all(),
                     sumOfLanes(select(mask, value, -value.constant(0))), {});
  }
  const int bytes = bytesOf(value.dtype());
  const auto inTurn = [&](const Num& all) { return Nums{updateInTurn(*this, base, all)}; };
  if (exclusion == Exclusion::Instructions) return inTurn(offsets.all())[0];
  const auto together = [&](const Num& first, const Step& step) {
    const Lanes run = Lanes::linear(first, step.known.value_or(0), mask.lanes());
    const auto whole = [&] {
      return Nums{excluding(exclusion, base + first, [&] {
        const Num old = run.load(base, value.dtype(), mask);
        run.store(base, updated(function, old, value, expected), mask);
        return old;
      })};
    };
    if (exclusion == Exclusion::None) return whole();
    const Num start = (base + first).address();
    const Num crosses =
        ((start ^ (start + (step.known.value_or(0) * (mask.lanes() - 1)))) >> kStripeBits) != 0;
    return branch(crosses, [&] { return inTurn(run.all()); }, whole, Expect::Otherwise);
  };
  return offsets.access(bytes, mask, together, inTurn)[0];
}

void OwnSums::clear() const {
  OpBuilder& builder = copy.builder();
  LLVM::MemsetOp::create(builder, builder.getUnknownLoc(), copy.value(),
                         Num::integer(builder, 0, DType::UInt8).value(),
                         (bytes + bytesOf(dtype)).value(), false);
}

void OwnSums::add(const LaneUpdate& update, const Lanes& offsets) const {
  const Num given = offsets.all();
  const Num isOutside =
      given.as(DType::UInt64) >= bytes.as(DType::UInt64) | (given & (bytesOf(dtype) - 1)) != 0;
  const auto toCopy = [&] {
    if (!update.mask || offsets.isUniform() || offsets.isLinear()) {
      LaneUpdate own = update;
      own.exclusion = Exclusion::None;
      return own.apply(copy, offsets), Nums{};
    }
    // The lanes that are off add to the spare element, which saves a test for each.
    const Num places = select(update.mask, given, bytes);
    for (int lane = 0; lane < places.lanes(); ++lane) {
      const Pointer element = copy + places.shuffle(lane);
      element.store(element.load(dtype) + update.value.lane(bytes.constant(lane)));
    }
    return Nums{};
  };
  branch(
      any(update.mask ? update.mask & isOutside : isOutside),
      [&] { return update.apply(original, offsets), Nums{}; }, toCopy);
}

void OwnSums::addToOriginal(Exclusion exclusion) const {
  forLoop(bytes.constant(0), bytes, bytesOf(dtype), {}, [&](const Num& offset, const Nums&) {
    const Num sum = (copy + offset).load(dtype);
    when(sum != 0, Expect::Nothing,
         [&] { LaneUpdate{"add", sum, {}, {}, false, exclusion}.apply(original, offset); });
    return Nums{};
  });
}

}  // namespace nf::codegen
