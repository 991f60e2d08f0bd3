#include "staging/statement_writer.h"

#include "dialect/builders.h"
#include "runtime/routine.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;

/// The IR has no dimensions of extent 1.
SmallVector<Value> StatementWriter::extentsOf(const Layout& layout) {
  SmallVector<Value> extents;
  for (const Extent extent : layout.extents) {
    if (extent != 1) extents.push_back(numberOf(extent, Role::Extent));
  }
  return extents;
}

Value StatementWriter::bytesIn(const Layout& layout) {
  return denseLayout(builder_, extentsOf(layout), layout.dtype).bytes;
}

/// Equal layouts must give the same operation, which is how the passes know that they are equal.
Value StatementWriter::writeLayout(const Buffer& buffer, const Layout& layout) {
  const Value offset = bytesValueOf(layout.offset, layout.dtype);
  const SmallVector<Value> extents = extentsOf(layout);
  SmallVector<Value> strides;
  for (int dim = 0; dim < layout.extents.size() && !layout.dense; ++dim) {
    if (layout.extents[dim] != 1)
      strides.push_back(bytesValueOf(layout.strides[dim], layout.dtype));
  }
  const Type type = builder_.getType<ViewType>(std::ssize(extents), typeOf(layout.dtype));
  const Value memory = bufferOf(buffer);
  std::vector<const void*> key = {builder_.getBlock(), type.getAsOpaquePointer(), memory.getImpl(),
                                  offset.getImpl()};
  for (const Value value : llvm::concat<const Value>(extents, strides))
    key.push_back(value.getImpl());

  Value& view = layouts_[key];
  if (view) return view;
  const Layout& own = buffer.layout;
  const bool whole = layout.dense && own.dense && layout.offset == 0 && layout.dtype == own.dtype &&
                     extents == extentsOf(own);
  if (layout.dense) strides = denseLayout(builder_, extents, layout.dtype).strides;
  return view = ViewOp::create(builder_, location_, type, memory, offset, extents, strides, whole,
                               !layout.distinct);
}

/// `view` broadcast to the loops. Its axes line up with the last ones of `loops`.
Value StatementWriter::writeView(const View& view, const LoopMap& loops) {
  const Layout& layout = view.layout();
  const Value root = writeLayout(*view.buffer, layout);
  SmallVector<Value> starts;
  SmallVector<Value> steps;
  SmallVector<int32_t> axes;
  bool isIdentity = llvm::equal(root.getDefiningOp<ViewOp>().getExtents(), loops.extents);
  for (int dim = 0; dim < view.terms.size(); ++dim) {
    if (layout.extents[dim] == 1) continue;
    const Term& term = view.terms[dim];
    const bool isFixed = term.axis == Term::kFixed || view.shape[term.axis] == 1;
    const int loop =
        isFixed ? -1 : loops.loopOfAxis[loops.loopOfAxis.size() - view.rank() + term.axis];
    isIdentity &= loop == std::ssize(axes) && term.start == 0 && term.step == 1;
    starts.push_back(numberOf(term.start, Role::Start));
    steps.push_back(numberOf(loop < 0 ? 0 : term.step, Role::Step));
    axes.push_back(loop);
  }
  if (isIdentity) return root;
  const Type type = builder_.getType<ViewType>(std::ssize(loops.extents), typeOf(layout.dtype));
  return ReindexOp::create(builder_, location_, type, root, loops.extents, starts, steps, axes);
}

StatementWriter::LoopMap StatementWriter::loopsOver(const View& view, const Axes& order) {
  LoopMap loops{{}, Axes(view.rank(), -1)};
  for (const int axis : order) {
    loops.loopOfAxis[axis] = static_cast<int>(loops.extents.size());
    loops.extents.push_back(numberOf(view.shape[axis], Role::Extent));
  }
  return loops;
}

StatementWriter::LoopMap StatementWriter::loopsInMemoryOrder(const View& view) {
  Axes order;
  for (const Term& term : view.terms) {
    if (term.axis != Term::kFixed && view.shape[term.axis] != 1) order.push_back(term.axis);
  }
  return loopsOver(view, order);
}

Value StatementWriter::map(Elementwise op, ValueRange inputs, DType result) {
  Type type = typeOf(result);
  if (auto value = dyn_cast<RankedTensorType>(inputs.front().getType())) type = value.clone(type);
  return MapOp::create(builder_, location_, type, StringRef(infoOf(op).name), inputs);
}

Value StatementWriter::converted(Value value, DType dtype) {
  return elementTypeOf(value.getType()) == typeOf(dtype) ? value
                                                         : map(Elementwise::Cast, value, dtype);
}

Value StatementWriter::writeOperand(const Operand& operand, const LoopMap& loops, DType dtype) {
  const Type type = valueType(std::ssize(loops.extents), typeOf(operand.dtype()));
  if (operand.isScalar()) {
    return converted(SplatOp::create(builder_, location_, type, scalarOf(operand), loops.extents),
                     dtype);
  }
  return converted(ReadOp::create(builder_, location_, type, writeView(operand.view, loops)),
                   dtype);
}

Value StatementWriter::writeMap(const Statement& statement, const LoopMap& loops) {
  const Action& action = statement.action;
  const Typing typing = infoOf(action.op).typing;
  SmallVector<Value, 3> inputs;
  for (const Operand& operand : statement.operands()) {
    const bool isCondition = typing == Typing::Choice && inputs.empty();
    inputs.push_back(writeOperand(operand, loops, isCondition ? DType::Bool : action.dtype));
  }
  if (action.op == Elementwise::Cast || action.op == Elementwise::Positive) return inputs.front();
  return map(action.op, inputs, resultType(typing, action.dtype));
}

Value StatementWriter::writeValue(const Statement& statement, const LoopMap& loops) {
  const Action& action = statement.action;
  const Operand& source = statement.slots.front();
  const Type type = valueType(std::ssize(loops.extents), typeOf(statement.destination.dtype()));
  switch (action.kind) {
    case Action::Kind::Iota:
      return IotaOp::create(builder_, location_, type, loops.extents.front());
    case Action::Kind::Roll:
      return RollOp::create(builder_, location_, type, writeOperand(source, loops, action.dtype),
                            numberOf(action.shift, Role::Start), loops.loopOfAxis[action.axis]);
    case Action::Kind::Reduce:
      return ReduceOp::create(
          builder_, location_, type, StringRef(infoOf(action.reduction).name),
          writeOperand(source, loopsInAxisOrder(source.view), action.dtype), action.reducedAxes,
          action.nest == Nest::Columns,
          isOrdered(action.reduction) ? builder_.getStringAttr(infoOf(action.op).name) : nullptr);
    case Action::Kind::Gather: {
      const Value offsets = writeOperand(statement.slots[1], loops, DType::Int64);
      return GatherOp::create(builder_, location_, type, writeView(source.view, loops), offsets);
    }
    case Action::Kind::Search: {
      const Value keys = writeOperand(statement.slots[1], loops, action.dtype);
      return SearchOp::create(builder_, location_, type, writeAllAxes(source.view), keys,
                              action.op == Elementwise::LessEqual);
    }
    default: return converted(writeMap(statement, loops), statement.destination.dtype());
  }
}

void StatementWriter::writeRoutine(const Statement& statement) {
  SmallVector<Value> views;
  for (const Operand& operand : statement.operands()) views.push_back(writeAllAxes(operand.view));
  views.push_back(writeAllAxes(statement.destination));
  const Routine& routine = routineAt(statement.action.routine);
  RoutineOp::create(builder_, location_, routine.name, statement.action.routine,
                    statement.destination.rank() - routine.operands.back().core.size(), views);
}

void StatementWriter::writeScatter(const Statement& statement) {
  const View& destination = statement.destination;
  Axes order;
  for (int axis = 0; axis < destination.rank(); ++axis) {
    if (destination.shape[axis] != 1) order.push_back(axis);
  }
  const LoopMap loops = loopsOver(destination, order);
  const Action& action = statement.action;
  const Value value = writeOperand(statement.slots[0], loops, action.dtype);
  const Value offsets = writeOperand(statement.slots[1], loops, DType::Int64);
  ScatterOp::create(builder_, location_, StringRef(infoOf(action.op).name), value, offsets,
                    writeView(destination, loops), action.nest == Nest::Map);
}

void StatementWriter::write(const Statement& statement) {
  const Action& action = statement.action;
  if (action.kind == Action::Kind::Routine) return writeRoutine(statement);
  if (action.kind == Action::Kind::Scatter) return writeScatter(statement);
  const View& destination = statement.destination;
  const LoopMap loops = action.reduction == Reduction::Scan ? loopsInAxisOrder(destination)
                                                            : loopsInMemoryOrder(destination);
  const Value value = writeValue(statement, loops);
  WriteOp::create(builder_, location_, value, writeView(destination, loops));
}

}  // namespace nf::staging
