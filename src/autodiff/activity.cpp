#include "autodiff/activity.h"

#include "autodiff/formula.h"
#include "autodiff/passes.h"
#include "dialect/threads.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// A value or a site.
using Node = const void*;
using Edges = llvm::DenseMap<Node, SmallVector<Node, 2>>;

constexpr const char* kReinterpreted =
    "the bytes of an array that depends on the inputs are viewed as another type, which has no "
    "derivative";

bool isDifferentiable(Type type) { return isa<FloatType, ComplexType>(elementTypeOf(type)); }

llvm::DenseSet<Node> reachable(const Edges& edges, SmallVector<Node> pending) {
  llvm::DenseSet<Node> seen;
  while (!pending.empty()) {
    const Node node = pending.pop_back_val();
    if (seen.insert(node).second) pending.append(edges.lookup(node));
  }
  return seen;
}

class Dependences {
 public:
  explicit Dependences(DerivativeOp derivative)
      : memory_(derivative), number_(derivative.getNumber()) {
    const SmallVector<Operation*> ops = allIn(derivative.getPrimal());
    for (Operation* op : ops) add(op);
    varied_ = reachable(forward_, variables_);
    useful_ = reachable(backward_, results_);
    for (Operation* op : ops) check(op);
    checkText(allIn<CallbackOp>(derivative.getPrimal()));
  }

  /// The real type of its elements, if it is active.
  std::optional<DType> ifActive(Value value) {
    if (isView(value) || isa<ObjectType>(value.getType())) return std::nullopt;
    for (const Node node : nodesOf(value)) {
      if (varied_.contains(node) && useful_.contains(node))
        return dtypes_.lookup_or(node, DType::Float64);
    }
    return std::nullopt;
  }

 private:
  SmallVector<Node> nodesOf(ValueRange values) {
    SmallVector<Node> nodes;
    for (const Value value : values) {
      if (isBuffer(value)) {
        llvm::append_range(nodes, memory_.sitesOf(value));
      } else if (!isDifferentiable(value.getType()) && !isHandle(value)) {
        continue;
      } else if (isView(value)) {
        nodes.append(nodesOf(bufferOf(value)));
      } else {
        nodes.push_back(value.getImpl());
      }
    }
    return nodes;
  }

  bool anyIn(const llvm::DenseSet<Node>& set, ValueRange values) {
    return llvm::any_of(nodesOf(values), [&](Node node) { return set.contains(node); });
  }

  void connect(ValueRange from, ValueRange to) {
    const SmallVector<Node> targets = nodesOf(to);
    for (const Node source : nodesOf(from)) {
      forward_[source].append(targets);
      for (const Node target : targets) backward_[target].push_back(source);
    }
  }

  void connectOrigins(ValueRange values) {
    for (const Value value : values) {
      if (!isBuffer(value)) connect(memory_.originsOf(value), value);
    }
  }

  void add(Operation* op) {
    if (auto rule = dyn_cast<RuleOp>(op)) {
      if (rule.getNumber() != number_) return;
      connect(rule.getInputs(), rule.getOutputs());
      if (rule.getInputs().empty()) variables_.append(nodesOf(rule.getOutputs()));
      if (rule.getOutputs().empty()) results_.append(nodesOf(rule.getInputs()));
    } else if (op->getNumRegions() > 0 || isa<ItemOp>(op)) {
      connectOrigins(op->getResults());
      for (Region& region : op->getRegions()) connectOrigins(region.getArguments());
    } else if (isa<WriteOp, SetOp, ScatterOp, RoutineOp>(op)) {
      connect(op->getOperands().drop_back(), op->getOperands().back());
    } else if (auto launch = dyn_cast<LaunchOp>(op)) {
      Values sources = buffersReadBy(op);
      llvm::append_range(sources,
                         llvm::make_filter_range(launch.getInputs(), std::not_fn(isBuffer)));
      connect(sources, buffersOf(launch, &BufferUse::writesFloats));
    } else if (passesDerivatives(op)) {
      connect(op->getOperands(), op->getResults());
    }
  }

  bool passesDerivatives(Operation* op) const {
    if (auto map = dyn_cast<MapOp>(op)) return !isStepwise(map.getOp(), dtypeOf(map.getType()));
    if (auto detach = dyn_cast<DetachOp>(op)) return detach.getNumber() != number_;
    if (auto call = dyn_cast<CallbackOp>(op)) return call.getKind() == CallEffect::None;
    return !isa<ViewOp>(op) && (op->getNumResults() != 1 || !isView(op->getResult(0)));
  }

  void check(Operation* op) {
    if (isa<CallbackOp, CallCOp>(op) && anyIn(varied_, op->getOperands())) {
      auto call = dyn_cast<CallbackOp>(op);
      const CallEffect effect = call ? call.getKind() : CallEffect::OnArguments;
      if (effect < CallEffect::Shows ||
          (effect == CallEffect::None && anyIn(useful_, op->getResults()))) {
        throw Refusal{
            op->getLoc(),
            "a value that depends on the inputs goes to code that is not compiled and has "
            "no derivative. Give that code one with custom_vjp, or pass the value through "
            "stop_gradient if it should count as a constant"};
      }
    }
    if (isa<RoutineOp>(op) || isa<ViewOp, ReindexOp>(op)) return;
    for (const Value view : llvm::make_filter_range(op->getOperands(), isView)) {
      checkType(op, view);
    }
  }

  /// Text that shows a varied value may go anywhere, but no number that counts may come of it.
  void checkText(ArrayRef<CallbackOp> calls) {
    SmallVector<Node> texts;
    for (CallbackOp call : calls) {
      connect(call.getInputs(), call.getResults());
      if (call.getKind() == CallEffect::Shows && anyIn(varied_, call.getInputs())) {
        texts.append(nodesOf(call.getResults()));
      }
    }
    const llvm::DenseSet<Node> derived = reachable(forward_, texts);
    for (CallbackOp call : calls) {
      for (const Value result : call.getResults()) {
        if (isa<ObjectType>(result.getType()) || !anyIn(derived, result) || !anyIn(useful_, result))
          continue;
        throw Refusal{
            call.getLoc(),
            "a number is read back from text that shows a value which depends on the inputs. "
            "Give that code a derivative with custom_vjp"};
      }
    }
  }

  /// Only the shadows of an inner derivative are written as bytes, and only with zeros.
  void checkType(Operation* op, Value view) {
    const DType dtype = realOf(dtypeOf(view.getType()));
    if (dtype == DType::UInt8 && isa<WriteOp>(op)) return;
    for (const Node site : memory_.sitesOf(bufferOf(view))) {
      if (varied_.contains(site) && dtypes_.try_emplace(site, dtype).first->second != dtype) {
        throw Refusal{op->getLoc(), kReinterpreted};
      }
    }
  }

  Memory memory_;
  uint32_t number_;
  Edges forward_;
  Edges backward_;
  SmallVector<Node> variables_;
  SmallVector<Node> results_;
  llvm::DenseSet<Node> varied_;
  llvm::DenseSet<Node> useful_;
  llvm::DenseMap<Node, DType> dtypes_;
};

/// What becomes active in a kernel if what `op` takes is.
Values reachedBy(Operation* op, const Activity& isActive) {
  const auto anyIsActive = [&](ValueRange values) {
    return llvm::any_of(values, std::cref(isActive));
  };
  Values reached;
  if (isControl(op)) {
    for (const OpResult result : op->getResults()) {
      const unsigned i = result.getResultNumber();
      if (!anyIsActive(originsOf(result)) && !(isLoop(op) && isActive(initialOf(op)[i]))) continue;
      reached.append({result, isLoop(op) ? carriedBy(op)[i] : Value(result)});
    }
    return reached;
  }
  auto map = dyn_cast<MapOp>(op);
  if (!anyIsActive(op->getOperands()) || (map && isStepwise(map.getOp(), dtypeOf(map.getType()))))
    return {};
  const Value buffer = ElementAccess(op).buffer;
  // An input that is not active already has no bearing on the results.
  if (buffer && !isa<LoadOp>(op) && buffer.getDefiningOp() != nullptr) reached.push_back(buffer);
  if (op->getNumResults() == 1 && isDifferentiable(op->getResult(0).getType()) &&
      (!buffer || isActive(buffer)))
    reached.push_back(op->getResult(0));
  return reached;
}

void checkInKernel(Operation* op, const Activity& isActive) {
  if ((isControl(op) || op->hasTrait<OpTrait::IsTerminator>()) &&
      llvm::any_of(op->getOperands(), isBuffer)) {
    throw Refusal{op->getLoc(),
                  "a kernel chooses between arrays here, or swaps them. Index one array instead"};
  }
  const ElementAccess access(op);
  if (!access.buffer || !isActive(access.buffer)) return;
  if (!isDifferentiable(access.type) && isa<BlockArgument>(access.buffer))
    throw Refusal{op->getLoc(), kReinterpreted};
  auto atomic = dyn_cast<AtomicOp>(op);
  if (!atomic || !isDifferentiable(access.type)) return;
  const bool clears = atomic.getFunction() == "astype" && !atomic.getExpected() &&
                      atomic.getValue().getDefiningOp<ConstantOp>();
  if (!clears && !(atomic.getFunction() == "add" && op->use_empty())) {
    throw Refusal{op->getLoc(),
                  "only an atomic addition or subtraction has a derivative, and only if its result "
                  "is not used"};
  }
}

}  // namespace

Activity::Activity(ThreadKernelOp kernel, ValueRange inputs) {
  for (const Value input : inputs) active_.try_emplace(input);
  for (size_t known = 0; std::exchange(known, active_.size()) != active_.size();) {
    kernel.walk([&](Operation* op) {
      for (const Value value : reachedBy(op, *this)) active_.try_emplace(value);
    });
  }
  kernel.walk([&](Operation* op) { checkInKernel(op, *this); });
}

Activity::Activity(DerivativeOp derivative) {
  Dependences dependences(derivative);
  const auto note = [&](ValueRange values) {
    for (const Value value : values) {
      if (const std::optional<DType> dtype = dependences.ifActive(value)) active_[value] = *dtype;
    }
  };
  for (Operation* op : allIn(derivative.getPrimal())) {
    note(op->getResults());
    for (Region& region : op->getRegions()) note(region.getArguments());
  }
}

}  // namespace nf::autodiff
