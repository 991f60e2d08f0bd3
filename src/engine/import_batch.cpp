#include "engine/import_batch.h"

#include <map>

#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::engine {
namespace {

using namespace mlir;
using namespace ir;

/// The loops of one statement, and which of them each axis of an array runs along.
struct LoopMap {
  SmallVector<Value> extents;
  Axes loopOfAxis;
};

class Importer {
 public:
  Importer(ModuleOp module, Batch& batch)
      : batch_(batch), builder_(module.getBodyRegion()), location_(builder_.getUnknownLoc()) {
    function_ =
        func::FuncOp::create(builder_, location_, "batch", builder_.getFunctionType({}, {}));
    block_ = function_.addEntryBlock();
    builder_.setInsertionPointToEnd(block_);
  }

  void run() {
    for (size_t i = 0; i < batch_.sizeCount() + batch_.otherNumberCount(); ++i) {
      block_->addArgument(builder_.getIndexType(), location_);
    }
    for (const Statement* statement : batch_.statements()) {
      for (const Operand& operand : statement->operands()) {
        if (operand.isScalar()) {
          scalars_[&operand] = block_->addArgument(typeOf(operand.dtype()), location_);
        }
      }
    }
    SmallVector<Value> results;
    for (const Batch::BufferUse& use : batch_.buffers()) {
      buffers_.push_back(importBuffer(use));
      if (use.survives && !use.pinned) results.push_back(buffers_.back());
    }
    for (const Statement* statement : batch_.statements()) importStatement(*statement);
    func::ReturnOp::create(builder_, location_, results);

    function_.setType(builder_.getFunctionType(block_->getArgumentTypes(), ValueRange(results)));
    SmallVector<DictionaryAttr> attributes(block_->getNumArguments());
    std::fill_n(attributes.begin(), batch_.sizeCount(),
                builder_.getDictionaryAttr(builder_.getNamedAttr(
                    kLeastAttribute, builder_.getI64IntegerAttr(Batch::kLeastSize))));
    function_.setAllArgAttrs(attributes);
  }

 private:
  Type typeOf(DType dtype) { return ir::typeOf(builder_.getContext(), dtype); }

  Value valueOf(Size size) {
    const std::pair key(size.argument, size.constant);
    if (auto found = sizes_.find(key); found != sizes_.end()) return found->second;
    if (size.argument == Size::kConstant)
      return sizes_[key] = indexConstant(builder_, size.constant);
    const Value argument = block_->getArgument(size.argument);
    if (size.constant == 0) return argument;
    return sizes_[key] =
               arith::AddIOp::create(builder_, location_, argument, constant(size.constant));
  }
  Value constant(int32_t value) { return valueOf({Size::kConstant, value}); }
  Value otherNumber(Size size) {
    if (size.argument != Size::kConstant) size.argument += static_cast<int32_t>(batch_.sizeCount());
    return valueOf(size);
  }

  /// The IR has no dimensions of extent 1.
  SmallVector<Value> extentsOf(const Layout& layout) {
    SmallVector<Value> extents;
    for (const Extent extent : layout.extents) {
      if (extent != 1) extents.push_back(valueOf(batch_.extent(extent)));
    }
    return extents;
  }

  Value importBuffer(const Batch::BufferUse& use) {
    const Type type = builder_.getType<BufferType>();
    const Value argument = use.stored ? block_->addArgument(type, location_) : Value();
    if (use.pinned) return argument;
    const Layout& layout = use.buffer->layout;
    const Value bytes = denseLayout(builder_, extentsOf(layout), layout.dtype).bytes;
    if (use.stored) return TakeOp::create(builder_, location_, type, argument, bytes);
    return AllocOp::create(builder_, location_, type, bytes);
  }

  /// Equal layouts must give the same operation, which is how the passes know that they are equal.
  Value importLayout(const Buffer& buffer, const Layout& layout) {
    const Value offset = otherNumber(batch_.bytes(layout.offset, layout.dtype));
    const SmallVector<Value> extents = extentsOf(layout);
    SmallVector<Value> strides;
    for (int dim = 0; dim < layout.extents.size() && !layout.dense; ++dim) {
      if (layout.extents[dim] == 1) continue;
      strides.push_back(otherNumber(batch_.bytes(layout.strides[dim], layout.dtype)));
    }
    const Type type = builder_.getType<ViewType>(std::ssize(extents), typeOf(layout.dtype));
    const Value memory = buffers_[buffer.marks.number];
    std::vector<const void*> key = {type.getAsOpaquePointer(), memory.getImpl(), offset.getImpl()};
    for (const Value value : llvm::concat<const Value>(extents, strides))
      key.push_back(value.getImpl());

    Value& view = layouts_[key];
    if (view) return view;
    const Layout& own = buffer.layout;
    const bool whole = layout.dense && own.dense && offset == constant(0) &&
                       layout.dtype == own.dtype && extents == extentsOf(own);
    if (layout.dense) strides = denseLayout(builder_, extents, layout.dtype).strides;
    return view =
               ViewOp::create(builder_, location_, type, memory, offset, extents, strides, whole);
  }

  /// `view` broadcast to the loops. Its axes line up with the last ones of `loops`.
  Value importView(const View& view, const LoopMap& loops) {
    const Layout& layout = view.layout();
    const Value root = importLayout(*view.buffer, layout);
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
      starts.push_back(valueOf(batch_.start(term.start)));
      steps.push_back(isFixed ? constant(0) : otherNumber(batch_.step(term.step)));
      isIdentity &=
          loop == std::ssize(axes) && starts.back() == constant(0) && steps.back() == constant(1);
      axes.push_back(loop);
    }
    if (isIdentity) return root;
    const Type type = builder_.getType<ViewType>(std::ssize(loops.extents), typeOf(layout.dtype));
    return ReindexOp::create(builder_, location_, type, root, loops.extents, starts, steps, axes);
  }

  LoopMap loopsOver(const View& view, const Axes& order) {
    LoopMap loops{{}, Axes(view.rank(), -1)};
    for (const int axis : order) {
      loops.loopOfAxis[axis] = static_cast<int>(loops.extents.size());
      loops.extents.push_back(valueOf(batch_.extent(view.shape[axis])));
    }
    return loops;
  }
  LoopMap loopsInAxisOrder(const View& view) { return loopsOver(view, cOrder(view.rank())); }
  LoopMap loopsInMemoryOrder(const View& view) {
    Axes order;
    for (const Term& term : view.terms) {
      if (term.axis != Term::kFixed && view.shape[term.axis] != 1) order.push_back(term.axis);
    }
    return loopsOver(view, order);
  }

  Value map(Elementwise op, ValueRange inputs, DType result) {
    const Type type = valueType(rankOf(inputs.front().getType()), typeOf(result));
    return MapOp::create(builder_, location_, type, StringRef(infoOf(op).name), inputs);
  }
  Value converted(Value value, DType dtype) {
    return dtypeOf(value.getType()) == dtype ? value : map(Elementwise::Cast, value, dtype);
  }

  Value importOperand(const Operand& operand, const LoopMap& loops, DType dtype) {
    const Type type = valueType(std::ssize(loops.extents), typeOf(operand.dtype()));
    if (operand.isScalar()) {
      return converted(
          SplatOp::create(builder_, location_, type, scalars_[&operand], loops.extents), dtype);
    }
    return converted(ReadOp::create(builder_, location_, type, importView(operand.view, loops)),
                     dtype);
  }

  Value importMap(const Statement& statement, const LoopMap& loops) {
    const Action& action = statement.action;
    const Typing typing = infoOf(action.op).typing;
    SmallVector<Value, 3> inputs;
    for (const Operand& operand : statement.operands()) {
      const bool isCondition = typing == Typing::Choice && inputs.empty();
      inputs.push_back(importOperand(operand, loops, isCondition ? DType::Bool : action.dtype));
    }
    if (action.op == Elementwise::Cast || action.op == Elementwise::Positive) return inputs.front();
    return map(action.op, inputs, resultType(typing, action.dtype));
  }

  Value importValue(const Statement& statement, const LoopMap& loops) {
    const Action& action = statement.action;
    const Operand& source = statement.slots.front();
    const Type type = valueType(std::ssize(loops.extents), typeOf(statement.destination.dtype()));
    switch (action.kind) {
      case Action::Kind::Iota:
        return IotaOp::create(builder_, location_, type, loops.extents.front());
      case Action::Kind::Roll:
        return RollOp::create(builder_, location_, type, importOperand(source, loops, action.dtype),
                              valueOf(batch_.start(action.shift)), loops.loopOfAxis[action.axis]);
      case Action::Kind::Reduce:
        return ReduceOp::create(builder_, location_, type, StringRef(infoOf(action.reduction).name),
                                importOperand(source, loopsInAxisOrder(source.view), action.dtype),
                                action.reducedAxes, action.nest == Nest::Columns);
      default: return converted(importMap(statement, loops), statement.destination.dtype());
    }
  }

  void importStatement(const Statement& statement) {
    const View& destination = statement.destination;
    if (statement.action.kind == Action::Kind::Matmul) {
      const auto stack = [&](const View& view) { return importView(view, loopsInAxisOrder(view)); };
      const Value a = stack(statement.slots[0].view);
      const Value b = stack(statement.slots[1].view);
      MatmulOp::create(builder_, location_, a, b, stack(destination));
      return;
    }
    const LoopMap loops = loopsInMemoryOrder(destination);
    const Value value = importValue(statement, loops);
    WriteOp::create(builder_, location_, value, importView(destination, loops));
  }

  Batch& batch_;
  OpBuilder builder_;
  Location location_;
  func::FuncOp function_;
  Block* block_;
  SmallVector<Value> buffers_;
  llvm::DenseMap<const Operand*, Value> scalars_;
  llvm::DenseMap<std::pair<int32_t, int32_t>, Value> sizes_;
  std::map<std::vector<const void*>, Value> layouts_;
};

}  // namespace

OwningOpRef<ModuleOp> importBatch(MLIRContext& context, Batch& batch) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  Importer(*module, batch).run();
  return module;
}

}  // namespace nf::engine
