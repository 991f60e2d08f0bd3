#include "codegen/thread_kernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

/// What an access costs if its lanes lie apart, and how often a loop is taken to run.
constexpr double kScatteredCost = 8;
constexpr double kTypicalCount = 8;

/// How an integer grows with one of the thread's indexes.
class Slopes {
 public:
  explicit Slopes(Value index) : index_(index) {}

  /// Nothing unless it is a constant.
  std::optional<double> of(Value value) {
    if (value == index_) return 1;
    Operation* op = value.getDefiningOp();
    if (op == nullptr) return 0;
    if (const auto known = slopes_.find(value); known != slopes_.end()) return known->second;
    const std::optional<double> slope = ofResult(op);
    return slopes_[value] = slope;
  }

 private:
  std::optional<double> ofResult(Operation* op) {
    const auto slopes =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) { return of(operand); });
    if (llvm::all_of(slopes, [](auto slope) { return slope == 0; })) return 0;
    auto map = dyn_cast<MapOp>(op);
    if (isa<CheckIndexOp>(op) || (map && map.getOp() == Elementwise::Cast)) return slopes[0];
    if (slopes.size() != 2 || !slopes[0] || !slopes[1]) return std::nullopt;
    if (isa<arith::AddIOp>(op) || (map && map.getOp() == Elementwise::Add))
      return slopes[0].value_or(0) + slopes[1].value_or(0);
    for (const int i : {0, 1}) {
      auto factor = op->getOperand(i).getDefiningOp<arith::ConstantIndexOp>();
      if (factor && isa<arith::MulIOp>(op))
        return static_cast<double>(factor.value()) * slopes[1 - i].value_or(0);
    }
    return std::nullopt;
  }

  Value index_;
  llvm::DenseMap<Value, std::optional<double>> slopes_;
};

/// Infinite if nothing depends on the axis, since a block is then unlikely to extend along it.
double costAlong(ThreadKernelOp kernel, int axis) {
  Slopes slopes(argumentOf(kernel, ThreadArgument::ThreadIndex, axis));
  double cost = 0;
  bool hasRun = axis == 0;
  kernel.walk([&](Operation* op) {
    const ElementAccess access(op);
    if (!access.buffer) return;
    const std::optional<double> slope = slopes.of(access.address);
    const bool isRun = slope == bytesOf(dtypeOf(access.type));
    double own = isRun || slope == 0 ? 1 : kScatteredCost;
    for (Operation* outer = op; outer != kernel; outer = outer->getParentOp())
      own *= isLoop(outer) ? kTypicalCount : 1;
    cost += own;
    hasRun |= isRun;
  });
  return hasRun ? cost : std::numeric_limits<double>::infinity();
}

}  // namespace

ThreadOrder::ThreadOrder(ThreadKernelOp kernel, bool isEmulated)
    : isByWarps(contains<ShuffleOp, BallotOp, WarpBarrierOp>(kernel)),
      isByRows(!isEmulated && !isByWarps && !contains<BarrierOp, SharedOp>(kernel)) {
  for (const int other : {1, 2}) {
    if (!isByWarps && !isEmulated && costAlong(kernel, other) < costAlong(kernel, axis))
      axis = other;
  }
  Slopes slopes(argumentOf(kernel, ThreadArgument::ThreadIndex, axis));
  kernel.walk([&](AtomicOp atomic) {
    updatesRuns |= !isEmulated && isa<BlockArgument>(atomic.getBuffer()) &&
                   slopes.of(atomic.getAddress()) == bytesOf(dtypeOf(atomic.getType()));
  });
}

Num ThreadOrder::count(const Nums& sizes) const {
  Num total = sizes[0] * sizes[1] * sizes[2];
  for (int other = 0; other < 3; ++other) {
    if (isByRows && other != axis) total = total * sizes[3 + other];
  }
  return total;
}

}  // namespace nf::codegen
