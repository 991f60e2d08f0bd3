#include "autodiff/passes.h"
#include "autodiff/remove_tapes.h"
#include "autodiff/replay.h"
#include "mlir/IR/IRMapping.h"
#include "runtime/schedule.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// A tape that is known to be smaller needs no schedule.
constexpr double kLeastBytes = 1 << 16;
/// Neither does one that is at most this many times the state, as that of a sweep is.
constexpr double kLeastGain = 8;
/// An inner loop must tape this much in each iteration to repay a schedule for each of its runs.
constexpr double kLeastInnerBytes = 4000;
constexpr size_t kAnswerWords = sizeof(Schedule::Answer) / sizeof(int64_t);

struct Answer {
  Value takesSnapshot;
  Value isTaped;
  Value first;
  Value length;
};

/// What the loops of one derivative have in common.
struct Context {
  DerivativeOp derivative;
  Tape tape;
  SmallVector<StringAttr> marks;
};

/// The buffers from outside that the loop may write to.
Values writtenBy(Memory& memory, Operation* loop) {
  return llvm::filter_to_vector(capturedBy(loop), [&](Value value) {
    return isBuffer(value) && !memory.writersIn(loop, value).empty();
  });
}

bool isWorthASchedule(DerivativeOp derivative, Operation* loop) {
  IndexAnalysis analysis;
  // An extent that changes from one iteration to the next is taken to be a typical one.
  const auto countIn = [&](Operation* op) {
    return isa<scf::IfOp>(op) ? Polynomial(1) : analysis.polynomialOf(countOf(op));
  };
  Polynomial each;
  for (PushOp push : allIn<PushOp>(loop->getRegion(0))) {
    Polynomial bytes = sizeof(double);
    const Value value = push.getValue();
    if (isBuffer(value)) bytes = Memory(derivative).sizeOf(analysis, value);
    for (const Polynomial& extent : isTensor(value) ? analysis.extentsOf(value) : Index())
      bytes = bytes * extent;
    for (Operation* op = push->getParentOp(); op != loop; op = op->getParentOp())
      bytes = bytes * countIn(op);
    each = each + bytes;
  }
  if (each == 0) return false;
  const Polynomial count = countIn(loop);
  const double total = analysis.typicalVolume({each, count});
  if ((each * count).asConstant() && total < kLeastBytes) return false;
  if (isInLoop(loop->getBlock(), derivative) && analysis.typicalVolume({each}) < kLeastInnerBytes)
    return false;

  Memory memory(derivative);
  Values buffers = writtenBy(memory, loop);
  llvm::append_range(buffers, llvm::make_filter_range(initialOf(loop), isBuffer));
  return llvm::none_of(buffers, [&](Value buffer) {
    const Polynomial size = memory.sizeOf(analysis, buffer);
    const bool growsWithCount = llvm::all_of(count.terms(), [&](const Polynomial::Term& term) {
      return llvm::all_of(term.atoms, [&](Atom atom) { return size.contains(atom); });
    });
    return growsWithCount && !count.asConstant() &&
           total <= kLeastGain * analysis.typicalVolume({size}) && memory.isReadIn(loop, buffer);
  });
}

void checkpointWithin(Context& context, Region& region, int64_t shares);

/// The loop becomes a sweep: a `while` over the steps that the schedule gives, each of which runs
/// some iterations with or without a tape. The reverse loop becomes a `while` over tapes, which has
/// a copy of the sweep for when a tape is missing.
class Checkpointer {
 public:
  Checkpointer(Context& context, Operation* loop, int64_t shares)
      : context_(context),
        tape_(context.tape),
        memory_(context.derivative),
        loop_(loop),
        back_(cast<scf::ForOp>(tape_.partnerOf(&bodyOf(loop))->getParentOp())),
        replay_(memory_, loop, newMark(context)),
        shares_(shares),
        out_(loop) {}

  void run() {
    findState();
    Operation* plain = out_.clone(*loop_);
    plain->walk([](PushOp push) { push.erase(); });
    checkpointWithin(context_, loop_->getRegion(0), 2 * shares_);
    out_.setInsertionPoint(loop_);
    schedule_ = out_.make<ListOp>(out_.getType<BufferType>());
    writeSweep(plain);
    writeReverse();
  }

 private:
  static StringAttr newMark(Context& context) {
    return context.marks.emplace_back(
        StringAttr::get(context.derivative.getContext(), "nf.once" + Twine(context.marks.size())));
  }

  void findState() {
    for (auto [i, argument] : llvm::enumerate(carriedBy(loop_))) {
      if (argument == counterOf(&bodyOf(loop_))) counter_ = i;
      if (replay_.needs(argument) && counter_ != i) carried_.push_back(i);
    }
    const Values written = writtenBy(memory_, loop_);
    // Whether two buffers are the same must come out as it did, so they are copied together.
    const SmallVector<SameOp> tests = allIn<SameOp>(loop_->getRegion(0));
    const auto isCompared = [&](Value buffer) {
      return isBuffer(buffer) && llvm::any_of(tests, [&](SameOp test) {
               return memory_.mayShare(test.getFirst(), buffer) ||
                      memory_.mayShare(test.getSecond(), buffer);
             });
    };
    for (const Value value : capturedBy(loop_)) {
      if (isa<StackType>(value.getType())) continue;
      if (!replay_.needs(value)) {
        unneeded_.push_back(value);
      } else if (llvm::is_contained(written, value) || isCompared(value)) {
        updated_.push_back(value);
      } else if (isBuffer(value) && replay_.isPossible()) {
        constants_.emplace_back(value, tape_.recallContents(memory_, value, loop_));
      }
    }
    Aliases aliases;
    const Values state = stateIn(carriedBy(loop_));
    for (auto [i, one] : llvm::enumerate(state)) {
      for (auto [j, other] : llvm::enumerate(state)) {
        if (isBuffer(one) && isBuffer(other) && aliases.mayAlias(one, other))
          aliases_.insert({i, j});
      }
    }
  }

  Values stateIn(ValueRange carried) const {
    Values state = llvm::map_to_vector(carried_, [&](size_t i) { return carried[i]; });
    state.append(updated_);
    return state;
  }

  /// The same, with copies in place of the buffers.
  Values copied(Values state) {
    const auto places = llvm::filter_to_vector(llvm::seq(state.size()),
                                               [&](size_t i) { return isBuffer(state[i]); });
    const Values buffers = llvm::map_to_vector(places, [&](size_t i) { return state[i]; });
    const Values sizes =
        llvm::map_to_vector(buffers, [&](Value buffer) -> Value { return out_.sizeOf(buffer); });
    const Values copies = out_.copyAll(buffers, sizes, [&](size_t i, size_t j) {
      return aliases_.contains({places[i], places[j]});
    });
    for (auto [i, copy] : llvm::zip(places, copies)) state[i] = copy;
    return state;
  }

  // A record is a list. It holds a scalar in a buffer of its own.

  void keep(Schedule::Slot slot, ValueRange values) {
    const Value record = out_.make<ListOp>(out_.getType<BufferType>());
    for (auto [i, value] : llvm::enumerate(values)) {
      const Value handle =
          isHandle(value) ? value
                          : bufferOf(out_.stored(out_.cast(value, elementFor(value.getType()))));
      channels_[slot].push_back(Tape::newChannel(context_.derivative));
      out_.make<PutOp>(record, out_.index(static_cast<int64_t>(i)), handle, channels_[slot].back());
    }
    out_.make<PutOp>(schedule_, out_.index(slot), record, nullptr);
  }

  Values fetch(Schedule::Slot slot, TypeRange types) {
    const Type buffer = out_.getType<BufferType>();
    const Value record =
        out_.make<ItemOp>(buffer, tape_.recall(schedule_), out_.index(Schedule::kFound), nullptr);
    Values values;
    for (auto [i, type] : llvm::enumerate(types)) {
      const bool isScalar = !isa<BufferType, ObjectType>(type);
      const Value item = out_.make<ItemOp>(isScalar ? buffer : type, record,
                                           out_.index(static_cast<int64_t>(i)), channels_[slot][i]);
      values.push_back(
          isScalar ? out_.cast(out_.get(out_.denseView(item, {}, elementFor(type))), type) : item);
    }
    return values;
  }

  Type elementFor(Type scalar) { return typeOf(out_.getContext(), dtypeOf(scalar)); }

  /// `request` has the words of a `Schedule::Request`, or only the first of them.
  Answer ask(Value schedule, Values request) {
    request.resize(sizeof(Schedule::Request) / sizeof(int64_t), out_.index(0));
    latestRequest_ = out_.make<ScheduleOp>(SmallVector<Type>(kAnswerWords, out_.getIndexType()),
                                           schedule, request, context_.derivative.getFailure());
    const ResultRange words = latestRequest_.getAnswer();
    const Type flag = out_.getI1Type();
    return {out_.cast(words[0], flag), out_.cast(words[1], flag), words[2], words[3]};
  }

  /// Moves a loop to where `out_` stands, and makes it run one step.
  Operation* confine(Operation* loop, const Answer& step, ValueRange carried) {
    Values initial(carried);
    if (counter_) initial[*counter_] = out_.index(0);
    const Value yes = out_.number(1, out_.getI1Type());
    loop->moveBefore(out_.getInsertionBlock(), out_.getInsertionPoint());
    loop->setOperands(loop->getNumOperands() - initial.size(), initial.size(), initial);
    Block& body = bodyOf(loop);
    Value counter = counterOf(&body);
    Emitter inside(&body.front());
    if (!counter_) {
      cast<scf::ForOp>(loop).setUpperBound(step.length);
      const Value iteration = inside.plus(step.first, counter);
      counter.replaceAllUsesExcept(iteration, iteration.getDefiningOp());
      return loop;
    }
    inside.setInsertionPoint(&body.back());
    const Value goesOn = body.back().getOperand(0);
    const Value hasRoom = inside.map(Elementwise::Less, {passedOnBy(body)[*counter_], step.length});
    body.back().setOperand(0, inside.map(Elementwise::LogicalAnd, {goesOn, hasRoom}));
    body.addArgument(yes.getType(), loop->getLoc());
    passOn(body, goesOn);
    return lengthen(loop, yes);
  }

  /// Whether the loop would go on, how many iterations it ran, and what it carries.
  Values outcomeOf(Operation* loop, size_t carried) {
    Values outcome = {counter_ ? loop->getResult(carried) : out_.number(1, out_.getI1Type()),
                      countOf(loop)};
    llvm::append_range(outcome, loop->getResults().take_front(carried));
    return outcome;
  }

  void writeSweep(Operation* plain) {
    const size_t count = loop_->getNumResults();
    end_ = counter_ ? out_.index(-1) : out_.atLeastZero(countOf(loop_));
    Values initial = {out_.index(0)};
    llvm::append_range(initial, initialOf(loop_));
    SmallVector<std::pair<OpOperand*, unsigned>> uses;
    for (OpOperand& use : loop_->getUses())
      uses.emplace_back(&use, cast<OpResult>(use.get()).getResultNumber());

    TapeSize size;
    sweep_ = out_.whileLoop(initial, [&](ValueRange state) {
      const Value position = state.front();
      const ValueRange carried = state.drop_front();
      const Answer step =
          ask(schedule_, {out_.index(0), position, end_, context_.derivative.getBudget(),
                          out_.index(shares_), bytesOfState(carried)});
      const auto snapshot = [&] {
        return keep(Schedule::kSnapshot, copied(stateIn(carried))), Values();
      };
      const auto taped = [&] {
        tape_.pair(out_.getInsertionBlock(), beginReverse());
        size = removeTapesIn(tape_, confine(loop_, step, carried), step.length);
        tapes_ = llvm::to_vector(out_.getInsertionBlock()->getOps<PushOp>());
        keep(Schedule::kTape,
             llvm::map_to_vector(tapes_, [](PushOp push) { return push.getValue(); }));
        return outcomeOf(size.loop, count);
      };
      const auto untaped = [&] { return outcomeOf(confine(plain, step, carried), count); };
      Values next;
      if (replay_.isPossible()) {
        out_.branch(step.takesSnapshot, snapshot, [] { return Values(); });
        next = out_.branch(step.isTaped, taped, untaped);
      } else {
        plain->erase();
        next = taped();
      }
      next[1] = out_.plus(position, next[1]);
      next[0] = out_.map(Elementwise::LogicalAnd,
                         {next[0], out_.map(Elementwise::NotEqual, {next[1], end_})});
      return next;
    });
    for (auto [use, i] : uses) use->set(sweep_.getResult(counter_ == i ? 0 : i + 1));
    describeTape(size);
  }

  Value bytesOfState(ValueRange carried) {
    if (!replay_.isPossible()) return out_.index(-1);
    Value bytes = out_.index(0);
    for (const Value value : stateIn(carried)) {
      bytes =
          out_.plus(bytes, isBuffer(value) ? out_.sizeOf(value) : out_.index(sizeof(abi::Word)));
    }
    return bytes;
  }

  /// Completes the sweep's request.
  void describeTape(const TapeSize& size) {
    out_.setInsertionPoint(sweep_);
    Value total = out_.index(0);
    for (const Value bytes : size.bytes) {
      llvm::SetVector<Operation*> moves;
      canMoveBefore(bytes, sweep_, &moves);
      for (Operation* op : moves) op->moveBefore(sweep_);
      total = out_.plus(total, bytes);
    }
    latestRequest_.getRequestMutable()
        .slice(offsetof(Schedule::Request, tapeBytes) / sizeof(int64_t), 2)
        .assign({total, out_.index(size.isRagged ? 1 : 0)});
    const std::string whole =
        counter_ || size.isRagged ? "" : ", " + describeBytes(out_.times(total, end_)) + " in all";
    explain(sweep_.getLoc(),
            "the tape has " + describeBytes(total) + (size.isRagged ? " or more" : "") +
                " for each iteration" + whole + ". If that outgrows the budget, " +
                (replay_.isPossible()
                     ? "parts of the loop run again from snapshots"
                     : "it is an error: the loop needs what Python gave, and cannot run again"));
  }

  /// Puts the reverse loop into a `while` over tapes, whose body this gives.
  Block* beginReverse() {
    const OpBuilder::InsertionGuard guard(out_);
    out_.setInsertionPoint(back_);
    const Value count = back_.getUpperBound();
    Values initial = {out_.atLeastZero(count)};
    llvm::append_range(initial, back_.getInitArgs());
    SmallVector<OpOperand*> uses = llvm::to_vector(llvm::make_pointer_range(back_->getUses()));
    const ScheduleOp ofSweep = latestRequest_;
    scf::WhileOp tapes = out_.whileLoop(initial, [&](ValueRange state) {
      const Value end = state.front();
      found_ = ask(tape_.recall(schedule_), {out_.index(1), end});
      const Answer tape = ask(tape_.recall(schedule_), {out_.index(1), end});
      secondRequest_ = latestRequest_;
      const Value skipped = out_.minus(count, end);
      back_->moveBefore(out_.getInsertionBlock(), out_.getInsertionPoint());
      back_.setUpperBound(tape.length);
      back_.getInitArgsMutable().assign(state.drop_front());
      Value counter = back_.getInductionVar();
      const Value shifted = Emitter(&back_.getBody()->front()).plus(skipped, counter);
      counter.replaceAllUsesExcept(shifted, shifted.getDefiningOp());
      Values next = {out_.map(Elementwise::Less, {out_.index(0), tape.first}), tape.first};
      llvm::append_range(next, back_.getResults());
      return next;
    });
    latestRequest_ = ofSweep;
    for (OpOperand* use : uses)
      use->set(tapes.getResult(cast<OpResult>(use->get()).getResultNumber() + 1));
    return tapes.getBeforeBody();
  }

  void writeReverse() {
    out_.setInsertionPoint(back_);
    const auto types =
        llvm::map_to_vector(tapes_, [](PushOp push) { return push.getValue().getType(); });
    for (auto [push, handle] : llvm::zip(tapes_, fetch(Schedule::kTape, types))) {
      popOf(push).replaceAllUsesWith(handle);
      erasePair(push);
    }
    if (!replay_.isPossible()) return;
    out_.setInsertionPoint(secondRequest_);
    out_.branch(found_.isTaped, [] { return Values(); }, [&] { return writeReplay(), Values(); });
  }

  void writeReplay() {
    const Values model = stateIn(ValueRange(sweep_.getInits()).drop_front());
    const Values state = copied(fetch(Schedule::kSnapshot, ValueRange(model).getTypes()));
    IRMapping mapping;
    mapping.map(end_, secondRequest_.getRequest()[1]);
    mapping.map(updated_, ArrayRef(state).drop_front(carried_.size()));
    for (const auto& [buffer, contents] : constants_) mapping.map(buffer, contents);
    for (const Value value : unneeded_) {
      if (isHandle(value)) mapping.map(value, out_.undefined(value.getType()));
    }
    Values initial = {found_.first};
    for (const Value value : sweep_.getInits().drop_front())
      initial.push_back(out_.undefined(value.getType()));
    for (auto [i, value] : llvm::zip(carried_, state)) initial[i + 1] = value;

    Operation* copy = out_.clone(*sweep_, mapping);
    copy->setOperands(initial);
    replay_.strip(copy);
    copy->walk([&](Operation* op) {
      for (OpOperand& use : op->getOpOperands()) {
        if (context_.derivative.getPrimal().isAncestor(use.get().getParentRegion()))
          use.set(tape_.recall(use.get()));
      }
    });
  }

  Context& context_;
  Tape& tape_;
  Memory memory_;
  Operation* loop_;
  scf::ForOp back_;
  Replay replay_;
  int64_t shares_;
  Emitter out_;

  /// Among what the loop carries: the counter of a `while`, and what a snapshot needs.
  std::optional<size_t> counter_;
  SmallVector<size_t> carried_;
  /// From outside: buffers that a snapshot needs, those that stay as they are with what stands for
  /// them in the reverse pass, and values that only the first run needs.
  Values updated_;
  SmallVector<std::pair<Value, Value>> constants_;
  Values unneeded_;
  /// By their positions in the state.
  llvm::DenseSet<std::pair<size_t, size_t>> aliases_;

  Value schedule_;
  Value end_;
  scf::WhileOp sweep_;
  SmallVector<PushOp> tapes_;
  std::array<SmallVector<IntegerAttr>, 2> channels_;
  ScheduleOp latestRequest_;
  ScheduleOp secondRequest_;
  Answer found_;
};

void findLoops(Context& context, Region& region, SmallVector<Operation*>& loops) {
  for (Operation& op : region.getOps()) {
    if (isLoop(&op) && isWorthASchedule(context.derivative, &op)) {
      loops.push_back(&op);
    } else if (isa<scf::IfOp>(op)) {
      for (Region& side : op.getRegions()) findLoops(context, side, loops);
    }
  }
}

void checkpointWithin(Context& context, Region& region, int64_t shares) {
  SmallVector<Operation*> loops;
  findLoops(context, region, loops);
  for (Operation* loop : loops) Checkpointer(context, loop, shares * std::ssize(loops)).run();
}

}  // namespace

void checkpointLoops(DerivativeOp derivative) {
  for (auto outer = derivative; (outer = outer->getParentOfType<DerivativeOp>());) {
    if (!outer.getForward()) return;  // It could not reverse the lists.
  }
  Context context{derivative, Tape(derivative), {}};
  checkpointWithin(context, derivative.getPrimal(), 1);
  derivative.walk([&](Operation* op) {
    for (const StringAttr mark : context.marks) op->removeAttr(mark);
  });
  pruneTape(derivative);
}

}  // namespace nf::autodiff
