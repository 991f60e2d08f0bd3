#include "autodiff/emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "runtime/routine.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

Type withElement(Type type, Type element) {
  return isa<RankedTensorType>(type) ? valueType(rankOf(type), element) : element;
}

}  // namespace

Value Emitter::plus(Value a, Value b) { return make<arith::AddIOp>(a, b); }
Value Emitter::minus(Value a, Value b) { return make<arith::SubIOp>(a, b); }
Value Emitter::times(Value a, Value b) { return make<arith::MulIOp>(a, b); }

Value Emitter::number(double value, Type element) {
  auto word = static_cast<int64_t>(0);
  if (const DType dtype = dtypeOf(element); isInexact(dtype)) {
    const auto real = llvm::cast<FloatType>(typeOf(getContext(), realOf(dtype)));
    word = static_cast<int64_t>(
        FloatAttr::get(real, value).getValue().bitcastToAPInt().getZExtValue());
  } else {
    word = static_cast<int64_t>(value);
  }
  return make<ConstantOp>(element, ArrayRef<int64_t>{word, 0});
}

Value Emitter::filled(double value, Type element, ValueRange extents) {
  return make<SplatOp>(valueType(std::ssize(extents), element), number(value, element), extents);
}

Value Emitter::like(Value model, double value) {
  const Type element = elementTypeOf(model.getType());
  return isTensor(model) || isView(model) ? filled(value, element, extentsOf(model))
                                          : number(value, element);
}

Value Emitter::map(Elementwise op, ValueRange inputs) {
  const Value last = inputs.back();
  const DType computed = dtypeOf(last.getType());
  const DType result = resultType(infoOf(op).typing, computed);
  const Type element =
      result == computed ? elementTypeOf(last.getType()) : typeOf(getContext(), result);
  if (!hasCode(op, computed)) return call(infoOf(op).name, inputs, extentsOf(last), element);
  if (llvm::all_of(inputs, [](Value input) { return input.getDefiningOp<SplatOp>(); })) {
    const Values scalars = llvm::map_to_vector(
        inputs, [](Value input) -> Value { return input.getDefiningOp<SplatOp>().getScalar(); });
    return make<SplatOp>(withElement(last.getType(), element), map(op, scalars), extentsOf(last));
  }
  return make<MapOp>(withElement(last.getType(), element), StringRef(infoOf(op).name), inputs);
}

Value Emitter::cast(Value value, Type element) {
  if (elementTypeOf(value.getType()) == element) return value;
  return make<MapOp>(withElement(value.getType(), element), "astype", value);
}

Value Emitter::add(Value a, Value b) {
  return a && b ? map(Elementwise::Add, {a, b}) : (a ? a : b);
}

Value Emitter::conjugate(Value value) {
  return isComplex(dtypeOf(value.getType())) ? map(Elementwise::Conjugate, value) : value;
}

Value Emitter::along(Value array, int axis, Value start, Value extent, int64_t step) {
  Values extents = extentsOf(array);
  Values starts(extents.size(), index(0));
  Values steps(extents.size(), index(1));
  auto axes = llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(extents.size())));
  starts[axis] = start;
  steps[axis] = index(extent ? step : 0);
  extents[axis] = extent;
  if (!extent) {
    extents.erase(extents.begin() + axis);
    axes.pop_back();
    axes.insert(axes.begin() + axis, -1);
  }
  return reindexed(*this, array, extents, starts, steps, axes);
}

Value Emitter::flipped(Value array, int axis) {
  const Value extent = extentsOf(array)[axis];
  return along(array, axis, minus(extent, index(1)), extent, -1);
}

Value Emitter::permuted(Value array, ArrayRef<int32_t> axes) {
  if (llvm::is_sorted(axes)) return array;
  Values extents(axes.size());
  for (auto [axis, extent] : llvm::zip(axes, extentsOf(array))) extents[axis] = extent;
  return rearranged(*this, array, extents, axes);
}

Value Emitter::positions(ValueRange extents, int axis) {
  const Type type = valueType(1, typeOf(getContext(), DType::Int64));
  return rearranged(*this, make<IotaOp>(type, extents[axis]), extents, axis);
}

Value Emitter::reduce(Reduction kind, Value value, int loops, bool leading) {
  const bool isScan = kind == Reduction::Scan;
  const Type type =
      valueType(rankOf(value.getType()) - (isScan ? 0 : loops), elementTypeOf(value.getType()));
  return make<ReduceOp>(type, StringRef(infoOf(kind).name), value, loops, leading,
                        isScan ? getStringAttr("add") : nullptr);
}

/// What is left of a value without the summed axes, if it is the same all along them.
Value Emitter::ifConstantAlong(Value value, ArrayRef<bool> isSummed) {
  Values kept;
  SmallVector<int32_t> places;
  for (auto [extent, summed] : llvm::zip(extentsOf(value), isSummed)) {
    places.push_back(summed ? -1 : static_cast<int32_t>(kept.size()));
    if (!summed) kept.push_back(extent);
  }
  const Type type = valueType(std::ssize(kept), elementTypeOf(value.getType()));
  if (auto splat = value.getDefiningOp<SplatOp>())
    return make<SplatOp>(type, splat.getScalar(), kept);
  auto reindex = value.getDefiningOp<ReindexOp>();
  if (!reindex) return nullptr;
  SmallVector<int32_t> axes;
  for (const int32_t axis : reindex.getAxes()) {
    if (axis >= 0 && isSummed[axis]) return nullptr;
    axes.push_back(axis < 0 ? axis : places[axis]);
  }
  return reindexed(*this, reindex.getSource(), kept, reindex.getStarts(), reindex.getSteps(), axes);
}

/// What remains is often a sum that the forward pass has already. Null if nothing comes out.
Value Emitter::factorOut(Value value, ArrayRef<bool> isSummed) {
  auto product = value.getDefiningOp<MapOp>();
  if (product && product.getOp() == Elementwise::Negative) {
    return map(Elementwise::Negative, sumOver(product.getOperand(0), isSummed));
  }
  if (!product || product.getOp() != Elementwise::Scale) return nullptr;
  const Value factor = ifConstantAlong(product.getOperand(0), isSummed);
  return factor ? map(Elementwise::Scale, {factor, sumOver(product.getOperand(1), isSummed)})
                : factor;
}

/// As the rules for NumPy's sums have it, a few terms are added one by one, and vectors run along
/// the last axes unless those are short.
Value Emitter::sumOver(Value value, ArrayRef<bool> isSummed) {
  const Values extents = extentsOf(value);
  const int rank = static_cast<int>(extents.size());
  const int loops = static_cast<int>(llvm::count(isSummed, true));
  if (loops == 0) return value;
  if (const Value factored = factorOut(value, isSummed)) return factored;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t count = constantOf(extents[axis]).value_or(0);
    if (!isSummed[axis] || count < 1 || count > (loops == rank ? 1 : kShortAxis)) continue;
    Value total;
    for (int64_t i = 0; i < count; ++i) total = add(total, along(value, axis, index(i), nullptr));
    SmallVector<bool> rest(isSummed);
    rest.erase(rest.begin() + axis);
    return sumOver(total, rest);
  }
  int64_t keptInside = 1;
  for (int axis = rank - 1; !isSummed[axis]; --axis) {
    keptInside *= constantOf(extents[axis]).value_or(kShortAxis + 1);
  }
  const bool leading = keptInside > kShortAxis;
  SmallVector<int32_t> axes;
  int32_t nextSummed = leading ? 0 : rank - loops;
  int32_t nextKept = leading ? loops : 0;
  for (const bool summed : isSummed) axes.push_back(summed ? nextSummed++ : nextKept++);
  return reduce(Reduction::Sum, permuted(value, axes), loops, leading);
}

Value Emitter::allocate(Value bytes) { return make<AllocOp>(getType<BufferType>(), bytes); }

Value Emitter::zeroed(Value bytes) {
  const Value buffer = allocate(bytes);
  const Value view = viewOfBytes(*this, buffer, bytes);
  write(like(view, 0), view);
  return buffer;
}

Value Emitter::denseView(Value buffer, ValueRange extents, Type element) {
  const Values strides = denseLayout(*this, extents, dtypeOf(element)).strides;
  return make<ViewOp>(getType<ViewType>(std::ssize(extents), element), buffer, index(0), extents,
                      strides);
}

Value Emitter::read(Value view) { return make<ReadOp>(valueTypeOf(view.getType()), view); }

Value Emitter::get(Value view) { return make<GetOp>(elementTypeOf(view.getType()), view); }

void Emitter::write(Value value, Value view) {
  if (isTensor(value)) {
    make<WriteOp>(value, view);
  } else {
    make<SetOp>(value, view);
  }
}

Value Emitter::stored(Value value) {
  const Values extents = isTensor(value) ? extentsOf(value) : Values();
  const Value view = allocateArray(*this, extents, elementTypeOf(value.getType()));
  write(value, view);
  return view;
}

Value Emitter::call(StringRef name, ValueRange inputs, ValueRange extents, Type element) {
  Values views;
  for (const Value input : inputs) {
    views.push_back(stored(input));
    bufferOf(views.back()).getDefiningOp()->setAttr(kOperandAttribute, getUnitAttr());
  }
  views.push_back(allocateArray(*this, extents, element));
  const auto dtypes =
      llvm::map_to_vector(views, [](Value view) { return dtypeOf(view.getType()); });
  const int32_t number = findRoutine(name, dtypes);
  const Routine& routine = routineAt(number);
  make<RoutineOp>(routine.name, number, extents.size() - routine.operands.back().core.size(),
                  views);
  return read(views.back());
}

Values Emitter::branch(Value condition, function_ref<Values()> then,
                       function_ref<Values()> otherwise) {
  auto op = make<scf::IfOp>(TypeRange(), condition, true, true);
  for (auto [region, side] : llvm::zip(op->getRegions(), std::array{then, otherwise})) {
    setInsertionPointToEnd(&region.front());
    const Values results = side();
    setInsertionPointToEnd(&region.front());
    make<scf::YieldOp>(results);
  }
  Operation* whole = lengthen(op);
  setInsertionPointAfter(whole);
  return whole->getResults();
}

scf::ForOp Emitter::forLoop(Value count, ValueRange initial, Body body) {
  const Value zero = index(0);
  auto loop = make<scf::ForOp>(zero, count, index(1), initial,
                               [](OpBuilder&, Location, Value, ValueRange) {});
  setInsertionPointToEnd(loop.getBody());
  make<scf::YieldOp>(body(loop.getInductionVar(), loop.getRegionIterArgs()));
  setInsertionPointAfter(loop);
  return loop;
}

scf::WhileOp Emitter::whileLoop(ValueRange initial, function_ref<Values(ValueRange)> body) {
  auto loop = make<scf::WhileOp>(initial.getTypes(), initial);
  const SmallVector<Location> locations(initial.size(), location);
  make<scf::YieldOp>(
      createBlock(&loop.getAfter(), {}, initial.getTypes(), locations)->getArguments());
  const Values next =
      body(createBlock(&loop.getBefore(), {}, initial.getTypes(), locations)->getArguments());
  make<scf::ConditionOp>(next.front(), ArrayRef(next).drop_front());
  setInsertionPointAfter(loop);
  return loop;
}

Value Emitter::unlessSame(ArrayRef<std::pair<Value, Value>> candidates,
                          function_ref<Value()> make) {
  if (candidates.empty()) return make();
  return branch(
      candidates.front().first, [&] { return Values{candidates.front().second}; },
      [&] { return Values{unlessSame(candidates.drop_front(), make)}; })[0];
}

Values Emitter::copyAll(ValueRange buffers, ValueRange sizes,
                        function_ref<bool(size_t, size_t)> mayAlias) {
  Values copies;
  for (size_t i = 0; i < buffers.size(); ++i) {
    SmallVector<std::pair<Value, Value>> earlier;
    for (size_t j = 0; j < i; ++j) {
      if (mayAlias(i, j)) earlier.emplace_back(areSame(buffers[i], buffers[j]), copies[j]);
    }
    copies.push_back(unlessSame(earlier, [&] {
      return make<CopyOp>(buffers[i].getType(), buffers[i], sizes[i], sizes[i]);
    }));
  }
  return copies;
}

}  // namespace nf::autodiff
