#include "autodiff/minimum_cut.h"
#include "autodiff/passes.h"
#include "autodiff/tape.h"
#include "autodiff/windows.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// Makes the reads of nearly the same elements, between which nothing writes, parts of one read
/// without repetitions. That one is then all that needs saving.
class ReadMerger {
 public:
  ReadMerger(Memory& memory, const llvm::DenseSet<Value>& needed)
      : memory_(memory), needed_(needed) {}

  void run(Block& block) {
    for (Operation* op : operationsOf(block)) {
      if (auto read = dyn_cast<ReadOp>(op)) {
        if (!read->hasAttr(kLastingAttribute)) add(read);
      } else if (!isMemoryEffectFree(op) && !isa<PushOp>(op)) {
        for (Group& group : groups_) {
          group.isOpen = group.isOpen && memory_.writersIn(op, group.root.getBuffer()).empty();
        }
      }
    }
    for (const Group& group : groups_) merge(group);
  }

 private:
  struct Group {
    ViewOp root;
    Window hull;
    std::vector<std::pair<ReadOp, Placement>> reads;
    bool isOpen = true;
  };

  void add(ReadOp read) {
    const std::optional<Placement> placement = Placement::of(analysis_, read.getView());
    if (!placement) return;
    for (Group& group : groups_) {
      if (!group.isOpen || group.root != rootOf(read.getView())) continue;
      if (const std::optional<Window> hull = hullOf(analysis_, group.hull, placement->window)) {
        group.hull = *hull;
        group.reads.emplace_back(read, *placement);
        return;
      }
    }
    groups_.push_back({rootOf(read.getView()), placement->window, {{read, *placement}}});
  }

  void merge(const Group& group) {
    const auto isNeeded = [&](const auto& entry) {
      return needed_.contains(entry.first->getResult(0));
    };
    const auto& [first, placement] = group.reads.front();
    if (llvm::none_of(group.reads, isNeeded) || (group.reads.size() == 1 && placement.isPlain()))
      return;
    Emitter out(first);
    WindowWriter windows(out, analysis_);
    const Value root = group.root->getResult(0);
    const Value all = out.read(windows.select(root, analysis_.extentsOf(root), group.hull));
    // If only one part is needed, the statement that computes with it can also save it.
    std::vector<std::pair<Window, Value>> parts;
    for (const auto& [read, own] : group.reads) {
      out.setInsertionPoint(read);
      auto part = std::ranges::find(parts, own.window, &std::pair<Window, Value>::first);
      if (part == parts.end()) {
        part =
            parts.emplace(part, own.window,
                          windows.select(all, group.hull.extents(), own.window.within(group.hull)));
      }
      read->getResult(0).replaceAllUsesWith(windows.arrange(part->second, own));
    }
  }

  Memory& memory_;
  const llvm::DenseSet<Value>& needed_;
  IndexAnalysis analysis_;
  std::vector<Group> groups_;
};

class Cutter {
 public:
  Cutter(Tape& tape, Block& block)
      : tape_(tape),
        block_(block),
        reverse_(*tape.partnerOf(&block)),
        scalars_(&reverse_.front()),
        tensors_(&reverse_.front()) {}

  void run() {
    SmallVector<PushOp> pushes(block_.getOps<PushOp>());
    for (PushOp push : pushes) network_.addEdge(nodeOf(push.getValue()) + 1, MinimumCut::kSink);
    while (!pending_.empty()) connect(pending_.pop_back_val());
    isBeyondCut_ = network_.solve();
    llvm::sort(pushes, [](PushOp a, PushOp b) { return popOf(a)->isBeforeInBlock(popOf(b)); });
    for (PushOp push : pushes) {
      tensors_.setInsertionPoint(popOf(push));
      popOf(push).replaceAllUsesWith(obtain(push.getValue()));
    }
    for (const PushOp push : pushes) erasePair(push);
  }

 private:
  bool isFree(Value value) const {
    return value.getParentBlock() != &block_ || value == counterOf(&block_);
  }

  /// A reduction leaves little to save and much to do again. A question about a buffer would keep
  /// it.
  bool canBeRepeated(Value value) {
    Operation* op = value.getDefiningOp();
    if (op == nullptr || op->getNumRegions() > 0 || isa<SizeOp, SameOp>(op)) return false;
    if (isa<ReduceOp>(op)) return isFromOutside(op->getOperand(0));
    return isPure(op) || isa<CheckIndexOp>(op) || op->hasAttr(kLastingAttribute);
  }

  bool isFromOutside(Value value) {
    if (value.getParentBlock() != &block_) return true;
    if (const auto known = isFromOutside_.find(value); known != isFromOutside_.end())
      return known->second;
    const bool is =
        canBeRepeated(value) && llvm::all_of(value.getDefiningOp()->getOperands(),
                                             [&](Value operand) { return isFromOutside(operand); });
    return isFromOutside_[value] = is;
  }

  double bytesIn(Value value) {
    if (isView(value)) return MinimumCut::kUncuttable;
    if (isHandle(value)) return sizeof(void*);
    const double count = isTensor(value) ? analysis_.typicalVolume(analysis_.extentsOf(value)) : 1;
    return count * bytesOf(dtypeOf(value.getType()));
  }

  /// A value is two nodes, and the edge between them is cut to save it.
  size_t nodeOf(Value value) {
    const auto [known, isNew] = nodes_.try_emplace(value);
    if (isNew) {
      known->second = network_.addNode();
      network_.addEdge(known->second, network_.addNode(), bytesIn(value));
      if (!isFree(value)) pending_.push_back(value);
    }
    return known->second;
  }

  void connect(Value value) {
    if (!canBeRepeated(value)) return network_.addEdge(MinimumCut::kSource, nodeOf(value));
    for (const Value operand : value.getDefiningOp()->getOperands()) {
      const size_t from = nodeOf(operand) + 1;
      network_.addEdge(from, nodeOf(value));
    }
  }

  bool isSaved(Value value) {
    const auto node = nodes_.find(value);
    const bool isCut =
        node != nodes_.end() && !isBeyondCut_[node->second] && isBeyondCut_[node->second + 1];
    // The passes must see how an index is made, and a constant costs nothing.
    return !canBeRepeated(value) ||
           (isCut && !isa<arith::ArithDialect>(value.getDefiningOp()->getDialect()));
  }

  /// Scalars come at the start of the block, where reading them parts no statements.
  Value obtain(Value value) {
    if (value.getParentBlock() != &block_) return tape_.recall(value);
    if (const Value known = obtained_.lookup(value)) return known;
    Emitter& out = isTensor(value) ? tensors_ : scalars_;
    const auto obtainAll = [&](ValueRange values) {
      return llvm::map_to_vector(values, [&](Value one) { return obtain(one); });
    };
    Value result;
    if (value == counterOf(&block_)) {
      result = Tape::iterationIn(out, &reverse_);
    } else if (isSaved(value)) {
      const Values extents =
          isTensor(value) ? obtainAll(analysis_.extentValuesOf(value)) : Values();
      out.location = value.getLoc();
      result = tape_.save(out, value, extents);
    } else {
      const Values operands = obtainAll(value.getDefiningOp()->getOperands());
      Operation* copy = out.clone(*value.getDefiningOp());
      copy->setOperands(operands);
      result = copy->getResult(0);
    }
    return obtained_[value] = result;
  }

  Tape& tape_;
  Block& block_;
  Block& reverse_;
  Emitter scalars_;
  Emitter tensors_;
  IndexAnalysis analysis_;
  MinimumCut network_;
  llvm::DenseMap<Value, size_t> nodes_;
  Values pending_;
  std::vector<bool> isBeyondCut_;
  llvm::DenseMap<Value, bool> isFromOutside_;
  llvm::DenseMap<Value, Value> obtained_;
};

}  // namespace

void cutTape(DerivativeOp derivative) {
  Tape tape(derivative);
  Memory memory(derivative);
  const llvm::DenseSet<Value> needed = findPushedFrom(derivative.getPrimal());
  SmallVector<Block*> blocks;
  derivative.getPrimal().walk([&](Block* block) { blocks.push_back(block); });
  // The array passes then choose what to store, with all the statements in view.
  if (isPulledInPlace(derivative)) blocks.pop_back();
  for (Block* block : blocks) {
    if (!block->getOps<PushOp>().empty()) ReadMerger(memory, needed).run(*block);
  }
  for (Block* block : blocks) {
    if (!block->getOps<PushOp>().empty()) Cutter(tape, *block).run();
  }
  pruneTape(derivative);
}

}  // namespace nf::autodiff
