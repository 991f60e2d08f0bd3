#include "autodiff/activity.h"
#include "autodiff/extremes.h"
#include "autodiff/formula.h"
#include "autodiff/passes.h"
#include "autodiff/reverse_launch.h"
#include "autodiff/routine_rules.h"
#include "autodiff/shadows.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/IRMapping.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// What the reversers of all blocks have in common.
struct Context {
  explicit Context(DerivativeOp derivative)
      : derivative(derivative),
        isActive(derivative),
        memory(derivative),
        tape(derivative),
        out(derivative) {}

  DerivativeOp derivative;
  Activity isActive;
  Memory memory;
  Tape tape;
  Emitter out;
  IndexAnalysis analysis;
  llvm::DenseMap<Value, Value> cells;
};

/// Writes the adjoint of one block, at the end of the block where the emitter stands.
class Reverser {
 public:
  Reverser(Context& context, Block& block, const Reverser* outer)
      : context_(context),
        isActive_(context.isActive),
        analysis_(context.analysis),
        tape_(context.tape),
        out_(context.out),
        block_(block),
        windows_(out_, analysis_, [this](Value atom) { return tape_.recall(atom); }),
        shadows_(windows_, analysis_, context.memory, tape_,
                 outer != nullptr ? &outer->shadows_ : nullptr) {
    tape_.pair(&block, out_.getInsertionBlock());
  }

  /// `seeds` has a cotangent or a shadow for some of the values that the block passes on, and the
  /// results are those of `wanted` at its start.
  Values run(ArrayRef<std::pair<unsigned, Value>> seeds, ValueRange wanted) {
    for (const auto& [position, seed] : seeds) give(passedOnBy(block_)[position], seed);
    Operation* next = &block_.back();
    const SmallVector<Operation*> ops = operationsOf(block_);
    for (Operation* op : llvm::reverse(ops)) {
      out_.location = op->getLoc();
      shadows_.moveBefore(next);
      next = op;
      reverse(op);
      for (const Value buffer : llvm::make_filter_range(op->getResults(), isBuffer))
        shadows_.forget(buffer);
    }
    shadows_.moveBefore(next);
    shadows_.flush();
    const Values results = llvm::map_to_vector(wanted, [&](Value value) { return obtain(value); });
    while (!sums_.empty()) settle(sums_.front().first);
    return results;
  }

 private:
  // The forward pass's values

  Value recall(Value value) {
    if (!isTensor(value)) return tape_.recall(value);
    if (const Value known = recalled_.lookup(value)) return known;
    const Values extents = windows_.write(analysis_.extentsOf(value));
    auto splat = value.getDefiningOp<SplatOp>();
    return recalled_[value] =
               splat ? out_.make<SplatOp>(value.getType(), recall(splat.getScalar()), extents)
                     : tape_.save(out_, value, extents);
  }
  Values recallAll(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return recall(value); });
  }

  // Cotangents

  struct Cotangent {
    Value whole;
    Changes changes;
  };

  void credit(Value value, Value amount) {
    if (!amount || !isActive_(value)) return;
    if (isTensor(value)) {
      return cotangents_[value].changes.add(out_, Window::all(analysis_.extentsOf(value)), amount);
    }
    Value& cell = context_.cells[value];
    if (!cell) {
      OpBuilder start = OpBuilder::atBlockBegin(tape_.partnerOf(value.getParentBlock()));
      cell = CellOp::create(start, out_.location, start.getType<CellType>(), value.getType());
    }
    out_.make<CreditOp>(cell, amount);
  }

  /// Reading a sum ends a group of statements, so that waits until it is needed.
  void settle(Value scalar) {
    for (const Value view : sums_.lookup(scalar)) credit(scalar, out_.get(view));
    sums_.erase(scalar);
  }

  /// Null for zero.
  Value cotangentOf(Value value) {
    if (isTensor(value)) {
      Cotangent own = cotangents_.lookup(value);
      return own.changes.applyTo(windows_, own.whole, analysis_.extentsOf(value));
    }
    settle(value);
    const Value cell = context_.cells.lookup(value);
    return cell ? out_.make<BalanceOp>(value.getType(), cell) : Value();
  }

  /// These two are for what loops and branches pass on.
  void give(Value value, Value adjoint) {
    if (!isBuffer(value)) return credit(value, adjoint);
    if (isActive_(value)) shadows_.adopt(value, adjoint);
  }
  Value obtain(Value value) {
    if (isBuffer(value)) return shadows_.of(value);
    const Value known = cotangentOf(value);
    return known ? known : out_.number(0, value.getType());
  }

  // One rule for each operation

  void reverse(Operation* op) {
    llvm::TypeSwitch<Operation*>(op)
        .Case<scf::ForOp, scf::WhileOp>([&](Operation*) { undoLoop(op); })
        .Case<scf::IfOp, RuleOp, WriteOp, SetOp, ScatterOp, RoutineOp, LaunchOp, CopyOp, ItemOp>(
            [&](auto known) { undo(known); })
        .Default([&](Operation*) {
          if (op->getNumResults() != 1 || !isActive_(op->getResult(0)) ||
              isBuffer(op->getResult(0)))
            return;
          const Value g = cotangentOf(op->getResult(0));
          if (!g) return;
          llvm::TypeSwitch<Operation*>(op)
              .Case<MapOp, ComplexOp, PartOp>([&](Operation*) { undoArithmetic(op, g); })
              .Case<SplatOp, ReindexOp, RollOp, InsertOp, ReduceOp, ReadOp, GetOp, GatherOp,
                    DetachOp>([&](auto known) { undo(known, g); })
              .Default([&](Operation*) { throw Refusal{op->getLoc(), "this has no derivative"}; });
        });
  }

  void undoArithmetic(Operation* op, Value g) {
    const auto isWanted = llvm::map_to_vector(op->getOperands(), std::cref(isActive_));
    const Values amounts =
        cotangentsOfOperands(out_, op, g, isWanted, [&](Value value) { return recall(value); });
    for (auto [operand, amount] : llvm::zip(op->getOperands(), amounts)) credit(operand, amount);
  }

  void undo(DetachOp detach, Value g) { credit(detach.getSource(), g); }

  void undo(SplatOp splat, Value g) {
    const Value sum = out_.sumOver(g, SmallVector<bool>(splat.getExtents().size(), true));
    sums_[splat.getScalar()].push_back(out_.stored(sum));
  }

  void undo(ReindexOp reindex, Value g) {
    const Value source = reindex.getSource();
    const std::optional<Placement> placement = Placement::of(analysis_, reindex);
    if (placement &&
        llvm::all_of(placement->window.axes, [](auto& axis) { return axis.step <= 1; })) {
      return cotangents_[source].changes.add(out_, placement->window,
                                             windows_.collect(g, *placement));
    }
    const Index extents = analysis_.extentsOf(source);
    const Value all =
        out_.stored(out_.filled(0, elementTypeOf(g.getType()), windows_.write(extents)));
    if (placement) {
      out_.write(windows_.collect(g, *placement), windows_.select(all, extents, placement->window));
    } else {
      const auto indexes = [&](ValueRange own) {
        return windows_.write(analysis_.polynomialsOf(own));
      };
      addOneByOne(out_, g,
                  reindexed(out_, all, out_.extentsOf(g), indexes(reindex.getStarts()),
                            indexes(reindex.getSteps()), reindex.getAxes()));
    }
    credit(source, out_.read(all));
  }

  /// With a `first` of 0 this starts at the extent, which wraps round just as well.
  void undo(RollOp roll, Value g) {
    const Polynomial first =
        analysis_.extentsOf(roll)[roll.getAxis()] - analysis_.polynomialOf(roll.getFirst());
    credit(roll.getSource(),
           out_.make<RollOp>(g.getType(), g, windows_.write(first), roll.getAxis()));
  }

  void undo(InsertOp insert, Value g) {
    Window window = Window::all(analysis_.extentsOf(insert.getPiece()));
    for (auto [axis, start] : llvm::zip(window.axes, insert.getStarts()))
      axis.start = analysis_.polynomialOf(start);
    const Value inside = windows_.select(g, analysis_.extentsOf(insert), window);
    credit(insert.getPiece(), inside);
    if (!isActive_(insert.getBase())) return;
    Cotangent& base = cotangents_[insert.getBase()];
    if (base.whole || !base.changes.isEmpty()) {
      return credit(insert.getBase(), windows_.insert(out_.like(inside, 0), g, window));
    }
    base.whole = g;
    base.changes.clear(window, inside);
  }

  void undo(ReduceOp reduce, Value g) {
    const Value source = reduce.getSource();
    if (reduce.getKind() == Reduction::Scan) {
      const int axis = reduce.getLeading() ? 0 : static_cast<int>(rankOf(g.getType())) - 1;
      const Value sums =
          out_.reduce(Reduction::Scan, out_.flipped(g, axis), 1, reduce.getLeading());
      return credit(source, out_.flipped(sums, axis));
    }
    const Values extents = windows_.write(analysis_.extentsOf(source));
    if (reduce.getKind() == Reduction::Sum)
      return credit(source, spreadOver(out_, reduce, g, extents));
    const Value terms = recall(source);
    const auto [ones, count] = findExtremes(out_, reduce, terms, recall(reduce));
    const Value each = spreadOver(out_, reduce, out_.map(Elementwise::Divide, {g, count}), extents);
    credit(source, out_.map(Elementwise::Scale, {ones, each}));
  }

  void undo(ReadOp read, Value g) { shadows_.add(read.getView(), g); }

  void undo(WriteOp write) {
    if (isActive_.ofView(write.getView())) credit(write.getValue(), take(write, write.getView()));
  }
  /// What a shadow holds before the first write to its buffer does not matter.
  Value take(Operation* write, Value view) {
    return shadows_.take(view, !isFirstUse(write, bufferOf(view)));
  }

  void undo(GetOp get, Value g) {
    const Value shadow = shadows_.viewOf(get.getView());
    out_.write(out_.add(out_.get(shadow), g), shadow);
  }

  void undo(SetOp set) {
    if (!isActive_.ofView(set.getView())) return;
    const Value shadow = shadows_.viewOf(set.getView());
    const Value g = out_.get(shadow);
    out_.write(out_.like(g, 0), shadow);
    credit(set.getValue(), g);
  }

  void undo(GatherOp gather, Value g) {
    const Value offsets = recall(gather.getOffsets());
    out_.make<ScatterOp>("add", g, offsets, shadows_.viewOf(gather.getView()));
  }

  /// It adds, or assigns to distinct elements.
  void undo(ScatterOp scatter) {
    if (!isActive_.ofView(scatter.getView())) return;
    const Value offsets = recall(scatter.getOffsets());
    const Value shadow = shadows_.viewOf(scatter.getView());
    const Value g = out_.make<GatherOp>(valueTypeOf(shadow.getType()), shadow, offsets);
    credit(scatter.getValue(), out_.cast(g, elementTypeOf(scatter.getValue().getType())));
    if (scatter.getFunction() != "add")
      out_.make<ScatterOp>("astype", out_.like(g, 0), offsets, shadow, true);
  }

  void undo(RoutineOp routine) {
    const ValueRange inputs = routine.getViews().drop_back();
    if (!isActive_.ofView(routine.getViews().back())) return;
    const Value g = take(routine, routine.getViews().back());
    const auto isWanted =
        llvm::map_to_vector(inputs, [&](Value view) { return isActive_.ofView(view); });
    if (!g || !llvm::is_contained(isWanted, true)) return;
    const RoutineValues forward = valuesOf(routine);
    const RoutineValues call{forward.name, recallAll(forward.inputs), recall(forward.result)};
    for (auto [view, wanted, amount] :
         llvm::zip(inputs, isWanted, cotangentsOf(out_, call, g, isWanted))) {
      if (wanted && amount) shadows_.add(view, amount);
    }
  }

  void undo(LaunchOp launch) {
    if (llvm::none_of(buffersWrittenBy(launch), std::cref(isActive_))) return;
    const auto adjointOf = [&](Value input) -> Value {
      if (!isActive_(input) || isBuffer(input))
        return isActive_(input) ? shadows_.of(input) : nullptr;
      return rootOf(sums_[input].emplace_back(out_.stored(out_.number(0, input.getType()))))
          .getBuffer();
    };
    reverseLaunch(out_, tape_, context_.memory, launch,
                  llvm::map_to_vector(launch.getInputs(), adjointOf));
  }

  /// Only the copies that an inner derivative has made can have an active source.
  void undo(CopyOp copy) {
    if (!isActive_(copy.getBuffer()) || !shadows_.has(copy)) return;
    const Type element = context_.isActive.elementOf(copy.getBuffer());
    const Value bytes = windows_.write(analysis_.polynomialOf(copy.getKept()));
    const Value count =
        out_.map(Elementwise::FloorDivide, {bytes, out_.index(bytesOf(dtypeOf(element)))});
    const Value own = out_.read(out_.denseView(shadows_.of(copy), count, element));
    const Value source = out_.denseView(shadows_.of(copy.getBuffer()), count, element);
    out_.write(out_.add(out_.read(source), own), source);
  }

  void undo(ItemOp item) {
    if (!isActive_(item)) return;
    throw Refusal{item.getLoc(),
                  "the gradient of this loop cannot be reversed in its turn. Take the outer "
                  "derivative with jvp"};
  }

  void undo(RuleOp rule) {
    if (rule.getNumber() != context_.derivative.getNumber()) return;
    const auto isMet = [&](ValueRange buffers) {
      return llvm::any_of(buffers, std::cref(isActive_));
    };
    if (!rule.getInputs().empty() &&
        !(isMet(rule.getInputs()) && (rule.isAtAnEnd() || isMet(rule.getOutputs())))) {
      return;
    }
    IRMapping mapping;
    for (ShadowOp shadow : allIn<ShadowOp>(rule.getBodyRegion())) {
      mapping.map(shadow.getResult(), shadows_.of(shadow.getBuffer()));
      shadow->moveBefore(rule);
    }
    for (const Value value : capturedBy(rule)) {
      if (mapping.contains(value)) continue;
      const bool isContents = isBuffer(value) && !rule.isAtAnEnd();
      mapping.map(value,
                  isContents ? tape_.recallContents(context_.memory, value, rule) : recall(value));
    }
    for (Operation* op : operationsOf(bodyOf(rule))) out_.clone(*op, mapping);
  }

  /// The active buffers from outside that `op` uses.
  Values activeBuffersIn(Operation* op) {
    return llvm::filter_to_vector(capturedBy(op),
                                  [&](Value value) { return isBuffer(value) && isActive_(value); });
  }

  bool hasActivity(Operation* op) {
    return anyWithin(op, [&](Operation* inner) {
      return isa<RuleOp>(inner) || llvm::any_of(inner->getOperands(), std::cref(isActive_));
    });
  }

  void undo(scf::IfOp branch) {
    if (!hasActivity(branch)) return;
    SmallVector<std::pair<unsigned, Value>> seeds;
    for (const OpResult result : branch.getResults()) {
      if (!isActive_(result) || (isBuffer(result) && !shadows_.has(result))) continue;
      seeds.emplace_back(result.getResultNumber(), obtain(result));
    }
    for (const Value result : llvm::make_filter_range(branch.getResults(), isBuffer))
      shadows_.forget(result);
    shadows_.flush();
    const Values fresh = llvm::filter_to_vector(
        activeBuffersIn(branch), [&](Value buffer) { return !shadows_.has(buffer); });
    const auto side = [&](Block* block) {
      return Reverser(context_, *block, this).run(seeds, fresh);
    };
    const Values made = out_.branch(
        recall(branch.getCondition()), [&] { return side(branch.thenBlock()); },
        [&] { return side(branch.elseBlock()); });
    for (auto [buffer, shadow] : llvm::zip(fresh, made)) shadows_.adopt(buffer, shadow);
  }

  void undoLoop(Operation* loop) {
    if (!hasActivity(loop)) return;
    SmallVector<unsigned> positions;
    Values arguments;
    Values last;
    for (auto [i, argument] : llvm::enumerate(carriedBy(loop))) {
      if (!isActive_(argument) && !isActive_(loop->getResult(i))) continue;
      positions.push_back(i);
      arguments.push_back(argument);
      last.push_back(obtain(loop->getResult(i)));
    }
    for (const Value buffer : activeBuffersIn(loop)) shadows_.of(buffer);
    for (const Value result : llvm::make_filter_range(loop->getResults(), isBuffer))
      shadows_.forget(result);
    shadows_.flush();
    const Value count = windows_.write(analysis_.polynomialOf(countOf(loop)));
    const scf::ForOp back = out_.forLoop(count, last, [&](Value, ValueRange carried) {
      const auto seeds = llvm::map_to_vector(llvm::zip(positions, carried), [](auto pair) {
        return std::pair<unsigned, Value>(std::get<0>(pair), std::get<1>(pair));
      });
      return Reverser(context_, bodyOf(loop), this).run(seeds, arguments);
    });
    for (auto [i, first] : llvm::zip(positions, back->getResults()))
      give(initialOf(loop)[i], first);
  }

  Context& context_;
  const Activity& isActive_;
  IndexAnalysis& analysis_;
  Tape& tape_;
  Emitter& out_;
  Block& block_;
  WindowWriter windows_;
  Shadows shadows_;
  llvm::DenseMap<Value, Value> recalled_;
  llvm::DenseMap<Value, Cotangent> cotangents_;
  /// For a scalar, the views of sums that it has yet to be credited with.
  llvm::MapVector<Value, Values> sums_;
};

}  // namespace

void addReversePass(DerivativeOp derivative) {
  if (derivative.getForward()) return;
  if (!pullsOf(derivative).empty()) {
    for (const scf::WhileOp loop : allIn<scf::WhileOp>(derivative.getPrimal())) addCounter(loop);
    Context context(derivative);
    context.out.createBlock(&derivative.getReverse());
    Reverser(context, bodyOf(derivative), nullptr).run({}, {});
    context.out.make<EndOp>();
  }
  for (RuleOp rule : allIn<RuleOp>(derivative.getPrimal())) {
    if (rule.getNumber() == derivative.getNumber()) rule.erase();
  }
  pruneTape(derivative);
}

}  // namespace nf::autodiff
