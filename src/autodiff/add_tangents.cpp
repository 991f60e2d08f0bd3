#include "autodiff/activity.h"
#include "autodiff/extremes.h"
#include "autodiff/formula.h"
#include "autodiff/passes.h"
#include "autodiff/routine_rules.h"
#include "dialect/overlap.h"
#include "dialect/threads.h"
#include "llvm/ADT/TypeSwitch.h"
#include "runtime/schedule.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

class TangentWriter {
 public:
  explicit TangentWriter(DerivativeOp derivative)
      : isActive_(derivative), out_(derivative), number_(derivative.getNumber()) {
    for (ItemOp item : allIn<ItemOp>(derivative.getPrimal())) {
      if (isActive_(item)) activeChannels_.insert(item.getChannelAttr());
      layers_ = std::max(layers_, item.getLayer() + 1);
    }
  }

  /// `seeds` has the tangents of some of the kernel's inputs.
  TangentWriter(ThreadKernelOp kernel, const llvm::DenseMap<Value, Value>& seeds)
      : isActive_(kernel, llvm::to_vector(seeds.keys())),
        out_(&kernel.getBody()->front()),
        tangents_(seeds) {}

  void write(Block& block) {
    for (Operation* op : operationsOf(block)) {
      out_.setInsertionPointAfter(op);
      out_.location = op->getLoc();
      if (auto rule = dyn_cast<RuleOp>(op)) {
        if (rule.getNumber() == number_) follow(rule);
      } else if (op->getNumRegions() > 0) {
        writeRegions(op);
      } else {
        llvm::TypeSwitch<Operation*>(op)
            .Case<RoutineOp, LaunchOp, PutOp, ScheduleOp>([&](auto known) { follow(known); })
            .Case<WriteOp, SetOp, ScatterOp>([&](Operation*) { followStore(op); })
            .Case<LoadOp, StoreOp, AtomicOp>([&](Operation*) { followAccess(op); })
            .Default([&](Operation*) { followResults(op); });
      }
    }
  }

 private:
  /// A shadow for a buffer. Null for zero.
  Value tangent(Value value) const { return tangents_.lookup(value); }
  Values tangents(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return tangent(value); });
  }

  Value zeros(Value model) {
    if (!isBuffer(model)) return out_.like(model, 0);
    auto made = model.getDefiningOp<AllocOp>();
    return out_.zeroed(made ? made.getBytes() : out_.sizeOf(model));
  }
  Value orZeros(Value value) { return tangent(value) ? tangent(value) : zeros(value); }

  /// Null if the buffer has no shadow. One layout must be one operation.
  Value shadowView(Value view) {
    if (const Value known = tangent(view)) return known;
    const Value source = view.getDefiningOp()->getOperand(0);
    const Value shadow = isView(source) ? shadowView(source) : tangent(source);
    return shadow ? tangents_[view] = withOperand(view.getDefiningOp(), 0, shadow)->getResult(0)
                  : shadow;
  }

  Operation* withOperand(Operation* op, unsigned position, Value value) {
    Operation* copy = out_.clone(*op);
    copy->setOperand(position, value);
    return copy;
  }

  void followResults(Operation* op) {
    for (const Value result : op->getResults()) {
      if (!isActive_(result)) continue;
      const Value found = isBuffer(result) ? shadowOf(result) : tangentOfResult(op);
      tangents_[result] = found;
    }
  }

  Value shadowOf(Value buffer) {
    Operation* op = buffer.getDefiningOp();
    if (isa<AllocOp, SharedOp>(op)) return out_.clone(*op)->getResult(0);
    if (auto item = dyn_cast<ItemOp>(op)) return inNextLayer(item);
    auto copy = dyn_cast<CopyOp>(op);
    if (!copy) return zeros(buffer);
    const Value source = tangent(copy.getBuffer());
    return source ? withOperand(copy, 0, source)->getResult(0) : out_.zeroed(copy.getBytes());
  }

  template <class Op>
  Op inNextLayer(Op op) {
    auto copy = cast<Op>(out_.clone(*op));
    copy.setLayer(op.getLayer() + layers_);
    return copy;
  }

  Value tangentOfResult(Operation* op) {
    const Value result = op->getResult(0);
    if (auto map = dyn_cast<MapOp>(op)) {
      return tangentOf(out_, Application{map.getOp(), map.getInputs(), map},
                       tangents(map.getInputs()));
    }
    if (isRead(op) || isa<GetOp>(op)) {
      return withOperand(op, 0, shadowView(op->getOperand(0)))->getResult(0);
    }
    if (llvm::none_of(tangents(op->getOperands()), [](Value one) { return one; })) return nullptr;
    auto reduce = dyn_cast<ReduceOp>(op);
    if (reduce && (reduce.getKind() == Reduction::Min || reduce.getKind() == Reduction::Max)) {
      const auto [ones, count] = findExtremes(out_, reduce, reduce.getSource(), result);
      const Value chosen = out_.map(Elementwise::Scale, {ones, tangent(reduce.getSource())});
      const int loops = static_cast<int>(reduce.getLoops());
      return out_.map(Elementwise::Divide,
                      {out_.reduce(Reduction::Sum, chosen, loops, reduce.getLeading()), count});
    }
    // The rest are linear.
    const Values operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return operand.getType().isIndex() ? operand : orZeros(operand);
    });
    Operation* copy = out_.clone(*op);
    copy->setOperands(operands);
    return copy->getResult(0);
  }

  void followStore(Operation* op) {
    const Value shadow = shadowView(op->getOperands().back());
    auto scatter = dyn_cast<ScatterOp>(op);
    if (!shadow || (scatter && scatter.getFunction() == "add" && !tangent(scatter.getValue())))
      return;
    withOperand(op, 0, orZeros(op->getOperand(0)))->setOperand(op->getNumOperands() - 1, shadow);
  }

  void follow(RoutineOp routine) {
    const Value shadow = shadowView(routine.getViews().back());
    if (!shadow) return;
    const RoutineValues call = valuesOf(routine);
    const Values changes = llvm::map_to_vector(routine.getViews().drop_back(), [&](Value view) {
      const Value own = shadowView(view);
      return own ? out_.read(own) : own;
    });
    const bool varies = llvm::any_of(changes, [](Value one) { return one; });
    const Value change = varies ? tangentOf(out_, call, changes) : Value();
    out_.write(change ? change : zeros(shadow), shadow);
  }

  void followAccess(Operation* op) {
    const ElementAccess access(op);
    const Value shadow = tangent(access.buffer);
    if (!shadow || !isa<FloatType, ComplexType>(access.type)) return;
    const Value value = isa<LoadOp>(op) ? shadow : orZeros(op->getOperand(0));
    Operation* copy = withOperand(op, 0, value);
    copy->replaceUsesOfWith(access.buffer, shadow);
    if (!op->use_empty()) tangents_[op->getResult(0)] = copy->getResult(0);
  }

  /// One kernel computes values and tangents.
  void follow(LaunchOp launch) {
    if (llvm::none_of(tangents(buffersWrittenBy(launch)), [](Value one) { return one; })) return;
    OwningOpRef<ThreadKernelOp> kernel = kernelOf(launch).clone();
    Values inputs(launch.getInputs());
    llvm::DenseMap<Value, Value> seeds;
    for (auto [position, change] : llvm::enumerate(tangents(launch.getInputs()))) {
      if (!change) continue;
      const Value argument = kernel->getBody()->addArgument(change.getType(), launch.getLoc());
      seeds[inputsOf(*kernel)[position]] = argument;
      inputs.push_back(change);
    }
    TangentWriter(*kernel, seeds).write(*kernel->getBody());
    dropUnused(*kernel);
    Values sizes(launch.getSizes());
    for (Value& bytes : MutableArrayRef(sizes).take_back(2)) bytes = out_.plus(bytes, bytes);
    launchKernel(out_, kernel.release(), sizes,
                 [&](unsigned position) { return inputs[position]; });
    launch.erase();
  }

  void follow(PutOp put) {
    if (!activeChannels_.contains(put.getChannelAttr())) return;
    const Value shadow = orZeros(put.getValue());
    inNextLayer(put).getValueMutable().assign(shadow);
  }

  /// Snapshots and tapes now hold tangents too.
  void follow(ScheduleOp schedule) {
    if (activeChannels_.empty()) return;
    out_.setInsertionPoint(schedule);
    for (const size_t offset :
         {offsetof(Schedule::Request, stateBytes), offsetof(Schedule::Request, tapeBytes)}) {
      OpOperand& bytes = schedule.getRequestMutable()[offset / sizeof(int64_t)];
      bytes.set(out_.plus(bytes.get(), bytes.get()));
    }
  }

  void follow(RuleOp rule) {
    const auto hasShadow = [&](Value buffer) { return tangent(buffer) != nullptr; };
    const auto isMet = [&](ValueRange buffers) {
      return buffers.empty() || llvm::any_of(buffers, hasShadow);
    };
    if (rule.getOutputs().empty() || (isMet(rule.getInputs()) && isMet(rule.getOutputs()))) {
      for (ShadowOp shadow : allIn<ShadowOp>(rule.getBodyRegion())) {
        out_.setInsertionPoint(shadow);
        shadow.replaceAllUsesWith(orZeros(shadow.getBuffer()));
        shadow.erase();
      }
      for (Operation* op : operationsOf(bodyOf(rule))) op->moveBefore(rule);
    }
    rule.erase();
  }

  void writeRegions(Operation* op) {
    const bool isBranch = !isLoop(op);
    SmallVector<unsigned> active;
    for (const OpResult result : op->getResults()) {
      const unsigned i = result.getResultNumber();
      if (isActive_(result) || (!isBranch && isActive_(carriedBy(op)[i]))) active.push_back(i);
    }
    const SmallVector<Block*, 2> blocks = blocksOf(op);
    Values initial;
    out_.setInsertionPoint(op);
    for (const unsigned i : isBranch ? ArrayRef<unsigned>() : active) {
      initial.push_back(orZeros(initialOf(op)[i]));
      const Value argument = bodyOf(op).addArgument(initial.back().getType(), op->getLoc());
      tangents_[carriedBy(op)[i]] = argument;
    }
    for (Block& block : llvm::make_pointee_range(blocks)) {
      write(block);
      out_.setInsertionPoint(&block.back());
      passOn(block, llvm::map_to_vector(active,
                                        [&](unsigned i) { return orZeros(passedOnBy(block)[i]); }));
    }
    const ResultRange results = lengthen(op, initial)->getResults();
    for (auto [i, own] : llvm::zip(active, results.take_back(active.size())))
      tangents_[results[i]] = own;
  }

  Activity isActive_;
  Emitter out_;
  uint32_t number_ = 0;
  llvm::DenseMap<Value, Value> tangents_;
  llvm::DenseSet<Attribute> activeChannels_;
  uint32_t layers_ = 1;
};

}  // namespace

void addTangents(DerivativeOp derivative) {
  if (derivative.getForward()) TangentWriter(derivative).write(bodyOf(derivative));
}

}  // namespace nf::autodiff
