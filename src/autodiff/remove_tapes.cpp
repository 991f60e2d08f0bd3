#include "autodiff/remove_tapes.h"

#include "autodiff/passes.h"
#include "llvm/ADT/MapVector.h"
#include "support/per_axis.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// What the tape of a `while` starts with.
constexpr int64_t kFirstBytes = 512;

class Remover {
 public:
  /// It works on what is inside `outermost`, which is a derivative's block or a loop's body.
  Remover(Tape& tape, Block* outermost, Value capacity)
      : tape_(tape), outermost_(outermost), capacity_(capacity) {}

  TapeSize run() {
    for (;;) {
      const auto pushes = llvm::filter_to_vector(
          allIn<PushOp>(*outermost_->getParent()),
          [&](PushOp push) { return !isa<DerivativeOp>(push->getParentOp()); });
      if (pushes.empty()) break;
      for (const PushOp push : withoutRepeats(pushes)) remove(push);
    }
    tape_.forgetRecalled();
    size_.loop = outermost_->getParentOp();
    return size_;
  }

 private:
  static SmallVector<PushOp> withoutRepeats(SmallVector<PushOp> pushes) {
    llvm::MapVector<Value, PushOp> kept;
    for (PushOp push : pushes) {
      PushOp& first = kept.try_emplace(push.getValue(), push).first->second;
      if (first == push) continue;
      if (popOf(push)->isBeforeInBlock(popOf(first))) std::swap(first, push);
      popOf(push).replaceAllUsesWith(popOf(first).getResult());
      erasePair(push);
    }
    return llvm::to_vector(kept.values());
  }

  void remove(PushOp push) {
    const Value value = push.getValue();
    Value result;
    if (!isTensor(value) && !isLoop(push->getParentOp())) {
      result = passOut(push);
    } else if (isHandle(value)) {
      result = putInList(push);
    } else {
      result = putInTable(push);
    }
    popOf(push).replaceAllUsesWith(result);
    erasePair(push);
  }

  /// A new pair, which is popped at the start of its block's partner.
  Value saved(Value value) {
    Emitter out(&tape_.partnerOf(value.getParentBlock())->front());
    out.location = value.getLoc();
    return tape_.save(out, value);
  }

  Value passOut(PushOp push) {
    Operation* branch = push->getParentOp();
    for (Region& side : branch->getRegions()) {
      Block& block = side.front();
      const Value value = push.getValue();
      passOn(block, &block == push->getBlock() ? value
                                               : Emitter(&block.back()).undefined(value.getType()));
    }
    return saved(lengthen(branch)->getResults().back());
  }

  Value putInList(PushOp push) {
    size_.isRagged = true;
    Emitter out(push->getParentOp());
    const Value list = out.make<ListOp>(out.getType<BufferType>());
    const IntegerAttr channel = Tape::newChannel(push);
    out.setInsertionPoint(&push->getBlock()->back());
    out.make<PutOp>(list, counterOf(push->getBlock()), push.getValue(), channel);
    const PopOp pop = popOf(push);
    out.setInsertionPoint(pop);
    return out.make<ItemOp>(push.getValue().getType(), saved(list),
                            Tape::iterationIn(out, pop->getBlock()), channel);
  }

  /// The bodies of the loops that can each be an axis of a table, from the outermost.
  SmallVector<Block*> findAxes(Block* block, Values extents) {
    SmallVector<Block*> bodies;
    for (; !isa<DerivativeOp>(block->getParentOp()); block = block->getParentOp()->getBlock()) {
      Operation* loop = block->getParentOp();
      if (!isLoop(loop)) continue;
      llvm::SetVector<Operation*> moves;
      const auto isInvariant = [&](Value extent) { return canMoveBefore(extent, loop, &moves); };
      if (extents.size() == kMaxRank || !llvm::all_of(extents, isInvariant)) break;
      for (Operation* op : moves) op->moveBefore(loop);
      bodies.insert(bodies.begin(), block);
      if (block == outermost_ || isa<scf::WhileOp>(loop)) break;
      extents.push_back(countOf(loop));
    }
    return bodies;
  }

  /// An empty loop or slice may have a negative count, where nothing has checked it yet.
  static Value bytesFor(Emitter& out, ValueRange extents, Type element) {
    IndexAnalysis analysis;
    const Values counts = llvm::map_to_vector(extents, [&](Value extent) {
      return analysis.isNonNegative(analysis.polynomialOf(extent)) ? extent
                                                                   : out.atLeastZero(extent);
    });
    return denseLayout(out, counts, dtypeOf(element)).bytes;
  }

  /// Gives the table in the body, and after the loop.
  static std::pair<Value, Value> growTable(Block* body, Value rowBytes) {
    Operation* loop = body->getParentOp();
    Emitter out(loop);
    const Value first = out.allocate(out.index(kFirstBytes));
    const Value table = body->addArgument(first.getType(), loop->getLoc());
    out.setInsertionPointToStart(body);
    const Value size = out.sizeOf(table);
    const Value used = out.times(counterOf(body), rowBytes);
    const Value needed = out.plus(used, rowBytes);
    const Value current = out.branch(
        out.map(Elementwise::Less, {size, needed}),
        [&] {
          return Values{out.make<CopyOp>(table.getType(), table, used, out.plus(needed, used))};
        },
        [&] { return Values{table}; })[0];
    passOn(*body, current);
    return {current, lengthen(loop, first)->getResults().back()};
  }

  static Value entryOf(Emitter& out, Value table, Values counts, Values starts, ValueRange extents,
                       Type element) {
    SmallVector<int32_t> axes(starts.size(), -1);
    Values steps(starts.size(), out.index(0));
    llvm::append_range(axes, llvm::seq<int32_t>(0, static_cast<int32_t>(extents.size())));
    llvm::append_range(counts, extents);
    starts.resize(counts.size(), out.index(0));
    steps.resize(counts.size(), out.index(1));
    const Value all = out.denseView(table, counts, element);
    return counts.size() == extents.size() ? all
                                           : reindexed(out, all, extents, starts, steps, axes);
  }

  /// Without a loop whose iterations all give it the same extents, the table has one entry.
  Value putInTable(PushOp push) {
    Value value = push.getValue();
    Emitter out(push);
    const Values extents = isTensor(value) ? out.extentsOf(value) : Values();
    const Type element = typeOf(out.getContext(), dtypeOf(value.getType()));
    const SmallVector<Block*> bodies = findAxes(push->getBlock(), extents);

    Values counts;
    Values counters;
    for (Block* body : bodies) {
      counters.push_back(counterOf(body));
      counts.push_back(body == outermost_ && capacity_        ? capacity_
                       : isa<scf::ForOp>(body->getParentOp()) ? countOf(body->getParentOp())
                                                              : Value());
    }
    if (!bodies.empty()) out.setInsertionPoint(bodies.front()->getParentOp());
    Values row(ArrayRef<Value>(counts).drop_front(bodies.empty() ? 0 : 1));
    row.append(extents);
    const Value rowBytes = bytesFor(out, row, element);
    Value table;
    Value finished;
    if (bodies.empty()) {
      table = finished = out.allocate(rowBytes);
    } else if (counts.front()) {
      table = finished = out.allocate(out.times(out.atLeastZero(counts.front()), rowBytes));
    } else {
      std::tie(table, finished) = growTable(bodies.front(), rowBytes);
    }
    if (!bodies.empty() && bodies.front() == outermost_) size_.bytes.push_back(rowBytes);
    out.setInsertionPoint(isTensor(value) ? push : &push->getBlock()->back());
    explain(push.getLoc(),
            Twine(isTensor(value) ? "an array" : "a number") +
                " is saved for the gradient: " + describeBytes(bytesFor(out, extents, element)) +
                (isInLoop(push->getBlock(), push->getParentOfType<DerivativeOp>())
                     ? " in each iteration"
                     : ""));

    if (!counts.empty() && !counts.front())
      counts.front() = out.plus(counters.front(), out.index(1));
    const Value entry = entryOf(out, table, counts, counters, extents, element);
    out.write(out.cast(value, element), entry);
    if (isTensor(value) && !bodies.empty())
      push->getPrevNode()->setAttr(kColdAttribute, out.getUnitAttr());
    return takeFromTable(popOf(push), saved(finished), bodies, element);
  }

  Value takeFromTable(PopOp pop, Value table, ArrayRef<Block*> bodies, Type element) {
    Emitter out(pop);
    Values counts;
    Values counters;
    for (Block* body : bodies) {
      Block* reverse = tape_.partnerOf(body);
      counts.push_back(countOf(reverse->getParentOp()));
      counters.push_back(Tape::iterationIn(out, reverse));
    }
    const Value entry = entryOf(out, table, counts, counters, pop.getExtents(), element);
    return isTensor(pop) ? out.read(entry) : out.cast(out.get(entry), pop.getType());
  }

  Tape& tape_;
  Block* outermost_;
  Value capacity_;
  TapeSize size_{};
};

}  // namespace

TapeSize removeTapesIn(Tape& tape, Operation* loop, Value capacity) {
  return Remover(tape, &bodyOf(loop), capacity).run();
}

void removeTapes(DerivativeOp derivative) {
  Tape tape(derivative);
  Remover(tape, &bodyOf(derivative), nullptr).run();
}

}  // namespace nf::autodiff
