#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "transforms/iterations.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

constexpr int64_t kLeastCount = 8;

/// Only the program's own thread may run it, or count references to what it passes on.
bool needsOwnThread(Operation* op) {
  return isa<CallbackOp, DeferOp, CallCOp, LaunchOp, RoutineOp, SizeOp, SameOp, ListOp, PutOp,
             ItemOp, ScheduleOp>(op) ||
         (op->getNumRegions() > 0 &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<BufferType, ObjectType>));
}

/// Whether nobody could see what `buffer` holds if the program failed in `loop`.
bool diesOnFailure(Value buffer, Operation* loop) {
  Block& outermost = loop->getParentOfType<func::FuncOp>().front();
  Operation* own = outermost.findAncestorOpInBlock(*loop);
  return buffer.getDefiningOp<AllocOp>() && llvm::all_of(buffer.getUsers(), [&](Operation* user) {
           return isa<ViewOp>(user) || own->isBeforeInBlock(outermost.findAncestorOpInBlock(*user));
         });
}

class Survey {
 public:
  explicit Survey(scf::ForOp loop) : loop_(loop), counter_(counterOf(analysis_, loop)) {}

  bool canBeShared() {
    bool isAllowed = counter_.count.asConstant().value_or(kLeastCount) >= kLeastCount;
    bool isSubstantial = false;
    bool mayFail = false;
    loop_.getBody()->walk([&](Operation* op) {
      isAllowed &= !needsOwnThread(op);
      isSubstantial |= isStatement(op) || isa<LoopLikeOpInterface>(op);
      // Python has no overflow, and so says nothing about what has happened by then.
      auto check = dyn_cast<FailIfOp>(op);
      mayFail |= check ? !check.getCondition().getDefiningOp<OverflowsOp>() : isa<CheckIndexOp>(op);
    });
    if (!isAllowed || !isSubstantial) return false;
    loop_.getBody()->walk([&](Operation* op) {
      if (isa<GetOp, SetOp>(op)) {
        add(accessTo(analysis_, op->getOperands().back(), isa<SetOp>(op)));
      } else if (isRead(op) || isa<WriteOp, ScatterOp>(op)) {
        add(accessOf(analysis_, op));
      }
    });
    const auto showsLaterIterations = [&](const Access& access) {
      return access.writes && !diesOnFailure(access.buffer, loop_);
    };
    return !(mayFail && llvm::any_of(accesses_, showsLaterIterations)) &&
           relateIterations(analysis_, accesses_, counter_) == Iterations::Independent;
  }

 private:
  /// Each block has its own operation for a layout, and the accesses must name the same one.
  void add(Access access) {
    if (!loop_.isDefinedOutsideOfLoop(access.buffer)) return;
    if (access.element.value) {
      auto view = access.element.value.getDefiningOp<ViewOp>();
      const Index numbers = analysis_.polynomialsOf(view->getOperands().drop_front());
      const auto same = llvm::find_if(accesses_, [&](const Access& other) {
        return other.element.value &&
               haveOneLayout(analysis_, other.element.value.getDefiningOp<ViewOp>(), view);
      });
      if (same != accesses_.end()) access.element.value = same->element.value;
      for (const Polynomial& number : numbers) {
        if (!counter_.isInvariant(analysis_, number)) access.element.value = nullptr;
      }
    }
    accesses_.push_back(std::move(access));
  }

  scf::ForOp loop_;
  IndexAnalysis analysis_;
  Counter counter_;
  std::vector<Access> accesses_;
};

void share(scf::ForOp loop) {
  OpBuilder builder(loop);
  const Location location = loop.getLoc();
  explain(location, "the iterations are independent, and are shared among the threads");
  auto shared = ShareOp::create(builder, location, loop.getUpperBound());
  const Type index = builder.getIndexType();
  Block* range =
      builder.createBlock(&shared.getBodyRegion(), {}, {index, index}, {location, location});
  loop->moveBefore(EndOp::create(builder, location));
  loop.setUpperBound(range->getArgument(1));
  builder.setInsertionPointToStart(loop.getBody());
  Value counter = loop.getInductionVar();
  auto sum = arith::AddIOp::create(builder, location, range->getArgument(0), counter);
  counter.replaceAllUsesExcept(sum, sum);
}

bool tryToShare(scf::ForOp loop) {
  const bool canBeShared = loop.getNumResults() == 0 && Survey(loop).canBeShared();
  if (canBeShared) share(loop);
  return canBeShared;
}

}  // namespace

void shareLoops(Block& block) {
  if (isa<func::FuncOp>(block.getParentOp())) offerLoops(block, tryToShare);
}

}  // namespace nf::transforms
