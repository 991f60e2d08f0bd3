#include "dialect/builders.h"
#include "dialect/threads.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;
using Values = SmallVector<Value>;

bool hasBarrier(Operation* op) { return contains<BarrierOp>(op); }

/// Whether each thread must run it, all in one go.
bool isForEachThread(Operation* op, const Variance& varies) {
  if (hasBarrier(op) || isa<AllocOp, SharedOp, UniformOp>(op)) return false;
  return !isMemoryEffectFree(op) || llvm::any_of(op->getOperands(), std::cref(varies)) ||
         llvm::any_of(capturedBy(op), std::cref(varies));
}

/// Writes the kernel again, after its present body.
class Splitter {
 public:
  explicit Splitter(ThreadKernelOp kernel)
      : body_(*kernel.getBody()),
        varies_(kernel, body_.getArguments().take_front(3), isForEachThread),
        location_(kernel.getLoc()),
        outside_(OpBuilder::atBlockEnd(&body_)),
        inside_(kernel.getContext()) {
    for (const Value argument : body_.getArguments()) common_.map(argument, argument);
  }

  void run() {
    const SmallVector<Operation*> ops = operationsOf(body_);
    Operation* end = &body_.back();
    write(ops);
    end->moveBefore(&body_, body_.end());
    for (Operation* op : llvm::reverse(ops)) op->erase();
  }

 private:
  // The block's code goes before the stretch of threads' code that is open, if there is one.

  OpBuilder& threads() {
    if (inside_.getBlock() != nullptr) return inside_;
    auto stretch = ThreadsOp::create(outside_, location_);
    outside_.setInsertionPoint(stretch);
    inside_.createBlock(&stretch.getBodyRegion());
    inside_.setInsertionPoint(EndOp::create(inside_, location_));
    if (mask_) enterIf(load(inside_, mask_, inside_.getI1Type()));
    return inside_;
  }

  void enterIf(Value condition) {
    inside_.setInsertionPointToStart(
        scf::IfOp::create(inside_, location_, condition, true).thenBlock());
  }

  void endStretch() {
    inside_.clearInsertionPoint();
    outside_.setInsertionPointToEnd(outside_.getBlock());
    own_.clear();
  }

  // What threads keep from one stretch to the next

  template <class Op>
  Value allocate(Type type) {
    OpBuilder start = OpBuilder::atBlockBegin(&body_);
    const int bytes = isa<BufferType>(type) ? 8 : bytesOf(dtypeOf(type));
    return Op::create(start, location_, start.getType<BufferType>(), indexConstant(start, bytes));
  }
  Value load(OpBuilder& builder, Value slot, Type type) {
    return LoadOp::create(builder, location_, type, slot, indexConstant(builder, 0));
  }
  void store(OpBuilder& builder, Value value, Value slot) {
    StoreOp::create(builder, location_, value, slot, indexConstant(builder, 0));
  }
  Value truth(OpBuilder& builder, bool value) {
    return ConstantOp::create(builder, location_, builder.getI1Type(),
                              ArrayRef<int64_t>{value ? 1 : 0, 0});
  }

  /// Such a value is computed again, which also shows how it grows from thread to thread.
  bool isIndexArithmetic(Value value) {
    if (common_.contains(value)) return true;
    if (const auto known = isArithmetic_.find(value); known != isArithmetic_.end())
      return known->second;
    Operation* op = value.getDefiningOp();
    const bool isIt =
        isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, MapOp, CheckIndexOp>(op) &&
        dtypeOf(value.getType()) == DType::Int64 &&
        (!isa<MapOp>(op) || infoOf(cast<MapOp>(op).getOp()).cost <= 1) &&
        llvm::all_of(op->getOperands(), [&](Value operand) { return isIndexArithmetic(operand); });
    return isArithmetic_[value] = isIt;
  }

  /// In the open stretch.
  Value get(Value value) {
    threads();
    if (const Value known = common_.lookupOrNull(value)) return known;
    if (const Value known = own_.lookupOrNull(value)) return known;
    if (isIndexArithmetic(value)) return copy(value.getDefiningOp())->getResult(0);
    Value& slot = slots_[value];
    if (!slot) {
      OpBuilder after(value.getContext());
      after.setInsertionPointAfterValue(firstCopies_.lookup(value));
      store(after, firstCopies_.lookup(value), slot = allocate<AllocOp>(value.getType()));
    }
    own_.map(value, load(inside_, slot, value.getType()));
    return own_.lookup(value);
  }

  Operation* copy(Operation* op) {
    for (const Value operand : op->getOperands()) own_.map(operand, get(operand));
    for (const Value captured : capturedBy(op)) own_.map(captured, get(captured));
    Operation* made = threads().clone(*op, own_);
    firstCopies_.map(op->getResults(), made->getResults());
    return made;
  }

  /// Stores those of `values` whose `targets` vary, and gives the others.
  Values pass(ValueRange values, ValueRange targets) {
    Values common;
    SmallVector<std::pair<Value, Value>> stores;
    for (auto [value, target] : llvm::zip(values, targets)) {
      varies_(target) ? stores.push_back({get(value), slots_[target]})
                      : common.push_back(common_.lookup(value));
    }
    for (const auto& [value, slot] : stores) store(inside_, value, slot);
    return common;
  }

  void receive(ValueRange targets, ValueRange common) {
    common_.map(llvm::filter_to_vector(targets, [&](Value target) { return !varies_(target); }),
                common);
  }

  // Where threads part, a mask says which of them are on the path that the block takes.

  Value emptyMask() {
    const Value mask = allocate<AllocOp>(outside_.getI1Type());
    OpBuilder clearing(outside_.getContext());
    clearing.createBlock(&ThreadsOp::create(outside_, location_).getBodyRegion());
    store(clearing, truth(clearing, false), mask);
    EndOp::create(clearing, location_);
    return mask;
  }

  /// Sets the mask of the threads on this path, and gives whether it holds for any.
  Value vote(Value mask, Value condition) {
    const Value any = allocate<SharedOp>(condition.getType());
    store(outside_, truth(outside_, false), any);
    store(inside_, condition, mask);
    enterIf(condition);
    store(inside_, truth(inside_, true), any);
    endStretch();
    return load(outside_, any, condition.getType());
  }

  Value test(StringRef function, ValueRange operands) {
    return MapOp::create(threads(), location_, inside_.getI1Type(), function, operands);
  }

  // Control flow

  /// `fill` gives the operands of the terminator.
  template <class Terminator>
  void within(Block* block, Value mask, function_ref<Values()> fill) {
    const OpBuilder::InsertionGuard guard(outside_);
    const Value outer = std::exchange(mask_, mask);
    outside_.setInsertionPointToEnd(block);
    const Values operands = fill();
    endStretch();
    Terminator::create(outside_, location_, TypeRange(), operands);
    mask_ = outer;
  }

  ResultRange choose(Value condition, Value mask, function_ref<Values(int side)> fill) {
    endStretch();
    auto branch = scf::IfOp::create(outside_, location_, TypeRange(), condition, true, true);
    for (const int side : {0, 1})
      within<scf::YieldOp>(blocksOf(branch)[side], mask, [&] { return fill(side); });
    return lengthen(branch)->getResults();
  }

  /// `fill` gives whether to go on, and then what the loop carries.
  ResultRange repeat(const Values& initial, Value mask, function_ref<Values(ValueRange)> fill) {
    endStretch();
    const TypeRange types = ValueRange(initial).getTypes();
    auto loop = scf::WhileOp::create(outside_, location_, types, initial);
    const SmallVector<Location> locations(initial.size(), location_);
    for (Region& region : loop->getRegions()) region.emplaceBlock().addArguments(types, locations);
    within<scf::ConditionOp>(loop.getBeforeBody(), mask,
                             [&] { return fill(loop.getBeforeArguments()); });
    within<scf::YieldOp>(loop.getAfterBody(), mask,
                         [&] { return Values(loop.getAfterArguments()); });
    return loop.getResults();
  }

  /// Of a block of a loop or a branch.
  Values writeBody(Block& block) {
    write(operationsOf(block));
    // The test of a `while` may need what is about to be replaced.
    if (auto end = dyn_cast<scf::ConditionOp>(block.back()); end && varies_(end.getCondition()))
      get(end.getCondition());
    return pass(passedOnBy(block), block.getParentOp()->getResults());
  }

  void writeBranch(scf::IfOp branch) {
    const Value condition = branch.getCondition();
    if (!varies_(condition)) {
      return receive(branch.getResults(), choose(common_.lookup(condition), mask_, [&](int side) {
                       return writeBody(*blocksOf(branch)[side]);
                     }));
    }
    for (Block* block : blocksOf(branch)) {
      const Value mask = emptyMask();
      const Value own = get(condition);
      choose(vote(mask, block == branch.thenBlock() ? own : test("logical_not", own)), mask,
             [&](int side) { return side == 0 ? writeBody(*block) : Values(); });
    }
  }

  void writeLoop(scf::WhileOp loop, const Values& initial) {
    const Value goOn = loop.getConditionOp().getCondition();
    const Value mask = varies_(goOn) ? emptyMask() : mask_;
    if (varies_(goOn)) store(threads(), truth(threads(), true), mask);
    receive(loop.getResults(), repeat(initial, mask, [&](ValueRange carried) {
              receive(carriedBy(loop), carried);
              Values next = writeBody(bodyOf(loop));
              next.insert(next.begin(),
                          varies_(goOn) ? vote(mask, get(goOn)) : common_.lookup(goOn));
              return next;
            }));
  }

  void writeLoop(scf::ForOp loop, const Values& initial) {
    const Value count = loop.getUpperBound();
    const Value zero = indexConstant(outside_, 0);
    const Value one = indexConstant(outside_, 1);
    if (!varies_(count)) {
      endStretch();
      auto made = scf::ForOp::create(outside_, location_, zero, common_.lookup(count), one, initial,
                                     [](OpBuilder&, Location, Value, ValueRange) {});
      within<scf::YieldOp>(made.getBody(), mask_, [&] {
        receive(bodyOf(loop).getArguments(), made.getBody()->getArguments());
        return writeBody(bodyOf(loop));
      });
      return receive(loop.getResults(), made.getResults());
    }
    const Value mask = emptyMask();
    const auto iteration = [&](ValueRange counter) {
      common_.map(loop.getInductionVar(), counter[0]);
      writeBody(bodyOf(loop));
      const Value next = arith::AddIOp::create(outside_, location_, counter[0], one);
      return Values{vote(mask, test("less", {next, get(count)})), next};
    };
    choose(vote(mask, test("less", {zero, get(count)})), mask, [&](int side) {
      if (side == 0) repeat({zero}, mask, iteration);
      return Values();
    });
  }

  void writeBarrier(BarrierOp barrier) {
    endStretch();
    if (!mask_) return;
    const Value mask = std::exchange(mask_, nullptr);
    const Value isAway = test("logical_not", load(threads(), mask, inside_.getI1Type()));
    FailIfOp::create(inside_, location_, isAway, barrier.getFailure(), ValueRange());
    endStretch();
    mask_ = mask;
  }

  void write(ArrayRef<Operation*> ops) {
    for (Operation* op : ops) {
      if (isForEachThread(op, varies_)) {
        copy(op);
      } else if (auto uniform = dyn_cast<UniformOp>(op)) {
        const Value value = get(uniform.getValue());
        const Value cell = allocate<SharedOp>(value.getType());
        store(inside_, value, cell);
        endStretch();
        common_.map(uniform, load(outside_, cell, value.getType()));
      } else if (!hasBarrier(op)) {
        outside_.clone(*op, common_);
      } else if (auto barrier = dyn_cast<BarrierOp>(op)) {
        writeBarrier(barrier);
      } else {
        writeControl(op);
      }
    }
  }

  void writeControl(Operation* op) {
    for (const OpResult result : op->getResults()) {
      if (!varies_(result)) continue;
      const Value slot = slots_[result] = allocate<AllocOp>(result.getType());
      if (isLoop(op)) slots_[carriedBy(op)[result.getResultNumber()]] = slot;
    }
    if (auto branch = dyn_cast<scf::IfOp>(op)) return writeBranch(branch);
    const Values initial = pass(initialOf(op), op->getResults());
    isa<scf::ForOp>(op) ? writeLoop(cast<scf::ForOp>(op), initial)
                        : writeLoop(cast<scf::WhileOp>(op), initial);
  }

  Block& body_;
  Variance varies_;
  Location location_;
  OpBuilder outside_;
  OpBuilder inside_;
  Value mask_;
  /// The new values that the whole block has, and those of the open stretch.
  IRMapping common_;
  IRMapping own_;
  IRMapping firstCopies_;
  llvm::DenseMap<Value, Value> slots_;
  llvm::DenseMap<Value, bool> isArithmetic_;
};

}  // namespace

void splitAtBarriers(ThreadKernelOp kernel) { Splitter(kernel).run(); }

}  // namespace nf::transforms
