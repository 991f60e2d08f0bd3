#include "codegen/point_writer.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "codegen/lookups.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

int64_t wordsFor(Value argument) {
  return isa<BufferType>(argument.getType())
             ? 1
             : std::max(bytesOf(dtypeOf(argument.getType())) / 8, 1);
}

}  // namespace

int64_t PointWriter::wordCount(KernelOp kernel) {
  int64_t count = kernel.getRank();
  for (const Value argument : kernel.getBody()->getArguments()) count += wordsFor(argument);
  return count;
}

PointWriter::PointWriter(OpBuilder& builder, KernelOp kernel, const Pointer& words)
    : builder_(builder), body_(*kernel.getBody()) {
  int64_t next = 0;
  while (next < kernel.getRank()) reciprocals_.push_back((words + (8 * next++)).load(DType::Int64));
  for (const BlockArgument argument : body_.getArguments()) {
    const Pointer word = words + (8 * std::exchange(next, next + wordsFor(argument)));
    if (isa<BufferType>(argument.getType())) {
      buffers_[argument] = word.loadPointer();
    } else if (argument.getArgNumber() < kernel.getRank()) {
      extents_.push_back(word.load(DType::Int64));
    } else {
      arguments_[argument] = word.load(dtypeOf(argument.getType()));
    }
  }
}

void PointWriter::moveTo(size_t first, size_t count, Num position) {
  if (count == 0) return;
  for (size_t loop = first + count - 1; loop > first; --loop) {
    const Num outer = highProduct(position, reciprocals_[loop]);
    const Num rest = position - outer * extents_[loop];
    const Num isShort = rest >= extents_[loop];
    arguments_[body_.getArgument(loop)] = select(isShort, rest - extents_[loop], rest);
    position = outer + isShort.to(DType::Int64);
  }
  arguments_[body_.getArgument(first)] = position;
}

PointWriter::Values PointWriter::compute() {
  Values values = arguments_;
  run(body_, values);
  return values;
}

/// Gives what the block yields.
Nums PointWriter::run(Block& block, Values& values) {
  for (Operation& op : block) {
    const Nums in =
        llvm::map_to_vector<4>(op.getOperands(), [&](Value value) { return values.lookup(value); });
    if (isa<scf::YieldOp>(op)) return in;
    if (auto choice = dyn_cast<scf::IfOp>(op)) {
      const Nums results = branch(
          in[0], [&] { return run(*choice.thenBlock(), values); },
          [&] { return run(*choice.elseBlock(), values); });
      for (auto [value, number] : llvm::zip(op.getResults(), results)) values[value] = number;
    } else if (op.getNumResults() == 1) {
      values[op.getResult(0)] = evaluate(op, in);
    }
  }
  return {};
}

Num PointWriter::evaluate(Operation& op, const Nums& in) const {
  if (const Num known = emitScalarOperation(builder_, op, in)) return known;
  const DType dtype = dtypeOf(op.getResult(0).getType());
  if (isa<PositionOp>(op)) return in[0];
  if (isa<UndefinedOp>(op)) return Num::integer(builder_, 0, dtype);
  const Pointer place = buffer(op.getOperand(0)) + in[1];
  if (auto search = dyn_cast<BisectOp>(op))
    return bisect(place, in[2], in[3], in[4], search.getRight());
  return (isa<LoadAtOp>(op) ? place + in[2] : place).load(dtype);
}

void PointWriter::store(const Values& values) const {
  for (Operation& op : body_) {
    if (auto plain = dyn_cast<StoreOp>(op)) {
      (buffer(plain.getBuffer()) + values.lookup(plain.getAddress()))
          .store(values.lookup(plain.getValue()));
    } else if (auto update = dyn_cast<UpdateAtOp>(op)) {
      const Places place{buffer(update.getBuffer()) + values.lookup(update.getAddress()),
                         Step::of(builder_, 0), values.lookup(update.getOffset()), 1};
      updateAt(place, dtypeOf(update.getElementType()), elementwiseNamed(update.getFunction()),
               values.lookup(update.getValue()));
    }
  }
}

}  // namespace nf::codegen
