#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "codegen/host_services.h"
#include "codegen/lane_atomics.h"
#include "codegen/thread_kernel.h"
#include "codegen/thread_writer.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/thread_abi.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;
using enum ThreadArgument;

constexpr int64_t kMostStackBytes = 256;
/// A range of blocks adds to its own copy of an array that is this small, or small beside its work.
constexpr int64_t kAlwaysCopiedBytes = 64 << 10;
constexpr int64_t kMostCopiedBytes = 16 << 20;

/// A thread that waits for a lock would keep its owner in the same vector from going on.
bool mayWaitForAnother(ThreadKernelOp kernel) {
  return anyWithin(kernel, [](Operation* op) {
    return isa<AtomicOp>(op) && !op->use_empty() && op->getParentOfType<scf::WhileOp>();
  });
}

int64_t costOf(Block& block) {
  int64_t cost = 0;
  block.walk([&](Operation*) { ++cost; });
  return cost;
}

class CpuThreadWriter final : ThreadWriter {
 public:
  CpuThreadWriter(OpBuilder& builder, Block& entry, ThreadKernelOp kernel, const ThreadOrder& order,
                  int lanes, bool isEmulated)
      : ThreadWriter(builder, kernel, {builder, entry.getArgument(1)}),
        host_(builder, entry),
        order_(order),
        lanes_(lanes),
        exclusion_(order.updatesRuns && lanes > 1 ? Exclusion::Locks : Exclusion::Instructions),
        axes_{order.axis, order.axis == 0 ? 1 : 0, order.axis == 2 ? 1 : 2},
        varies_(kernel, kernel.getBody()->getArguments().slice(order.axis, order.isByWarps ? 3 : 1),
                [](Operation* op, const Variance&) { return isa<AtomicOp, ShuffleOp>(op); }) {
    const Nums range = HostServices::unpacked({builder, entry.getArgument(2)}, Nums(2, integer(0)));
    first_ = range[0];
    end_ = range[0] + range[1];
    rows_ = order.isByRows || order.isByWarps ? integer(1)
                                              : extent(BlockExtent, 1) * extent(BlockExtent, 2);
    rowLength_ = extent(BlockExtent, 0);
    if (order.isByWarps) rowLength_ = rowLength_ * extent(BlockExtent, 1) * extent(BlockExtent, 2);
    slots_ = rows_ * ((rowLength_ + (lanes - 1)) & -lanes);
    for (const Value input : inputsOf(kernel)) {
      if (isa<BufferType>(input.getType()) && !isEmulated) beginSums(input, takeWord());
    }
  }

  void run() {
    SmallVector<Operation*> forEachBlock;
    const auto isKnown = [&](Value value) { return static_cast<bool>(values_.lookup(value)); };
    for (Operation& op : kernel_.getBody()->without_terminator()) {
      const bool isInvariant = op.getNumRegions() == 0 && llvm::all_of(op.getOperands(), isKnown) &&
                               (isPure(&op) || isa<AllocOp, SharedOp>(op));
      isInvariant ? write(op) : forEachBlock.push_back(&op);
    }
    const Num width = extent(GridExtent, 0);
    whileLoop(
        {first_}, [&](const Nums& at) { return at[0] < end_; },
        [&](const Nums& at) {
          Num rest = at[0] / width;
          const Num start = at[0] - rest * width;
          const Num stop = minimum(width, start + (end_ - at[0]));
          const auto take = [&](ThreadArgument index, ThreadArgument size, int position) {
            const Num quotient = rest / extent(size, position);
            argument(index, axes_[position]) =
                std::exchange(rest, quotient) - quotient * extent(size, position);
          };
          for (const int position : {1, 2}) {
            if (order_.isByRows) take(ThreadIndex, BlockExtent, position);
            take(BlockIndex, GridExtent, position);
          }
          forLoop(start, stop, 1, {}, [&](const Num& block, const Nums&) {
            argument(BlockIndex, axes_[0]) = block;
            host_.spend(slots_ * ((costOf(*kernel_.getBody()) / lanes_) + 1));
            for (Operation* op : forEachBlock) write(*op);
            return Nums{};
          });
          return Nums{at[0] + (stop - start)};
        });
    for (const auto& [buffer, sums] : sums_) sums.addToOriginal(exclusion_);
    for (const Num& handle : handles_) host_.release(handle);
    LLVM::ReturnOp::create(builder_, builder_.getUnknownLoc(), ValueRange());
  }

 private:
  /// Of the axis that is at a position in the order, from the innermost.
  Num extent(ThreadArgument kind, int position) { return argument(kind, axes_[position]).all(); }

  bool varies(Value value) const override { return varies_(value); }
  void failIf(const Num& condition, int64_t failure, function_ref<Nums()> values) override {
    when(condition, Expect::Otherwise, [&] { host_.failIf(condition, failure, values()); });
  }
  void beginIteration(Block& body) override { host_.spend(integer(costOf(body))); }

  bool writeOwn(Operation& op) override {
    return llvm::TypeSwitch<Operation*, bool>(&op)
        .Case<ThreadsOp, AllocOp, SharedOp, AtomicOp, ShuffleOp, BallotOp>(
            [&](auto known) { return lower(known), true; })
        .Case<LoadOp, StoreOp>([&](Operation*) { return accessRegister(op); })
        .Case([&](FenceOp) { return fence(builder_), true; })
        .Default([&](Operation*) { return isa<WarpBarrierOp>(op); });
  }

  void lower(ThreadsOp op) {
    const auto row = [&](const Num& number, const Nums&) {
      if (!order_.isByRows && !order_.isByWarps) {
        const Num outer = narrowQuotient(number, extent(BlockExtent, 1));
        argument(ThreadIndex, axes_[1]) = number - outer * extent(BlockExtent, 1);
        argument(ThreadIndex, axes_[2]) = outer;
      }
      forLoop(integer(0), rowLength_, lanes_, {}, [&](const Num& first, const Nums&) {
        slot_ = number * ((rowLength_ + (lanes_ - 1)) & -lanes_) + first;
        const Lanes threads = Lanes::linear(first, 1, lanes_);
        order_.isByWarps ? unflatten(threads.all())
                         : void(argument(ThreadIndex, axes_[0]) = threads);
        if (lanes_ > 1)
          mask_ = laneMask(integer(0), minimum(rowLength_ - first, integer(lanes_)), lanes_);
        writeBlock(*op.getBody());
        mask_ = {};
        return Nums{};
      });
      return Nums{};
    };
    rows_.known() ? row(integer(0), {}) : forLoop(integer(0), rows_, 1, {}, row);
  }

  /// Of a number that is nearly always less than the divisor.
  Num narrowQuotient(const Num& number, const Num& divisor) {
    const auto divided = [&] {
      return Nums{(number.to(DType::UInt32) / divisor.to(DType::UInt32)).to(DType::Int64)};
    };
    return branch(number >= divisor, divided, [&] { return Nums{integer(0)}; })[0];
  }

  void unflatten(const Num& flat) {
    const auto divided = [&] {
      const Num row =
          emitElementwise(Elementwise::FloorDivide, {flat, extent(BlockExtent, 0)}, DType::Int64);
      const Num layer =
          emitElementwise(Elementwise::FloorDivide, {row, extent(BlockExtent, 1)}, DType::Int64);
      return Nums{flat - row * extent(BlockExtent, 0), row - layer * extent(BlockExtent, 1), layer};
    };
    const Nums indexes = branch(rowLength_ > extent(BlockExtent, 0), divided,
                                [&] { return Nums{flat, flat.constant(0), flat.constant(0)}; });
    for (int axis = 0; axis < 3; ++axis) argument(ThreadIndex, axis) = indexes[axis];
  }

  // Shared memory, and that of single threads

  Pointer allocate(const Num& bytes) {
    return host_.dataOf(handles_.emplace_back(host_.allocate(bytes)));
  }

  void lower(SharedOp op) { memory_[op] = allocate(numberOf(op.getBytes())); }

  /// What never outlasts a vector's turn needs room for only that vector.
  void lower(AllocOp op) {
    const std::optional<int64_t> bytes = numberOf(op.getBytes()).known();
    const BufferUse use = useOf(op);
    const auto stretchOf = [&](Operation* user) {
      return kernel_.getBody()->findAncestorOpInBlock(*user);
    };
    const bool isBrief = !op->use_empty() && !use.isPassedOn &&
                         isa<ThreadsOp>(stretchOf(*op->user_begin())) &&
                         llvm::all_equal(llvm::map_range(op->getUsers(), stretchOf));
    llvm::SmallSet<int, 2> sizes;
    for (Operation* user : op->getUsers())
      sizes.insert(ElementAccess(user).type ? bytesIn(ElementAccess(user)) : 0);
    locals_[op] = {isBrief, !use.isPassedOn && (sizes.size() == 1), numberOf(op.getBytes())};
    memory_[op] = isBrief && bytes && *bytes <= kMostStackBytes
                      ? host_.stackBytes(*bytes * lanes_)
                      : allocate(numberOf(op.getBytes()) * (isBrief ? integer(lanes_) : slots_));
  }

  static int bytesIn(const ElementAccess& access) {
    return isa<BufferType>(access.type) ? 8 : bytesOf(dtypeOf(access.type));
  }

  Lanes addressOf(Value buffer) override {
    const Lanes start = ThreadWriter::addressOf(buffer);
    return locals_.contains(buffer)
               ? start + Lanes::linear(slot_, 1, lanes_) * locals_[buffer].bytes
               : start;
  }

  Place placeOf(const ElementAccess& access) override {
    Place place = ThreadWriter::placeOf(access);
    const auto local = locals_.find(access.buffer);
    if (llvm::is_contained(inputsOf(kernel_), access.buffer))
      place.offset.prefetch(place.base, bytesIn(access));
    if (local == locals_.end()) return place;
    const auto& [isBrief, isInterleaved, bytes] = local->second;
    const Lanes threads = Lanes::linear(isBrief ? integer(0) : slot_, 1, lanes_);
    place.offset = isInterleaved ? place.offset * (isBrief ? integer(lanes_) : slots_) +
                                       threads * integer(bytesIn(access))
                                 : place.offset + threads * bytes;
    return place;
  }

  /// Without masks, LLVM can keep a small array in registers.
  bool accessRegister(Operation& op) {
    const ElementAccess access(&op);
    const auto local = locals_.find(access.buffer);
    if (!mask_ || local == locals_.end() || !local->second.isBrief ||
        !local->second.isInterleaved || !get(access.address).isUniform() ||
        isa<BufferType>(access.type)) {
      return false;
    }
    const Pointer place = memory_[access.buffer] + numberOf(access.address) * lanes_;
    const Num held = place.loadRun(dtypeOf(access.type), lanes_);
    isa<LoadOp>(op) ? void(values_[op.getResult(0)] = held)
                    : place.storeRun(select(mask_, numberOf(op.getOperand(0)), held));
    return true;
  }

  // Warps

  void lower(ShuffleOp op) {
    const Num value = numberOf(op.getValue()).broadcast(lanes_);
    const Pointer all = host_.stackBytes(int64_t{lanes_} * bytesOf(value.dtype()));
    all.storeRun(value);
    const Num offsets = (numberOf(op.getLane()) & (lanes_ - 1)) * bytesOf(value.dtype());
    values_[op] = all.gather(value.dtype(), offsets, {}).broadcast(lanes_);
  }

  void lower(BallotOp op) {
    const Num members = numberOf(op.getMembers());
    const Num bits = bitsOf(mask_ & numberOf(op.getCondition())) & members;
    values_[op] = varies(op) ? bits.broadcast(lanes_) : bits;
  }

  // Atomics

  void beginSums(Value buffer, const Num& size) {
    const BufferUse use = useOf(buffer);
    if (!use.onlyAdds || !use.type) return;
    const DType dtype = dtypeOf(use.type);
    const Num work = minimum(end_ - first_, integer(kMostCopiedBytes)) * slots_ * bytesOf(dtype);
    Num isCopied = size <= kAlwaysCopiedBytes | size <= minimum(work, integer(kMostCopiedBytes));
    for (const Value other : inputsOf(kernel_)) {
      if (other != buffer && memory_.contains(other))
        isCopied = isCopied & memory_[other].address() != memory_[buffer].address();
    }
    const Num bytes = select(isCopied, size & -bytesOf(dtype), integer(0));
    (sums_[buffer] = {memory_[buffer], allocate(bytes + bytesOf(dtype)), bytes, dtype}).clear();
  }

  void lower(AtomicOp op) {
    const auto [base, offsets] = placeOf(ElementAccess(op));
    const bool isOwn = isa_and_present<SharedOp, AllocOp>(op.getBuffer().getDefiningOp());
    const LaneUpdate update{op.getFunction(),           numberOf(op.getValue()),
                            numberOf(op.getExpected()), mask_,
                            !op->use_empty(),           isOwn ? Exclusion::None : exclusion_};
    if (const auto* found = sums_.find(op.getBuffer()); found != sums_.end())
      return found->second.add(update, offsets);
    const Num old = update.apply(base, offsets);
    values_[op] = old;
  }

  struct Local {
    bool isBrief;
    bool isInterleaved;  ///< The threads' elements of one index lie side by side.
    Num bytes;
  };

  HostServices host_;
  ThreadOrder order_;
  int lanes_;
  Exclusion exclusion_;
  std::array<int, 3> axes_;
  Variance varies_;
  Num first_;
  Num end_;
  /// An iteration has rows of threads, each padded to whole vectors. A slot is a place among those.
  Num rows_;
  Num rowLength_;
  Num slots_;
  Num slot_;
  Nums handles_;
  llvm::DenseMap<Value, Local> locals_;
  llvm::MapVector<Value, OwnSums> sums_;
};

}  // namespace

void lowerThreadsForCpu(ThreadKernelOp kernel, const ThreadOrder& order, int vectorBytes,
                        bool isEmulated) {
  int lanes = isEmulated || mayWaitForAnother(kernel) ? 1 : vectorBytes / 4;
  if (order.isByWarps) lanes = abi::kWarpThreads;
  OpBuilder builder(kernel);
  Block& entry = addFunction(builder, kernel.getSymName(), 3);
  CpuThreadWriter(builder, entry, kernel, order, lanes, isEmulated).run();
  kernel.erase();
}

}  // namespace nf::codegen
