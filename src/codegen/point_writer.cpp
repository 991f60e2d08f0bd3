#include "codegen/point_writer.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "codegen/lookups.h"
#include "dialect/threads.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

int64_t wordsFor(Value argument) {
  return isa<BufferType>(argument.getType()) ? 1 : wordsOf(dtypeOf(argument.getType()));
}

/// No access is wider than 16 bytes.
int alignmentOf(int bytes, int count) { return std::min(bytes * count, 16); }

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

PointWriter::Values PointWriter::computeAt(const Num& position, const Values& loaded) {
  moveTo(0, 1, position);
  Values values = arguments_;
  values.insert_range(loaded);
  run(body_, values);
  return values;
}

bool PointWriter::isLinear() const {
  return extents_.size() == 1 &&
         llvm::none_of(body_,
                       llvm::IsaPred<scf::IfOp, arith::SelectOp, LoadAtOp, UpdateAtOp, BisectOp>);
}

Num PointWriter::hasAlignedRuns(int count) {
  const Values first = computeAt(Num::integer(builder_, 0));
  const Values second = computeAt(Num::integer(builder_, 1));
  Num all = Num::integer(builder_, 1, DType::Bool);
  for (Operation& op : body_) {
    const ElementAccess access(&op);
    if (!access.buffer) continue;
    const int bytes = bytesOf(dtypeOf(access.type));
    const Num step = second.lookup(access.address) - first.lookup(access.address);
    const Num start = (buffer(access.buffer) + first.lookup(access.address)).address();
    const Num isRun = step == bytes & (start & (alignmentOf(bytes, count) - 1)) == 0;
    all = all & (isa<LoadOp>(op) ? isRun | step == 0 : isRun);
  }
  return all;
}

void PointWriter::runTogether(const Num& first, int count) {
  const Values start = computeAt(first);
  const Values next = computeAt(first + 1);
  const auto placeOf = [&](const ElementAccess& access) {
    return buffer(access.buffer) + start.lookup(access.address);
  };
  const auto runOf = [&](const ElementAccess& access) {
    return placeOf(access).aligned(alignmentOf(bytesOf(dtypeOf(access.type)), count));
  };
  std::vector<Values> points(count);
  for (LoadOp load : body_.getOps<LoadOp>()) {
    const ElementAccess access(load);
    const DType dtype = dtypeOf(access.type);
    const Num all = branch(
        next.lookup(access.address) == start.lookup(access.address),
        [&] { return Nums{placeOf(access).load(dtype).broadcast(count)}; },
        [&] { return Nums{runOf(access).loadRun(dtype, count)}; })[0];
    for (int point = 0; point < count; ++point) points[point][load] = all.shuffle(point);
  }
  for (int point = 0; point < count; ++point)
    points[point] = computeAt(first + point, points[point]);
  for (StoreOp store : body_.getOps<StoreOp>()) {
    const auto each = llvm::map_to_vector(
        points, [&](const Values& values) { return values.lookup(store.getValue()); });
    runOf(ElementAccess(store)).storeRun(Num::fromLanes(each));
  }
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
    } else if (op.getNumResults() == 1 && !values.contains(op.getResult(0))) {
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
