#include <map>
#include <set>

#include "dialect/builders.h"
#include "dialect/content_hash.h"
#include "dialect/overlap.h"
#include "llvm/Support/FormatVariadic.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "transforms/kernel_writer.h"
#include "transforms/passes.h"
#include "transforms/reach.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

class Outliner {
 public:
  explicit Outliner(Block& block)
      : block_(block),
        module_(block.getParentOp()->getParentOfType<ModuleOp>()),
        builder_(module_.getContext()) {}

  void run() {
    const std::map<int64_t, Group> groups = collectGroups();
    mayBeChained_ = groups.size() > 1 || (!isa<func::FuncOp>(block_.getParentOp()) &&
                                          !touchesElements(block_.getParentOp()));
    for (const auto& [number, group] : groups) {
      for (Operation* statement : group.statements) {
        for (const Access& access : footprintOf(analysis_, statement).accesses) {
          lastGroup_[access.buffer] = number;
        }
      }
    }
    for (auto& [buffer, number] : lastGroup_) {
      const bool isOwn = llvm::all_of(buffer.getUsers(), [&](Operation* user) {
        return user->getBlock() == &block_ && user != block_.getTerminator();
      });
      if (!isOwn || !staysInBlock(buffer)) number = -1;
    }
    for (const auto& [number, group] : groups) {
      builder_.setInsertionPoint(group.barrier);
      if (auto swap = dyn_cast<SwapOp>(group.statements.front())) {
        SwapOp::create(builder_, swap.getLoc(), swap.getFirst(), swap.getSecond());
      } else if (auto routine = dyn_cast<RoutineOp>(group.statements.front())) {
        callRoutine(routine);
      } else {
        dispatch(number, group.statements);
      }
    }
    for (const auto& [number, group] : groups) {
      for (Operation* statement : group.statements) statement->erase();
    }
    eraseDeadOperations(block_);
  }

 private:
  struct Group {
    SmallVector<Operation*> statements;
    Operation* barrier = nullptr;  ///< The next one, before which everything it needs is defined.
  };

  std::map<int64_t, Group> collectGroups() {
    std::map<int64_t, Group> groups;
    SmallVector<Group*> open;
    for (Operation& op : block_) {
      if (isStatement(&op)) {
        const auto number = op.getAttrOfType<IntegerAttr>(kGroupAttribute);
        open.push_back(&groups[number ? number.getInt() : std::ssize(groups)]);
        open.back()->statements.push_back(&op);
      } else if (isBarrier(&op)) {
        for (Group* group : std::exchange(open, {})) group->barrier = &op;
      }
    }
    return groups;
  }

  Value hostValueOf(const Polynomial& size) { return sizes_.write(builder_, size); }

  void dispatch(int64_t group, ArrayRef<Operation*> writes) {
    const PointProgram program = buildPointProgram(
        analysis_, writes, [&](Value buffer) { return lastGroup_.lookup_or(buffer, -1) == group; });
    if (program.outputs.empty()) return;
    WrittenKernel written = writeKernel(builder_.getContext(), analysis_, program);
    const std::string name = "k" + contentHash(textOf(*written.kernel));
    if (module_.lookupSymbol(name) == nullptr) {
      written.kernel->setSymName(name);
      module_.push_back(written.kernel.release());
    }
    explainKernel(writes.back(), program);
    SmallVector<Value> extents;
    for (const Polynomial& extent : written.extents) extents.push_back(hostValueOf(extent));
    SmallVector<Value> constants;
    for (const auto& constant : written.constants) {
      const auto* size = std::get_if<Polynomial>(&constant);
      constants.push_back(size != nullptr ? hostValueOf(*size) : std::get<Value>(constant));
    }
    SmallVector<Value> reach;
    if (mayBeChained_) {
      for (const Polynomial& word : reachOf(analysis_, program, written.buffers)) {
        reach.push_back(hostValueOf(word));
      }
    }
    DispatchOp::create(builder_, writes.back()->getLoc(), name, extents, constants, reach,
                       written.buffers, written.footprints);
  }

  static void explainKernel(Operation* last, const PointProgram& program) {
    if (!isUsersLine(last->getLoc())) return;
    std::set<std::string> operations;
    std::set<unsigned> lines;
    for (const PointProgram::Node& node : program.nodes) {
      if (node.function) operations.insert(node.function.str());
      if (node.kind == PointProgram::Node::Kind::Gather) operations.insert("gather");
      if (node.kind == PointProgram::Node::Kind::Search) operations.insert("searchsorted");
      if (auto line = dyn_cast_if_present<FileLineColLoc>(node.origin))
        lines.insert(line.getLine());
    }
    for (PointProgram::Output output : program.outputs) {
      if (output.reduce) operations.insert(output.reduce.getFunction().str());
      if (output.scatter) operations.insert("scatter");
    }
    operations.erase("astype");
    std::string text = operations.empty() ? "one kernel that copies or fills"
                                          : "one kernel that fuses " + llvm::join(operations, ", ");
    if (lines.size() > 1)
      text += llvm::formatv(", from lines {0}", llvm::make_range(lines.begin(), lines.end()));
    explain(last->getLoc(), text);
  }

  void callRoutine(RoutineOp routine) {
    explain(routine.getLoc(), "a call of a library for " + routine.getFunction());
    SmallVector<Value> constants = {hostValueOf(routine.getNumber()),
                                    hostValueOf(routine.getBatchRank())};
    SmallVector<Value> buffers;
    for (const Value view : routine.getViews()) {
      const Access access = accessTo(analysis_, view, false);
      const Polynomial address = analysis_.addressOf(access.element);
      buffers.push_back(access.buffer);
      constants.push_back(hostValueOf(analysis_.invariantPart(address)));
      for (auto [axis, extent] : llvm::enumerate(access.space)) {
        constants.push_back(hostValueOf(extent));
        constants.push_back(hostValueOf(address.coefficientOf(IndexAnalysis::loopAtom(axis))));
      }
    }
    CallRoutineOp::create(builder_, routine.getLoc(), constants, buffers);
  }

  Block& block_;
  ModuleOp module_;
  OpBuilder builder_;
  IndexAnalysis analysis_;
  bool mayBeChained_ = false;
  /// The last group to touch each buffer, or -1 if something else may read it.
  llvm::DenseMap<Value, int64_t> lastGroup_;
  IndexWriter sizes_{analysis_};
};

}  // namespace

void outlineKernels(Block& block) { Outliner(block).run(); }

}  // namespace nf::transforms
