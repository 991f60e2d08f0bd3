#include <vector>

#include "dialect/builders.h"
#include "dialect/overlap.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

/// What writing a value to memory and reading it back costs, in vector instructions.
constexpr double kStoreCost = 24;
/// These two bound a kernel's size, and so its compile time.
constexpr size_t kMaxEvaluations = 27;
constexpr int kMaxKernelCost = 1200;

bool isValue(Value value) { return isa<RankedTensorType>(value.getType()); }

/// One place where a kernel computes a value.
struct Evaluation {
  size_t nest;  ///< Which loop nest.
  Index index;
  double points;
};

class CostModel {
 public:
  explicit CostModel(Block& block) : block_(block) {}

  void run() {
    for (Operation& op : block_) measure(op);
    // Users come first, so that each value knows everywhere it would be computed.
    for (Operation* op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block_)))) {
      if (auto write = dyn_cast<WriteOp>(op)) {
        if (!isWrittenReduction(write.getValue())) addNest(write.getValue());
      } else if (isa<ScatterOp>(op)) {
        for (const Value value : op->getOperands().drop_back()) addNest(value);
      } else if (op->getNumResults() == 1 && isValue(op->getResult(0))) {
        decide(op->getResult(0));
      }
    }
  }

 private:
  /// A kernel can only reduce into a whole buffer, which a scan may see transposed.
  bool isWrittenReduction(Value value) {
    auto reduce = value.getDefiningOp<ReduceOp>();
    auto write = reduce && value.hasOneUse() ? dyn_cast<WriteOp>(*value.user_begin()) : nullptr;
    if (!write) return false;
    if (auto view = write.getView().getDefiningOp<ViewOp>()) return view.getWhole();
    return reduce.getKind() == Reduction::Scan &&
           coverageOf(analysis_, write.getView()) == Coverage::Other;
  }

  /// Finds the cost of each value, with the operands that only it uses, and cuts long chains.
  void measure(Operation& op) {
    if (op.getNumResults() != 1 || !isValue(op.getResult(0))) return;
    Costs costs;
    if (auto map = dyn_cast<MapOp>(op)) costs.own = std::max(infoOf(map.getOp()).cost, 1);
    if (isa<ReadOp, InsertOp>(op)) costs.own = 1;
    if (isa<GatherOp, SearchOp>(op)) costs.own = isa<GatherOp>(op) ? kGatherCost : kSearchCost;
    costs.computes = isa<MapOp, InsertOp, GatherOp, SearchOp>(op);
    costs.chain = costs.own;
    int chainOfShared = 0;
    for (const Value operand :
         llvm::SmallSetVector<Value, 4>(op.operand_begin(), op.operand_end())) {
      if (!isValue(operand)) continue;
      const bool isCut = operand.getDefiningOp<ReduceOp>() || cut_.contains(operand);
      const Costs theirs = isCut ? Costs{1, 1, false} : costs_.lookup(operand);
      if (llvm::all_equal(operand.getUsers())) {
        costs.own += theirs.own;
        costs.chain += theirs.chain;
        costs.computes |= theirs.computes;
      } else {
        costs.own += 1;
        chainOfShared = std::max(chainOfShared, theirs.chain);
      }
    }
    costs.chain += chainOfShared + (isa<ReindexOp, RollOp>(op) ? 1 : 0);
    if (costs.chain > kMaxKernelCost) cut_.insert(op.getResult(0));
    costs_[op.getResult(0)] = costs;
  }

  void addNest(Value written) {
    auto [root, space] = loopNestOf(analysis_, written);
    nests_.push_back(space);
    addEvaluation(root, nests_.size() - 1, analysis_.typicalVolume(space));
  }

  void addEvaluation(const Element& element, size_t nest, double points) {
    std::vector<Evaluation>& all = evaluations_[element.value];
    const auto same = llvm::find_if(all, [&](const Evaluation& other) {
      return other.nest == nest && other.index == element.index;
    });
    if (same == all.end()) {
      all.push_back({nest, element.index, points});
    } else {
      same->points = std::max(same->points, points);
    }
  }

  bool isWorthStoring(Value value, ArrayRef<Evaluation> evaluations) {
    const Costs costs = costs_.lookup(value);
    if (cut_.contains(value)) return true;
    if (!costs.computes) return false;
    if (evaluations.size() > kMaxEvaluations) return true;
    double points = 0;
    for (const Evaluation& evaluation : evaluations) {
      // What is the same all along the innermost loop is computed once for it.
      const Index& space = nests_[evaluation.nest];
      const bool isHoisted = !space.empty() && llvm::none_of(evaluation.index, [&](const auto& i) {
        return analysis_.dependsOnLoop(i, space.size() - 1);
      });
      points += evaluation.points / (isHoisted ? analysis_.typicalVolume({space.back()}) : 1);
    }
    if (rankOf(value.getType()) == 0) return false;
    const double repeats = points / analysis_.typicalVolume(analysis_.extentsOf(value));
    return (repeats - 1) * costs.own > kStoreCost;
  }

  void decide(Value value) {
    if (value.getDefiningOp<ReduceOp>()) {
      if (!isWrittenReduction(value)) storeInTemporary(analysis_, value);
      addNest(value);
      return;
    }
    if (evaluations_[value].empty()) return;
    if (isWorthStoring(value, evaluations_[value])) {
      explain(value.getLoc(), "stored, because that costs less than computing it again");
      storeInTemporary(analysis_, value);
      evaluations_[value].clear();
      addNest(value);
    }
    for (const Evaluation& evaluation : std::exchange(evaluations_[value], {})) {
      const auto sources = analysis_.sourcesOf({value, evaluation.index}, nests_[evaluation.nest]);
      const bool splits = value.getDefiningOp<InsertOp>() && sources.size() == 2;
      const double share = splits ? shareOfPiece(value.getDefiningOp<InsertOp>()) : 1;
      for (const Element& source : sources) {
        const bool isBase = splits && &source == &sources.back();
        addEvaluation(source, evaluation.nest, evaluation.points * (isBase ? 1 - share : share));
      }
    }
  }

  double shareOfPiece(InsertOp insert) {
    return std::min(1.0, analysis_.typicalVolume(analysis_.extentsOf(insert.getPiece())) /
                             analysis_.typicalVolume(analysis_.extentsOf(insert.getBase())));
  }

  struct Costs {
    int own = 0;            ///< Counting a shared operand as a load.
    int chain = 0;          ///< Counting the costliest shared operand in full.
    bool computes = false;  ///< It is more than another view of its operands.
  };

  Block& block_;
  IndexAnalysis analysis_;
  llvm::DenseMap<Value, Costs> costs_;
  llvm::DenseSet<Value> cut_;
  std::vector<Index> nests_;
  llvm::DenseMap<Value, std::vector<Evaluation>> evaluations_;
};

}  // namespace

void storeCostlyValues(Block& block) { CostModel(block).run(); }

}  // namespace nf::transforms
