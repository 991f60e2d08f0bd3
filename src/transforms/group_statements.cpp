#include <vector>

#include "dialect/overlap.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// How many groups a statement may be moved up past.
constexpr size_t kLookBack = 12;
/// A larger kernel runs out of registers and of prefetch streams, and is slow to compile.
constexpr size_t kMaxStatements = 12;
constexpr size_t kMaxAccesses = 96;
constexpr int kMaxOperations = 600;

struct Group {
  Footprint footprint;  ///< Of all its statements.
  size_t statements = 1;
  bool canShare;
  bool freesMemory = false;  ///< It is the last to use some temporary.
};

/// The most that a statement's accesses overlap those of a group, where that orders the two.
Overlap dependence(const IndexAnalysis& analysis, const Footprint& one, const Footprint& other) {
  Overlap most = Overlap::None;
  for (const Access& a : one.accesses) {
    for (const Access& b : other.accesses) {
      if (a.writes || b.writes) most = std::max(most, overlapOf(analysis, a, b));
      if (most == Overlap::Possible) return most;
    }
  }
  return most;
}

bool shareABuffer(const Footprint& one, const Footprint& other) {
  return llvm::any_of(one.accesses, [&](const Access& a) {
    return llvm::any_of(other.accesses, [&](const Access& b) { return a.buffer == b.buffer; });
  });
}

/// The order of a reduction follows from its nest and its type, and sharing must not change it.
bool reduceAlike(ReduceOp a, ReduceOp b) {
  const auto width = [](ReduceOp op) { return bytesOf(dtypeOf(op.getSource().getType())); };
  return !a || !b ||
         (a.getLoops() == b.getLoops() && a.getLeading() == b.getLeading() && width(a) == width(b));
}

bool gainsFromJoining(const Group& group, const Footprint& statement) {
  const Footprint& all = group.footprint;
  return group.canShare && all.space == statement.space && group.statements < kMaxStatements &&
         all.accesses.size() + statement.accesses.size() <= kMaxAccesses &&
         all.operations + statement.operations <= kMaxOperations &&
         reduceAlike(all.reduce, statement.reduce) && shareABuffer(all, statement);
}

/// The latest group that `statement` can join, or else the number of groups. One that takes memory
/// stays after those that free some, or the program would need more at once than NumPy does.
size_t findGroup(const IndexAnalysis& analysis, ArrayRef<Group> groups, const Footprint& statement,
                 bool takesMemory) {
  for (size_t back = 1; back <= std::min(kLookBack, groups.size()); ++back) {
    const Group& group = groups[groups.size() - back];
    const Overlap overlap = dependence(analysis, group.footprint, statement);
    if (overlap != Overlap::Possible && gainsFromJoining(group, statement)) {
      return groups.size() - back;
    }
    if (overlap != Overlap::None || (takesMemory && group.freesMemory)) break;
  }
  return groups.size();
}

}  // namespace

void groupStatements(Block& block) {
  IndexAnalysis analysis;
  std::vector<Group> groups;
  size_t firstOpen = 0;
  Builder builder(block.getParent()->getContext());
  llvm::DenseMap<Operation*, Footprint> footprints;
  llvm::DenseMap<Value, std::pair<Operation*, Operation*>> firstAndLast;
  for (Operation& op :
       llvm::make_filter_range(block, [](Operation& one) { return isStatement(&one); })) {
    const Footprint& footprint = footprints[&op] = footprintOf(analysis, &op);
    for (const Access& access : footprint.accesses) {
      const bool isNew =
          access.writes && !footprint.reduce && access.buffer.getDefiningOp<AllocOp>();
      if (isNew) firstAndLast.try_emplace(access.buffer, &op, &op);
      if (const auto known = firstAndLast.find(access.buffer); known != firstAndLast.end())
        known->second.second = &op;
    }
  }
  llvm::DenseSet<Operation*> taking;
  llvm::DenseSet<Operation*> freeing;
  for (const auto& [buffer, uses] : firstAndLast) {
    taking.insert(uses.first);
    if (uses.first != uses.second) freeing.insert(uses.second);
  }
  for (Operation& op : block) {
    if (isBarrier(&op)) firstOpen = groups.size();
    if (!isStatement(&op)) continue;
    if (auto write = dyn_cast<WriteOp>(op); write && write.getOrdered()) {
      op.setAttr(kGroupAttribute, builder.getI64IntegerAttr(0));  // The block has no others.
      continue;
    }
    Footprint footprint = std::move(footprints[&op]);
    ReduceOp reduce = footprint.reduce;
    const bool canShare = isa<WriteOp>(op) && !(reduce && isOrdered(reduce.getKind()));
    const size_t number =
        canShare ? firstOpen + findGroup(analysis, ArrayRef(groups).drop_front(firstOpen),
                                         footprint, taking.contains(&op))
                 : groups.size();
    op.setAttr(kGroupAttribute, builder.getI64IntegerAttr(static_cast<int64_t>(number)));
    if (number == groups.size()) {
      groups.push_back({.footprint = std::move(footprint),
                        .canShare = canShare,
                        .freesMemory = freeing.contains(&op)});
      continue;
    }
    Group& group = groups[number];
    ++group.statements;
    group.freesMemory |= freeing.contains(&op);
    group.footprint.operations += footprint.operations;
    llvm::append_range(group.footprint.accesses, footprint.accesses);
    if (footprint.reduce) group.footprint.reduce = footprint.reduce;
  }
}

}  // namespace nf::transforms
