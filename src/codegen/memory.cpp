#include "codegen/memory.h"

#include <cstdlib>

#include "codegen/control_flow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/operations.h"

namespace nf::codegen {

using namespace mlir;

namespace {

/// Elements that are close together, as a run of real parts with gaps.
class Window {
 public:
  static std::optional<Window> of(DType dtype, int lanes, const Step& step) {
    const int partBytes = bytesOf(realOf(dtype));
    const int64_t bytes = std::abs(step.known.value_or(0));
    if (bytes < bytesOf(dtype) || bytes > int64_t{kShortAxis} * bytesOf(dtype) ||
        bytes % partBytes != 0) {
      return std::nullopt;
    }
    return Window(lanes, isComplex(dtype) ? 2 : 1, static_cast<int>(bytes / partBytes),
                  step.known < 0);
  }

  int width() const { return lanes_ * pitch_; }
  bool isPlain() const { return pitch_ == 1 && !backward_; }
  int gap() const { return pitch_ - parts_; }
  bool hasGaps() const { return gap() != 0; }
  /// In steps from lane 0 to the start of the run.
  int firstLane() const { return backward_ ? lanes_ - 1 : 0; }

  /// Where each lane's `part` lies in the run.
  SmallVector<int32_t> placesOf(int part) const {
    SmallVector<int32_t> places;
    for (int lane = 0; lane < lanes_; ++lane) {
      places.push_back(((backward_ ? lanes_ - 1 - lane : lane) * pitch_) + part);
    }
    return places;
  }
  /// The inverse: which lane each place has, counting on by `perPart` for the second part.
  SmallVector<int32_t> lanesAt(int perPart, int gap) const {
    SmallVector<int32_t> picks(width(), gap);
    for (int part = 0; part < parts_; ++part) {
      for (auto [lane, place] : llvm::enumerate(placesOf(part))) {
        picks[place] = static_cast<int32_t>(lane) + (part * perPart);
      }
    }
    return picks;
  }
  /// Gaps may belong to other threads or lie outside the buffer.
  Num widen(OpBuilder& builder, const Num& mask) const {
    if (isPlain() || (!mask && !hasGaps())) return mask;
    const Num on = mask ? mask : Num::integer(builder, 1, DType::Bool, lanes_);
    return on.shuffle(lanesAt(0, lanes_), on.constant(0));
  }

 private:
  Window(int lanes, int parts, int pitch, bool backward)
      : lanes_(lanes), parts_(parts), pitch_(pitch), backward_(backward) {}

  int lanes_;
  int parts_;
  int pitch_;
  bool backward_;
};

/// At a fixed stride, plain loads and stores beat the instructions that gather and scatter.
bool goesLaneByLane(int lanes, const Num& mask) { return lanes > 1 && lanes <= 16 && !mask; }

Num orAllLanes(OpBuilder& builder, const Num& mask, int lanes) {
  return mask ? mask : Num::integer(builder, 1, DType::Bool, lanes);
}

}  // namespace

Pointer Pointer::operator+(const Num& bytes) const {
  if (bytes.known() == 0) return *this;
  Type type = value_.getType();
  if (bytes.lanes() > 1) type = VectorType::get({bytes.lanes()}, type);
  return {*builder_, LLVM::GEPOp::create(*builder_, value_.getLoc(), type, builder_->getI8Type(),
                                         value_, ValueRange{bytes.value()})};
}

Num Pointer::address() const {
  return {*builder_, DType::Int64,
          LLVM::PtrToIntOp::create(*builder_, value_.getLoc(), builder_->getI64Type(), value_)};
}

Pointer Pointer::aligned(int bytes) const {
  Pointer same = *this;
  same.alignment_ = bytes;
  return same;
}

void Pointer::prefetch() const {
  LLVM::Prefetch::create(*builder_, value_.getLoc(), value_, /*rw=*/0, /*hint=*/3, /*cache=*/1);
}

Pointer Pointer::loadPointer() const {
  return {*builder_, LLVM::LoadOp::create(*builder_, value_.getLoc(), value_.getType(), value_)};
}

Pointer Pointer::at(const Num& address) {
  OpBuilder& builder = address.builder();
  return {builder,
          LLVM::IntToPtrOp::create(builder, builder.getUnknownLoc(),
                                   builder.getType<LLVM::LLVMPointerType>(), address.value())};
}

Pointer Pointer::onStack(OpBuilder& builder, int64_t bytes) {
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&builder.getBlock()->getParent()->front());
  const Num count = Num::integer(builder, std::max<int64_t>(bytes, 8));
  return {builder, LLVM::AllocaOp::create(
                       builder, builder.getUnknownLoc(), builder.getType<LLVM::LLVMPointerType>(),
                       builder.getI8Type(), count.value(), bytes > 64 ? 64 : 16)};
}

Pointer Pointer::zeroOnStack(OpBuilder& builder) {
  const Pointer word = onStack(builder, 8);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(word.value_);
  word.store(Num::integer(builder, 0));
  return word;
}

void Pointer::store(const Pointer& pointer) const {
  LLVM::StoreOp::create(*builder_, value_.getLoc(), pointer.value_, value_);
}

void Pointer::stream(const Num& value) const {
  LLVM::StoreOp::create(*builder_, value_.getLoc(), value.value(), value_,
                        value.lanes() * bytesOf(value.dtype()), /*isVolatile=*/false,
                        /*isNonTemporal=*/true);
}

void fence(OpBuilder& builder) {
  LLVM::FenceOp::create(builder, builder.getUnknownLoc(), LLVM::AtomicOrdering::seq_cst);
}

Num callAddress(const Pointer& address, ValueRange arguments, std::optional<DType> result) {
  OpBuilder& builder = address.builder();
  const Type type =
      result ? llvmType(builder.getContext(), *result, 1) : builder.getType<LLVM::LLVMVoidType>();
  SmallVector<Value> operands = {address.value()};
  llvm::append_range(operands, arguments);
  auto call = LLVM::CallOp::create(
      builder, builder.getUnknownLoc(),
      LLVM::LLVMFunctionType::get(type, llvm::to_vector(arguments.getTypes())), operands);
  return result ? Num(builder, *result, call.getResult()) : Num();
}

Num Pointer::loadAdjacent(DType dtype, int lanes, const Num& mask) const {
  const Type type = llvmType(builder_->getContext(), dtype, lanes);
  const Location location = value_.getLoc();
  if (!mask) {
    return {*builder_, dtype,
            LLVM::LoadOp::create(*builder_, location, type, value_,
                                 std::max(bytesOf(dtype), alignment_))};
  }
  const Value zeros = Num::integer(*builder_, 0, dtype, lanes).value();
  const Value loaded = LLVM::MaskedLoadOp::create(*builder_, location, type, value_, mask.value(),
                                                  zeros, bytesOf(dtype));
  // LLVM 22 would otherwise move the load to a select with the same mask, even past a store.
  return {*builder_, dtype, LLVM::FreezeOp::create(*builder_, location, loaded)};
}

void Pointer::storeAdjacent(const Num& value, const Num& mask) const {
  const int alignment = std::max(bytesOf(value.dtype()), alignment_);
  if (mask) {
    LLVM::MaskedStoreOp::create(*builder_, value_.getLoc(), value.value(), value_, mask.value(),
                                alignment);
  } else {
    LLVM::StoreOp::create(*builder_, value_.getLoc(), value.value(), value_, alignment);
  }
}

Num Pointer::load(DType dtype, int lanes, const Step& step, const Num& mask) const {
  if (dtype == DType::Bool) return load(DType::UInt8, lanes, step, mask) != 0;
  // Moving float16 as integers needs no support for it from the processor.
  if (dtype == DType::Float16) return load(DType::Int16, lanes, step, mask).as(dtype);
  const DType part = realOf(dtype);
  if (const std::optional<Window> window = Window::of(dtype, lanes, step); window && lanes > 1) {
    const Pointer start = *this + (window->firstLane() * step.known.value_or(0));
    // Only the last gap may lie outside the buffer, so a second half that ends early needs no mask.
    const bool isInHalves = !mask && window->hasGaps() && lanes % 2 == 0;
    const int width = window->width() / (isInHalves ? 2 : 1);
    const int early = isInHalves ? window->gap() : 0;
    const Num run =
        start.loadAdjacent(part, width, isInHalves ? mask : window->widen(*builder_, mask));
    if (window->isPlain()) return run;
    const Num rest =
        isInHalves
            ? (start + (int64_t{width - early} * bytesOf(part))).loadAdjacent(part, width, {})
            : run;
    const auto partOf = [&](int which) {
      SmallVector<int32_t> places = window->placesOf(which);
      for (int32_t& place : places) place += place >= width ? early : 0;
      return run.shuffle(places, rest);
    };
    const Num first = partOf(0);
    return isComplex(dtype) ? Num::complex(first, partOf(1)) : first;
  }
  // A stride that is not known is usually this one all the same, and a gather is far slower.
  if (lanes > 1 && !step.known && step.mayBeAdjacent) {
    return branch(
        step.value == bytesOf(dtype),
        [&] { return Nums{load(dtype, lanes, Step::of(*builder_, bytesOf(dtype)), mask)}; },
        [&] { return Nums{load(dtype, lanes, {step.value, std::nullopt, false}, mask)}; })[0];
  }
  if (goesLaneByLane(lanes, mask)) {
    Nums each;
    for (int lane = 0; lane < lanes; ++lane)
      each.push_back((*this + step.value * lane).load(dtype));
    return Num::fromLanes(each);
  }
  if (lanes > 1) return gather(dtype, Num::laneNumbers(*builder_, lanes) * step.value, mask);
  const Num first = loadAdjacent(part, 1, {});
  return isComplex(dtype) ? Num::complex(first, (*this + bytesOf(part)).load(part)) : first;
}

Num Pointer::gather(DType dtype, const Num& offsets, const Num& mask) const {
  const int lanes = offsets.lanes();
  if (lanes == 1) return (*this + offsets).load(dtype);
  if (dtype == DType::Bool) return gather(DType::UInt8, offsets, mask) != 0;
  if (dtype == DType::Float16) return gather(DType::Int16, offsets, mask).as(dtype);
  if (const DType part = realOf(dtype); part != dtype) {
    const Num first = gather(part, offsets, mask);
    return Num::complex(first, (*this + bytesOf(part)).gather(part, offsets, mask));
  }
  const Value places = (*this + offsets).value_;
  const Value zeros = Num::integer(*builder_, 0, dtype, lanes).value();
  return {*builder_, dtype,
          LLVM::masked_gather::create(*builder_, value_.getLoc(), zeros.getType(), places,
                                      orAllLanes(*builder_, mask, lanes).value(), zeros,
                                      bytesOf(dtype))};
}

void Pointer::scatter(const Num& value, const Num& offsets, const Num& mask) const {
  const DType dtype = value.dtype();
  if (dtype == DType::Bool) return scatter(value.to(DType::UInt8), offsets, mask);
  if (dtype == DType::Float16) return scatter(value.bits(), offsets, mask);
  if (isComplex(dtype)) {
    scatter(value.re(), offsets, mask);
    return (*this + bytesOf(realOf(dtype))).scatter(value.im(), offsets, mask);
  }
  const Value places = (*this + offsets).value_;
  LLVM::masked_scatter::create(*builder_, value_.getLoc(), value.value(), places,
                               orAllLanes(*builder_, mask, value.lanes()).value(), bytesOf(dtype));
}

void Pointer::storeInterleaved(ArrayRef<Num> values) const {
  const int lanes = values.front().lanes();
  const auto count = static_cast<int>(values.size());
  const auto joined = [&](const Num& a, const Num& b) {
    return a.shuffle(llvm::to_vector(llvm::seq(0, 2 * a.lanes())), b);
  };
  SmallVector<int32_t> picks;
  for (int place = 0; place < lanes * count; ++place)
    picks.push_back((place % count * lanes) + (place / count));
  storeRun(count == 2
               ? values[0].shuffle(picks, values[1])
               : joined(values[0], values[1]).shuffle(picks, joined(values[2], values.back())));
}

void Pointer::store(const Num& value, const Step& step, const Num& mask) const {
  const DType dtype = value.dtype();
  if (dtype == DType::Bool) return store(value.to(DType::UInt8), step, mask);
  if (dtype == DType::Float16) return store(value.bits(), step, mask);
  const int lanes = value.lanes();
  const std::optional<Window> window = Window::of(dtype, lanes, step);
  // Without registers for masks, a store with one is slow.
  if (window && lanes > 1 &&
      !(window->hasGaps() && goesLaneByLane(lanes, mask) && hasNarrowVectors(*builder_))) {
    const Num run = window->isPlain() ? value
                                      : value.re().shuffle(window->lanesAt(lanes, -1),
                                                           isComplex(dtype) ? value.im() : value);
    (*this + (window->firstLane() * step.known.value_or(0)))
        .storeAdjacent(run, window->widen(*builder_, mask));
  } else if (goesLaneByLane(lanes, mask)) {
    for (int lane = 0; lane < lanes; ++lane) (*this + step.value * lane).store(value.shuffle(lane));
  } else if (lanes > 1) {
    scatter(value, Num::laneNumbers(*builder_, lanes) * step.value, mask);
  } else {
    storeAdjacent(value.re(), {});
    if (isComplex(dtype)) (*this + bytesOf(realOf(dtype))).store(value.im());
  }
}

}  // namespace nf::codegen
