#include "codegen/thread_writer.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "runtime/thread_abi.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

/// Both sides of a branch that costs no more than this are computed.
constexpr int kMostSpeculated = 16;

DType dtypeInCode(Type type) { return isa<BufferType>(type) ? DType::Int64 : dtypeOf(type); }

bool isWorthSpeculating(scf::IfOp branch) {
  int cost = 0;
  branch.walk([&](Operation* op) {
    if (auto map = dyn_cast<MapOp>(op)) cost += infoOf(map.getOp()).cost;
    if (isLoop(op)) cost += kMostSpeculated + 1;
  });
  return cost <= kMostSpeculated && isMemoryEffectFree(branch);
}

/// As one of the operations that keep 64-bit integers linear.
std::optional<Elementwise> asArithmetic(Operation& op) {
  using enum Elementwise;
  if (isa<arith::AddIOp>(op)) return Add;
  if (isa<arith::SubIOp>(op)) return Subtract;
  if (isa<arith::MulIOp>(op)) return Multiply;
  auto map = dyn_cast<MapOp>(op);
  const bool isIt = map && dtypeOf(map.getType()) == DType::Int64 &&
                    dtypeOf(map.getInputs().front().getType()) == DType::Int64 &&
                    llvm::is_contained({Add, Subtract, Multiply, Cast}, map.getOp());
  return isIt ? std::optional(map.getOp()) : std::nullopt;
}

}  // namespace

ThreadWriter::ThreadWriter(OpBuilder& builder, ThreadKernelOp kernel, const Pointer& words)
    : builder_(builder), kernel_(kernel), nextWord_(words) {
  for (const ThreadArgument kind : {ThreadArgument::GridExtent, ThreadArgument::BlockExtent}) {
    for (int axis = 0; axis < 3; ++axis) argument(kind, axis) = takeWord();
  }
  nextWord_ = words + int64_t{sizeof(abi::LaunchSizes)};
  for (const Value input : inputsOf(kernel)) {
    if (!isa<BufferType>(input.getType())) values_[input] = takeWord(dtypeOf(input.getType()));
  }
  for (const Value input : inputsOf(kernel)) {
    if (isa<BufferType>(input.getType()))
      memory_[input] = std::exchange(nextWord_, nextWord_ + 8).loadPointer();
  }
}

Num ThreadWriter::takeWord(DType dtype) {
  return std::exchange(nextWord_, nextWord_ + (8 * wordsOf(dtype))).load(dtype);
}

Lanes ThreadWriter::get(Value value) {
  return memory_.contains(value) ? addressOf(value) : values_.lookup(value);
}

ThreadWriter::Place ThreadWriter::placeOf(const ElementAccess& access) {
  const Lanes address = get(access.address);
  if (memory_.contains(access.buffer)) return {memory_[access.buffer], address};
  const Lanes start = get(access.buffer);
  return start.isUniform() ? Place{Pointer::at(start.all()), address}
                           : Place{Pointer::at(integer(0)), start + address};
}

SmallVector<Lanes, 0> ThreadWriter::writeBlock(Block& block) {
  for (Operation& op : block.without_terminator()) write(op);
  return llvm::map_to_vector<0>(block.back().getOperands(),
                                [&](Value value) { return get(value); });
}

void ThreadWriter::write(Operation& op) {
  if (writeOwn(op)) return;
  if (auto branch = dyn_cast<scf::IfOp>(op)) return writeBranch(branch);
  if (isLoop(&op)) return writeLoop(&op);
  if (auto check = dyn_cast<FailIfOp>(op))
    return fail(numberOf(check.getCondition()), check.getFailure(), {});
  if (auto store = dyn_cast<StoreOp>(op)) {
    const auto [base, offset] = placeOf(ElementAccess(&op));
    return offset.store(base, numberOf(store.getValue()), mask_);
  }
  const Lanes result = evaluate(op);
  values_[op.getResult(0)] = result;
}

Lanes ThreadWriter::evaluate(Operation& op) {
  const DType dtype = dtypeInCode(op.getResult(0).getType());
  if (auto check = dyn_cast<CheckIndexOp>(op)) return checkedIndex(check);
  if (isa<LoadOp>(op)) {
    const auto [base, offset] = placeOf(ElementAccess(&op));
    return offset.load(base, dtype, mask_);
  }
  if (const std::optional<Elementwise> function = asArithmetic(op)) {
    Lanes a = get(op.getOperand(0));
    if (function == Elementwise::Cast) return a;
    const Lanes b = get(op.getOperand(1));
    if (function == Elementwise::Multiply) return a * b;
    return function == Elementwise::Add ? a + b : a - b;
  }
  Nums in =
      llvm::map_to_vector<4>(op.getOperands(), [&](Value operand) { return numberOf(operand); });
  // The code of some operations takes its width from the first operand.
  if (llvm::any_of(in, [](const Num& one) { return one.lanes() > 1; }))
    in[0] = in[0].broadcast(mask_.lanes());
  const Num result = emitScalarOperation(builder_, op, in);
  return result ? result : Num::integer(builder_, 0, dtype);
}

void ThreadWriter::fail(const Num& condition, int64_t failure, ArrayRef<Lanes> values) {
  const Num failing = mask_ ? mask_ & condition : condition;
  failIf(any(failing), failure, [&] {
    SmallVector<Lanes, 0> all(values);
    all.resize(2, integer(0));
    for (const ThreadArgument kind : {ThreadArgument::BlockIndex, ThreadArgument::ThreadIndex}) {
      for (int axis = 0; axis < 3; ++axis) all.push_back(argument(kind, axis));
    }
    const Num lane = mask_ ? firstTrue(failing) : Num();
    return llvm::map_to_vector<4>(all, [&](const Lanes& one) { return one.all().lane(lane); });
  });
}

/// The lanes that are off are often out of range, at a border. The others then still make a run.
Lanes ThreadWriter::checkedIndex(CheckIndexOp check) {
  const Lanes index = get(check.getIndex());
  const Num extent = numberOf(check.getExtent());
  const auto wrapped = [=] {
    const Num all = index.all();
    return select(all < 0, all + extent, all);
  };
  const bool staysLinear = index.isLinear() && extent.lanes() == 1;
  const auto unusual = [&] {
    const Num result = wrapped();
    fail(result.as(DType::UInt64) >= extent.as(DType::UInt64), check.getFailure(), {index, extent});
    return Nums{staysLinear ? ~any(mask_ & index.all() < 0) : result};
  };
  const auto usual = [&] {
    return Nums{staysLinear ? Num::integer(builder_, 1, DType::Bool)
                            : index.all().broadcast(std::max(index.all().lanes(), extent.lanes()))};
  };
  const Num outcome = branch(~index.areSurelyBelow(extent), unusual, usual, Expect::Otherwise)[0];
  return staysLinear ? index.provided(outcome, wrapped) : Lanes(outcome);
}

Nums ThreadWriter::shaped(ArrayRef<Lanes> values, ValueRange targets) {
  Nums numbers;
  for (auto [value, target] : llvm::zip(values, targets)) {
    numbers.push_back(mask_ && varies(target) ? value.all().broadcast(mask_.lanes()) : value.all());
  }
  return numbers;
}

void ThreadWriter::define(ValueRange targets, ArrayRef<Num> numbers) {
  for (auto [target, number] : llvm::zip(targets, numbers)) values_[target] = number;
}

Nums ThreadWriter::masked(const Num& mask, function_ref<Nums()> body) {
  const Num outer = std::exchange(mask_, mask);
  Nums results = body();
  mask_ = outer;
  return results;
}

void ThreadWriter::writeBranch(scf::IfOp op) {
  const Num condition = numberOf(op.getCondition());
  const auto side = [&](Block* block) { return shaped(writeBlock(*block), op.getResults()); };
  const bool isSpeculated = mask_ && isWorthSpeculating(op);
  if (condition.lanes() == 1 && !isSpeculated) {
    return define(op.getResults(), branch(
                                       condition, [&] { return side(op.thenBlock()); },
                                       [&] { return side(op.elseBlock()); }));
  }
  const auto ifAny = [&](const Num& takesIt, Block* block) {
    if (isSpeculated || block->without_terminator().empty()) return side(block);
    const Num mask = mask_ & takesIt;
    const auto blanks = [&] {
      return llvm::map_to_vector<4>(op.getResultTypes(), [&](Type type) {
        return Num::integer(builder_, 0, dtypeInCode(type), mask.lanes());
      });
    };
    return branch(any(mask), [&] { return masked(mask, [&] { return side(block); }); }, blanks);
  };
  const Nums first = ifAny(condition, op.thenBlock());
  const Nums second = ifAny(~condition, op.elseBlock());
  for (auto [result, a, b] : llvm::zip(op.getResults(), first, second))
    values_[result] = select(condition, a, b);
}

/// The state is what the loop carries, a counter, and which lanes go on. Those that have finished
/// keep their values.
void ThreadWriter::writeLoop(Operation* loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  const Value control = counted ? counted.getUpperBound()
                                : Value(cast<scf::WhileOp>(loop).getConditionOp().getCondition());
  const bool diverges = mask_ && varies(control);
  const Num count = counted ? numberOf(control) : Num();
  Nums state =
      shaped(llvm::map_to_vector<0>(initialOf(loop), [&](Value value) { return get(value); }),
             loop->getResults());
  const Num starts = counted ? count > 0 : Num::integer(builder_, 1, DType::Bool);
  state.append({integer(0), diverges ? mask_ & starts : starts});
  const auto iteration = [&](Nums now) {
    const Num on = now.pop_back_val();
    const Num counter = now.pop_back_val();
    define(carriedBy(loop), now);
    if (counted) values_[counted.getInductionVar()] = counter;
    beginIteration(bodyOf(loop));
    return masked(diverges ? on : mask_, [&] {
      const SmallVector<Lanes, 0> passed = writeBlock(bodyOf(loop));
      Nums next = shaped(ArrayRef(passed).take_back(now.size()), loop->getResults());
      for (auto [fresh, old] : llvm::zip(next, now))
        fresh = diverges ? select(on, fresh, old) : fresh;
      const Num goesOn = counted ? counter + 1 < count : passed.front().all();
      next.append({counter + 1, diverges ? on & goesOn : goesOn});
      return next;
    });
  };
  define(loop->getResults(),
         whileLoop(state, [](const Nums& now) { return any(now.back()); }, iteration));
}

}  // namespace nf::codegen
