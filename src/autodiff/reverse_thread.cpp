#include "autodiff/reverse_thread.h"

#include "autodiff/activity.h"
#include "autodiff/formula.h"
#include "autodiff/passes.h"
#include "autodiff/tape.h"
#include "dialect/threads.h"
#include "llvm/ADT/MapVector.h"
#include "mlir/IR/IRMapping.h"
#include "runtime/thread_abi.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

constexpr int64_t kEntryBytes = 8;
/// On an atomic operation of the forward pass.
constexpr StringLiteral kForwardAttribute = "nf.forward";

/// A variable of the thread's own, which starts as zero.
class Variable {
 public:
  Variable() = default;
  Variable(Block& body, Type type) : type_(type) {
    Emitter start(&body.front());
    buffer_ = start.allocate(start.index(bytesOf(dtypeOf(type))));
    set(start, start.number(0, type));
  }
  explicit operator bool() const { return buffer_ != nullptr; }
  Value get(Emitter& out) const { return out.make<LoadOp>(type_, buffer_, out.index(0)); }
  void set(Emitter& out, Value value) const { out.make<StoreOp>(value, buffer_, out.index(0)); }

 private:
  Value buffer_;
  Type type_;
};

/// Brings values to the reverse pass, which follows the forward pass in the kernel's body. What
/// cannot be computed again is pushed and popped.
class ThreadTape {
 public:
  explicit ThreadTape(ThreadKernelOp kernel)
      : kernel_(kernel),
        varies_(kernel, kernel.getBody()->getArguments().take_front(3),
                [](Operation* op, const Variance&) { return !isControl(op) && !isPure(op); }) {}

  void pair(Block* forward, Block* reverse) { partners_[forward] = reverse; }

  Value recall(Value value) {
    Block* forward = value.getParentBlock();
    if (forward == kernel_.getBody()) return value;
    if (const Value known = recalled_.lookup(value)) return known;
    Block* reverse = partners_.lookup(forward);
    Operation* op = value.getDefiningOp();
    Emitter out(kernel_);
    out.location = value.getLoc();
    out.setInsertionPointToStart(reverse);
    if (value == counterOf(forward)) return recalled_[value] = Tape::iterationIn(out, reverse);
    if (!canRepeat(op)) {
      const Value stack =
          Emitter(&kernel_.getBody()->front()).make<StackOp>(out.getType<StackType>());
      Emitter(&forward->back()).make<PushOp>(stack, value);
      const Value popped = out.make<PopOp>(value.getType(), stack, ValueRange());
      return recalled_[value] =
                 steersBlock(value) ? out.make<UniformOp>(popped.getType(), popped) : popped;
    }
    const Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) { return recall(operand); });
    Operation* latest = nullptr;
    for (const Value operand : operands) {
      Operation* source = operand.getDefiningOp();
      if (source != nullptr && source->getBlock() == reverse &&
          (latest == nullptr || latest->isBeforeInBlock(source)))
        latest = source;
    }
    latest != nullptr ? out.setInsertionPointAfter(latest) : out.setInsertionPointToStart(reverse);
    Operation* copy = out.clone(*op);
    copy->setOperands(operands);
    return recalled_[value] = copy->getResult(0);
  }

 private:
  /// A CPU needs no masks for the loops and branches that such a value decides.
  bool steersBlock(Value value) const {
    Block* block = value.getParentBlock();
    for (Operation* outer = block->getParentOp(); outer != kernel_; outer = outer->getParentOp()) {
      if (varies_.diverges(outer)) return false;
    }
    return !varies_(value) && !isInexact(dtypeOf(value.getType())) &&
           contains<BarrierOp>(block->getParentOp());
  }

  static bool canRepeat(Operation* op) {
    if (op == nullptr || op->getNumRegions() > 0) return false;
    auto load = dyn_cast<LoadOp>(op);
    return isPure(op) || isa<CheckIndexOp>(op) || (load && !useOf(load.getBuffer()).writes);
  }

  ThreadKernelOp kernel_;
  Variance varies_;
  llvm::DenseMap<Block*, Block*> partners_;
  llvm::DenseMap<Value, Value> recalled_;
};

/// Gives the number of entries that it takes.
int64_t lowerPair(PushOp push, Value stack, const Variable& top) {
  PopOp pop = popOf(push);
  Emitter forward(push);
  Emitter out(&pop->getBlock()->front());
  Values parts = {push.getValue()};
  if (auto complex = dyn_cast<ComplexType>(pop.getType())) {
    parts = {forward.make<PartOp>(complex.getElementType(), parts[0], false),
             forward.make<PartOp>(complex.getElementType(), parts[0], true)};
  }
  const Type entry =
      isInexact(dtypeOf(pop.getType())) ? Type(out.getF64Type()) : out.getIndexType();
  for (const Value part : parts) {
    const Value at = top.get(forward);
    forward.make<StoreOp>(forward.cast(part, entry), stack, at);
    top.set(forward, forward.plus(at, forward.index(kEntryBytes)));
  }
  for (Value& part : llvm::reverse(parts)) {
    const Value at = out.minus(top.get(out), out.index(kEntryBytes));
    top.set(out, at);
    part = out.cast(out.make<LoadOp>(entry, stack, at), part.getType());
  }
  pop.replaceAllUsesWith(
      parts.size() == 1 ? parts[0] : out.make<ComplexOp>(pop.getType(), parts[0], parts[1]));
  pop.erase();
  push.erase();
  return std::ssize(parts);
}

/// Puts what is popped on a stack in the thread's own memory. If loops push, it gives a kernel that
/// runs up to `turn`, where the reverse pass begins, to see how much.
OwningOpRef<ThreadKernelOp> lowerTape(ThreadKernelOp kernel, Operation* turn) {
  const Variable top(*kernel.getBody(), IndexType::get(kernel.getContext()));
  Emitter out(&kernel.getBody()->front());
  auto stack = out.make<AllocOp>(out.getType<BufferType>(), inputsOf(kernel).back());
  int64_t entries = 0;
  bool isBounded = true;
  for (PushOp push : allIn<PushOp>(kernel.getBodyRegion())) {
    isBounded &= !popOf(push) || !isInLoop(push->getBlock(), kernel);
    popOf(push) ? void(entries += lowerPair(push, stack, top)) : push.erase();
  }
  if (isBounded) {
    out.setInsertionPoint(stack);
    stack.getBytesMutable().assign(out.index(kEntryBytes * entries));
    return nullptr;
  }
  out.setInsertionPoint(turn);
  const Value depth = out.cast(top.get(out), typeOf(out.getContext(), DType::Int64));
  IRMapping copies;
  auto measuring = cast<ThreadKernelOp>(kernel->clone(copies));
  Operation* end = &measuring.getBody()->back();
  while (end->getPrevNode() != copies.lookup(depth).getDefiningOp()) end->getPrevNode()->erase();
  Value result = inputsOf(measuring).back();
  result.setType(out.getType<BufferType>());
  out.setInsertionPoint(end);
  out.make<AtomicOp>(depth.getType(), "maximum", copies.lookup(depth), result, out.index(0),
                     Value());
  return measuring;
}

class ThreadReverser {
 public:
  ThreadReverser(ThreadKernelOp kernel, const llvm::MapVector<Value, Value>& adjoints)
      : kernel_(kernel),
        body_(*kernel.getBody()),
        forward_(operationsOf(body_)),
        isActive_(kernel, llvm::to_vector(adjoints.keys())),
        tape_(kernel),
        out_(&body_.back()),
        shadows_(adjoints) {}

  /// Gives the shared memory that it adds, besides shadows.
  int64_t run() {
    const Values scalars = llvm::filter_to_vector(shadows_.keys(), std::not_fn(isBuffer));
    for (Operation* op : forward_) {
      if (isa<AllocOp, SharedOp>(op) && isActive_(op->getResult(0))) addShadow(op);
    }
    if (llvm::any_of(shadows_.keys(), [](Value one) { return one.getDefiningOp<SharedOp>(); }))
      out_.make<BarrierOp>(0);
    undoAll(forward_);
    for (const Value scalar : scalars) {
      if (const Value g = take(scalar)) update("add", g, shadows_[scalar], out_.index(0));
    }
    return moreSharedBytes_;
  }

 private:
  Value recall(Value value) { return tape_.recall(value); }
  Value update(StringRef function, Value value, Value buffer, Value address) {
    return out_.make<AtomicOp>(value.getType(), function, value, buffer, address, Value());
  }

  /// The thread's index in its block, and how many the block has.
  std::pair<Value, Value> flatIndex() {
    Value index = out_.index(0);
    Value count = out_.index(1);
    for (int axis = 0; axis < 3; ++axis) {
      index = out_.plus(index,
                        out_.times(argumentOf(kernel_, ThreadArgument::ThreadIndex, axis), count));
      count = out_.times(count, argumentOf(kernel_, ThreadArgument::BlockExtent, axis));
    }
    return {index, count};
  }

  void addShadow(Operation* memory) {
    const Value shadow = shadows_[memory->getResult(0)] = out_.clone(*memory)->getResult(0);
    Type type = ComplexType::get(out_.getF64Type());
    for (Operation* user : memory->getUsers()) {
      const Type own = ElementAccess(user).type;
      if (isInexact(dtypeOf(own)) && bytesOf(dtypeOf(own)) < bytesOf(dtypeOf(type))) type = own;
    }
    const auto [first, step] =
        isa<SharedOp>(memory) ? flatIndex() : std::pair(out_.index(0), out_.index(1));
    const Value size = out_.index(bytesOf(dtypeOf(type)));
    const Value left =
        out_.minus(out_.map(Elementwise::FloorDivide, {memory->getOperand(0), size}), first);
    const Value count = out_.map(Elementwise::FloorDivide,
                                 {out_.plus(left, out_.minus(step, out_.index(1))), step});
    out_.forLoop(count, {}, [&](Value k, ValueRange) {
      out_.make<StoreOp>(out_.number(0, type), shadow,
                         out_.times(out_.plus(first, out_.times(k, step)), size));
      return Values();
    });
  }

  // The cotangent of a scalar is a value if its own block credits it, and a variable for inner
  // ones.

  void credit(Value value, Value amount) {
    if (!amount || !isActive_(value)) return;
    if (value.getParentBlock() == undone_) {
      const Value sum = out_.add(cotangents_.lookup(value), amount);
      cotangents_[value] = sum;
      return;
    }
    Variable& variable = variables_[value];
    if (!variable) variable = {body_, value.getType()};
    variable.set(out_, out_.add(variable.get(out_), amount));
  }

  /// Null for zero.
  Value take(Value value) {
    const Variable variable = variables_.lookup(value);
    if (!variable) return cotangents_.lookup(value);
    const Value g = out_.add(cotangents_.lookup(value), variable.get(out_));
    variable.set(out_, out_.number(0, value.getType()));
    return g;
  }
  Value takeOrZero(Value value) {
    const Value g = take(value);
    return g ? g : out_.number(0, value.getType());
  }

  void undoAll(ArrayRef<Operation*> ops) {
    for (Operation* op : llvm::reverse(ops)) {
      out_.location = op->getLoc();
      if (isControl(op)) {
        undoControl(op);
      } else if (isa<BarrierOp, WarpBarrierOp>(op)) {
        const Values operands =
            llvm::map_to_vector(op->getOperands(), [&](Value operand) { return recall(operand); });
        out_.clone(*op)->setOperands(operands);
      } else if (const ElementAccess access(op); access.buffer) {
        if (shadows_.contains(access.buffer) && isInexact(dtypeOf(access.type)))
          undoAccess(op, access);
      } else if (op->getNumResults() == 1 && !isBuffer(op->getResult(0))) {
        if (const Value g = take(op->getResult(0))) undoValue(op, g);
      }
    }
  }

  /// Many threads may have read one element, or stored one value to it.
  void undoAccess(Operation* op, const ElementAccess& access) {
    const Value shadow = shadows_[access.buffer];
    auto atomic = dyn_cast<AtomicOp>(op);
    if (isa<LoadOp>(op)) {
      if (const Value g = take(op->getResult(0))) update("add", g, shadow, recall(access.address));
    } else if (atomic && atomic.getFunction() == "add") {
      credit(atomic.getValue(), out_.make<LoadOp>(access.type, shadow, recall(access.address)));
    } else {
      if (!op->use_empty())
        throw Refusal{op->getLoc(),
                      "the gradient of a kernel cannot be reversed in its turn. Take the outer "
                      "derivative with jvp"};
      credit(op->getOperand(0),
             update("astype", out_.number(0, access.type), shadow, recall(access.address)));
    }
  }

  void undoValue(Operation* op, Value g) {
    if (auto shuffle = dyn_cast<ShuffleOp>(op))
      return credit(shuffle.getValue(), unshuffled(shuffle, g));
    const auto isWanted = llvm::map_to_vector(op->getOperands(), std::cref(isActive_));
    const Values amounts =
        cotangentsOfOperands(out_, op, g, isWanted, [&](Value value) { return recall(value); });
    for (auto [operand, amount] : llvm::zip(op->getOperands(), amounts)) credit(operand, amount);
  }

  /// Several lanes may have taken from one, so they add up in shared memory.
  Value unshuffled(ShuffleOp shuffle, Value g) {
    const int64_t bytes = bytesOf(dtypeOf(g.getType()));
    Value& sums = exchanges_[g.getType()];
    if (!sums) {
      Emitter start(&body_.front());
      sums = start.make<SharedOp>(start.getType<BufferType>(),
                                  start.index(bytes * abi::kMostBlockThreads));
      moreSharedBytes_ += bytes * abi::kMostBlockThreads;
    }
    const Value members = recall(shuffle.getMembers());
    const Value thread = flatIndex().first;
    const Value lane = out_.map(Elementwise::BitwiseAnd,
                                {recall(shuffle.getLane()), out_.index(abi::kWarpThreads - 1)});
    const Value source = out_.plus(
        out_.map(Elementwise::BitwiseAnd, {thread, out_.index(-abi::kWarpThreads)}), lane);
    const Value own = out_.times(thread, out_.index(bytes));
    out_.make<StoreOp>(out_.like(g, 0), sums, own);
    out_.make<WarpBarrierOp>(members);
    update("add", g, sums, out_.times(source, out_.index(bytes)));
    out_.make<WarpBarrierOp>(members);
    return out_.make<LoadOp>(g.getType(), sums, own);
  }

  void undoControl(Operation* op) {
    const auto matters = [&](Operation* inner) {
      return isa<BarrierOp, WarpBarrierOp>(inner) ||
             shadows_.contains(ElementAccess(inner).buffer) ||
             llvm::any_of(inner->getResults(), std::cref(isActive_));
    };
    if (!anyWithin(op, matters)) return;
    const auto active = llvm::filter_to_vector(op->getResults(), std::cref(isActive_));
    const Values last =
        llvm::map_to_vector(active, [&](Value result) { return takeOrZero(result); });
    const auto undoBlock = [&](Block& block, ValueRange seeds) {
      const SmallVector<Operation*> ops = operationsOf(block);
      tape_.pair(&block, out_.getInsertionBlock());
      Block* outer = std::exchange(undone_, &block);
      for (auto [result, g] : llvm::zip(active, seeds))
        credit(passedOnBy(block)[result.getResultNumber()], g);
      undoAll(ops);
      undone_ = outer;
      Values first;
      for (const OpResult result : active) {
        if (isLoop(op)) first.push_back(takeOrZero(carriedBy(op)[result.getResultNumber()]));
      }
      return first;
    };
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      out_.branch(
          recall(branch.getCondition()), [&] { return undoBlock(*branch.thenBlock(), last); },
          [&] { return undoBlock(*branch.elseBlock(), last); });
      return;
    }
    const scf::ForOp back = out_.forLoop(recall(countOf(op)), last, [&](Value, ValueRange carried) {
      return undoBlock(bodyOf(op), carried);
    });
    for (auto [result, g] : llvm::zip(active, back->getResults()))
      credit(initialOf(op)[result.getResultNumber()], g);
  }

  ThreadKernelOp kernel_;
  Block& body_;
  SmallVector<Operation*> forward_;
  Activity isActive_;
  ThreadTape tape_;
  Emitter out_;
  Block* undone_ = &body_;
  llvm::MapVector<Value, Value> shadows_;
  llvm::DenseMap<Value, Value> cotangents_;
  llvm::DenseMap<Value, Variable> variables_;
  llvm::DenseMap<Type, Value> exchanges_;
  int64_t moreSharedBytes_ = 0;
};

/// Of the forward pass, only what leads to a value that is needed runs again.
void prune(ThreadKernelOp kernel, size_t inputCount) {
  dropUnused(kernel, ValueRange(inputsOf(kernel).take_front(inputCount)));
  kernel.walk([&](AtomicOp atomic) {
    if (atomic->removeAttr(kForwardAttribute) && !atomic->use_empty()) {
      throw Refusal{atomic.getLoc(),
                    "the gradient depends on the result of an atomic operation, which differs from "
                    "run to run"};
    }
  });
}

}  // namespace

ReversedThread reverseThread(ThreadKernelOp original, ArrayRef<bool> isActive) {
  ReversedThread result{.kernel = original.clone()};
  ThreadKernelOp kernel = *result.kernel;
  Block& body = *kernel.getBody();
  llvm::MapVector<Value, Value> adjoints;
  for (auto [position, isWanted] : llvm::enumerate(isActive)) {
    const Value adjoint = body.addArgument(BufferType::get(kernel.getContext()), kernel.getLoc());
    if (isWanted) adjoints[inputsOf(kernel)[position]] = adjoint;
  }
  body.addArgument(IndexType::get(kernel.getContext()), kernel.getLoc());
  for (const scf::WhileOp loop : allIn<scf::WhileOp>(kernel.getBodyRegion())) addCounter(loop);
  kernel.walk([](AtomicOp atomic) {
    atomic->setAttr(kForwardAttribute, UnitAttr::get(atomic.getContext()));
  });
  Operation* turn = Emitter(&body.back()).make<FenceOp>();
  result.moreSharedBytes = ThreadReverser(kernel, adjoints).run();
  dropUnused(kernel, ValueRange(inputsOf(kernel).take_front(isActive.size())));
  result.measuring = lowerTape(kernel, turn);
  turn->erase();
  prune(kernel, isActive.size());
  if (result.measuring) prune(*result.measuring, isActive.size());
  return result;
}

}  // namespace nf::autodiff
