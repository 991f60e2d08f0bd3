#include "autodiff/tape.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/extent.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

/// On the function: how many channels it has.
constexpr StringLiteral kChannelsAttribute = "nf.channels";

bool isConstant(Value value) {
  return isa_and_present<arith::ConstantOp, ConstantOp, UndefinedOp>(value.getDefiningOp());
}

void eraseDeadOperationsIn(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region& region : op.getRegions()) {
      for (Block& inner : region) eraseDeadOperationsIn(inner);
    }
    if (isOpTriviallyDead(&op)) op.erase();
  }
}

std::optional<int64_t> exampleOf(Value index, llvm::DenseMap<Value, int64_t>& known) {
  if (const auto found = known.find(index); found != known.end()) return found->second;
  Operation* op = index.getDefiningOp();
  if (op == nullptr) return std::nullopt;
  if (auto constant = dyn_cast<arith::ConstantIndexOp>(op)) return constant.value();
  if (auto example = op->getAttrOfType<IntegerAttr>(kExampleAttribute)) return example.getInt();
  auto map = dyn_cast<MapOp>(op);
  const bool isMaximum = map && map.getOp() == Elementwise::Maximum;
  if (!isMaximum && !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) return std::nullopt;
  const std::optional<int64_t> a = exampleOf(op->getOperand(0), known);
  if (!a) return std::nullopt;
  const std::optional<int64_t> b = exampleOf(op->getOperand(1), known);
  if (!b) return std::nullopt;
  if (isMaximum) return known[index] = std::max(*a, *b);
  const auto sum = isa<arith::AddIOp>(op) ? ExtentOp::Add : ExtentOp::Subtract;
  return known[index] = fold(isa<arith::MulIOp>(op) ? ExtentOp::Multiply : sum, *a, *b);
}

}  // namespace

PopOp popOf(PushOp push) {
  for (Operation* user : push.getStack().getUsers()) {
    if (auto pop = dyn_cast<PopOp>(user)) return pop;
  }
  return nullptr;
}

void erasePair(PushOp push) {
  Operation* stack = push.getStack().getDefiningOp();
  for (Operation* user : llvm::to_vector(stack->getUsers())) user->erase();
  stack->erase();
}

void pruneTape(DerivativeOp derivative) {
  for (Block& block : derivative.getReverse()) eraseDeadOperationsIn(block);
  for (const PushOp push : allIn<PushOp>(derivative.getPrimal())) {
    if (!popOf(push)) erasePair(push);
  }
  eraseDeadOperationsIn(bodyOf(derivative));
}

llvm::DenseSet<Value> findPushedFrom(Region& region) {
  Values pending;
  for (PushOp push : allIn<PushOp>(region)) pending.push_back(push.getValue());
  llvm::DenseSet<Value> seen;
  while (!pending.empty()) {
    const Value value = pending.pop_back_val();
    Operation* op = value.getDefiningOp();
    if (seen.insert(value).second && op != nullptr && op->getNumRegions() == 0) {
      llvm::append_range(pending, op->getOperands());
    }
  }
  return seen;
}

Tape::Tape(DerivativeOp derivative) : derivative_(derivative) {
  for (Block& block : derivative.getReverse()) pair(&bodyOf(derivative), &block);
  for (PushOp push : allIn<PushOp>(derivative.getPrimal())) {
    Operation* reverse = popOf(push);
    for (Operation* op = push; !partners_.contains(op->getBlock()); op = op->getParentOp()) {
      pair(op->getBlock(), reverse->getBlock());
      reverse = reverse->getParentOp();
    }
  }
}

Value Tape::save(Emitter& out, Value value, ValueRange extents) {
  Emitter forward(derivative_);
  const Value stack = forward.make<StackOp>(forward.getType<StackType>());
  forward.setInsertionPointAfterValue(value);
  forward.location = isa<OpResult>(value) ? value.getLoc() : out.location;
  forward.make<PushOp>(stack, value);
  return out.make<PopOp>(value.getType(), stack, extents);
}

Value Tape::recall(Value value) {
  if (!isDefinedIn(derivative_, value)) return value;
  if (const Value known = recalled_.lookup(value)) return known;
  Block* reverse = partnerOf(value.getParentBlock());
  Emitter out(derivative_);
  out.location = value.getLoc();
  out.setInsertionPointToStart(reverse);
  if (isConstant(value)) return recalled_[value] = out.clone(*value.getDefiningOp())->getResult(0);
  if (value == counterOf(value.getParentBlock()))
    return recalled_[value] = iterationIn(out, reverse);
  return recalled_[value] = save(out, value);
}

Value Tape::recallContents(Memory& memory, Value buffer, Operation* point) {
  if (memory.isLasting(buffer, point)) return recall(buffer);
  Emitter out(memory.widestConstantScope(buffer, point));
  const Value bytes = memory.sizeOf(out, buffer);
  explain(point->getLoc(), "an array is saved for the gradient: " + describeBytes(bytes));
  return recall(out.make<CopyOp>(buffer.getType(), buffer, bytes, bytes));
}

Value Tape::iterationIn(Emitter& out, Block* reverse) {
  const Value last = out.minus(countOf(reverse->getParentOp()), out.index(1));
  return out.minus(last, counterOf(reverse));
}

IntegerAttr Tape::newChannel(Operation* near) {
  auto function = near->getParentOfType<func::FuncOp>();
  const auto count = function->getAttrOfType<IntegerAttr>(kChannelsAttribute);
  const IntegerAttr next = Builder(near).getI64IntegerAttr(count ? count.getInt() + 1 : 1);
  function->setAttr(kChannelsAttribute, next);
  return next;
}

std::string describeBytes(Value bytes) {
  llvm::DenseMap<Value, int64_t> examples;
  const std::optional<int64_t> known = exampleOf(bytes, examples);
  return known ? std::to_string(*known) + " bytes" : "bytes that depend on the run";
}

}  // namespace nf::autodiff
