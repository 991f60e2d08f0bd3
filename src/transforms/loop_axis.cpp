#include "transforms/loop_axis.h"

#include "dialect/builders.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "support/per_axis.h"
#include "transforms/iterations.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

bool isArray(Type type) { return isa<RankedTensorType, ViewType>(type); }
bool isScalar(Type type) { return !isArray(type) && !isa<BufferType>(type); }

/// The name in the table of elementwise operations, if it has one.
std::optional<StringRef> functionOf(Operation* op) {
  if (auto map = dyn_cast<MapOp>(op)) return map.getFunction();
  if (isa<arith::AddIOp>(op)) return "add";
  if (isa<arith::SubIOp>(op)) return "subtract";
  if (isa<arith::MulIOp>(op)) return "multiply";
  return std::nullopt;
}

class ScalarRewriter {
 public:
  explicit ScalarRewriter(scf::ForOp loop) : loop_(loop), builder_(loop) {}

  bool run() {
    Block& body = *loop_.getBody();
    const SmallVector<Operation*> ops = llvm::to_vector(llvm::make_pointer_range(body));
    const Value counter = loop_.getInductionVar();
    builder_.setInsertionPointToStart(&body);
    const Value all =
        IotaOp::create(builder_, loop_.getLoc(), typeFor(counter, 1), loop_.getUpperBound());
    values_[counter] =
        ReindexOp::create(builder_, loop_.getLoc(), typeFor(counter), all, ValueRange(), counter,
                          indexConstant(builder_, 0), ArrayRef<int32_t>{-1});
    bool changed = false;
    for (Operation* op : ops) {
      builder_.setInsertionPoint(op);
      changed |= rewrite(op);
    }
    eraseDeadOperations(body);
    return changed;
  }

 private:
  Type typeFor(Value scalar, int64_t rank = 0) {
    return valueType(rank, typeOf(builder_.getContext(), dtypeOf(scalar.getType())));
  }

  Value valueOf(Value scalar) {
    if (const Value known = values_.lookup(scalar)) return known;
    const Type type = typeFor(scalar);
    if (scalar.getType().isIndex()) {
      scalar = MapOp::create(builder_, scalar.getLoc(), elementTypeOf(type), "astype", scalar);
    }
    return SplatOp::create(builder_, scalar.getLoc(), type, scalar, ValueRange());
  }

  /// Gives whether a statement has changed.
  bool rewrite(Operation* op) {
    const Location location = op->getLoc();
    if (auto set = dyn_cast<SetOp>(op)) {
      WriteOp::create(builder_, location, valueOf(set.getValue()), set.getView());
      set.erase();
      return true;
    }
    if (auto get = dyn_cast<GetOp>(op)) {
      values_[get] = ReadOp::create(builder_, location, typeFor(get), get.getView());
      return false;
    }
    if (llvm::none_of(op->getOperands(), [&](Value input) { return values_.contains(input); })) {
      return false;
    }
    if (auto splat = dyn_cast<SplatOp>(op); splat && values_.contains(splat.getScalar())) {
      splat.replaceAllUsesWith(
          rearranged(builder_, values_[splat.getScalar()], splat.getExtents(), {}));
      return true;
    }
    if (const std::optional<StringRef> function = functionOf(op)) {
      SmallVector<Value> inputs;
      for (const Value input : op->getOperands()) inputs.push_back(valueOf(input));
      const Type type = typeFor(op->getResult(0));
      const bool isSame = function == "astype" && inputs.front().getType() == type;
      values_[op->getResult(0)] =
          isSame ? inputs.front() : MapOp::create(builder_, location, type, *function, inputs);
    }
    return false;
  }

  scf::ForOp loop_;
  OpBuilder builder_;
  llvm::DenseMap<Value, Value> values_;
};

/// Whether a dimension has both an axis and a shift in each iteration.
bool slides(IndexAnalysis& analysis, const Counter& counter, ReindexOp reindex) {
  return llvm::any_of(llvm::zip(reindex.getAxes(), reindex.getStarts()), [&](const auto& dim) {
    return std::get<0>(dim) >= 0 && analysis.polynomialOf(std::get<1>(dim)).contains(counter.atom);
  });
}

class Lifter {
 public:
  Lifter(OpBuilder& builder, scf::ForOp loop, const LoopAxis& axis)
      : builder_(builder), loop_(loop), axis_(axis), counter_(counterOf(analysis_, loop)) {}

  void run() {
    // An index that depends on the counter is computed as it is at the start of the axis.
    copies_.map(loop_.getInductionVar(), axis_.first);
    for (Operation& op : loop_.getBody()->without_terminator()) {
      location_ = op.getLoc();
      if (auto write = dyn_cast<WriteOp>(op)) {
        WriteOp::create(builder_, location_, lifted_[write.getValue()], lifted_[write.getView()],
                        axis_.isOrdered);
      } else if (isArray(op.getResult(0).getType())) {
        const Value result =
            llvm::TypeSwitch<Operation*, Value>(&op)
                .Case<ViewOp, IotaOp, ReindexOp, ShearOp, ReduceOp, RollOp, InsertOp>(
                    [&](auto known) { return lift(known); })
                .Default([&](Operation* other) { return liftPlainly(other); });
        lifted_[op.getResult(0)] = result;
      } else if (!isa<AllocOp>(op)) {
        builder_.clone(op, copies_);
      }
    }
  }

 private:
  int32_t placeIn(int64_t rank) const { return axis_.isInnermost ? static_cast<int32_t>(rank) : 0; }
  int32_t moved(int64_t axis) const {
    return static_cast<int32_t>(axis + (axis < 0 || axis_.isInnermost ? 0 : 1));
  }
  template <class T>
  SmallVector<T> with(SmallVector<T> items, T added) const {
    items.insert(items.begin() + placeIn(std::ssize(items)), added);
    return items;
  }
  SmallVector<Value> copiesOf(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return copies_.lookupOrDefault(value); });
  }
  SmallVector<Value> extentsOf(Value array) {
    return with(copiesOf(analysis_.extentValuesOf(array)), axis_.count);
  }
  Type typeFor(Value array) const {
    const int64_t rank = rankOf(array.getType()) + 1;
    const Type element = elementTypeOf(array.getType());
    return isa<ViewType>(array.getType()) ? Type(builder_.getType<ViewType>(rank, element))
                                          : valueType(rank, element);
  }
  Value constant(int64_t value) { return indexConstant(builder_, value); }

  /// The same in every iteration.
  Value broadcast(Operation* op) {
    const Value array = op->getResult(0);
    SmallVector<int32_t> axes;
    for (int64_t axis = 0; axis < rankOf(array.getType()); ++axis) axes.push_back(moved(axis));
    const Value copy = builder_.clone(*op, copies_)->getResult(0);
    return rearranged(builder_, copy, extentsOf(array), axes);
  }

  /// Its arrays, and any extents that it has, get the axis.
  Value liftPlainly(Operation* op) {
    SmallVector<Value> operands;
    for (const Value operand : op->getOperands()) {
      if (isArray(operand.getType())) operands.push_back(lifted_[operand]);
    }
    if (auto splat = dyn_cast<SplatOp>(op)) operands = copiesOf(splat.getScalar());
    if (isa<SplatOp, UndefinedOp>(op)) operands.append(extentsOf(op->getResult(0)));
    Operation* copy = builder_.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(typeFor(op->getResult(0)));
    return copy->getResult(0);
  }

  Value lift(IotaOp iota) { return broadcast(iota); }

  Value lift(ViewOp view) {
    if (loop_.isDefinedOutsideOfLoop(view.getBuffer())) return broadcast(view);
    const Type element = elementTypeOf(view.getType());
    const Value bytes =
        denseLayout(builder_, with(copiesOf(view.getExtents()), axis_.mostCount), dtypeOf(element))
            .bytes;
    ViewOp own = allocateArray(builder_, extentsOf(view), element);
    own.getBuffer().getDefiningOp<AllocOp>().getBytesMutable().assign(bytes);
    return own;
  }

  /// How much an index grows in each iteration.
  Value shiftOf(Value index) {
    const Polynomial step = counter_.stepOf(analysis_.polynomialOf(index));
    return writePolynomial(builder_, location_, step, [&](Atom atom) {
      return copies_.lookupOrDefault(analysis_.hostValueOf(atom));
    });
  }

  Value lift(ReindexOp reindex) {
    Value source = lifted_[reindex.getSource()];
    const int32_t own = placeIn(rankOf(reindex.getType()));
    const bool isSheared = slides(analysis_, counter_, reindex);
    SmallVector<Value> shifts;
    SmallVector<Value> steps = copiesOf(reindex.getSteps());
    SmallVector<int32_t> axes;
    for (auto [start, step, axis] : llvm::zip(reindex.getStarts(), steps, reindex.getAxes())) {
      const bool follows = !isSheared && analysis_.polynomialOf(start).contains(counter_.atom);
      if (isSheared) shifts.push_back(shiftOf(start));
      if (follows) step = shiftOf(start);
      axes.push_back(follows ? own : moved(axis));
    }
    if (isSheared) {
      source = ShearOp::create(builder_, location_, source.getType(), source,
                               with(shifts, constant(0)), placeIn(std::ssize(shifts)));
    }
    const SmallVector<Value> starts = with(copiesOf(reindex.getStarts()), constant(0));
    steps = with(steps, constant(1));
    return ReindexOp::create(builder_, location_, typeFor(reindex), source, extentsOf(reindex),
                             starts, steps, with(axes, own));
  }

  Value lift(ShearOp shear) {
    return ShearOp::create(builder_, location_, typeFor(shear), lifted_[shear.getSource()],
                           with(copiesOf(shear.getShifts()), constant(0)), moved(shear.getAxis()));
  }

  Value lift(RollOp roll) {
    return RollOp::create(builder_, location_, typeFor(roll), lifted_[roll.getSource()],
                          copies_.lookupOrDefault(roll.getFirst()), moved(roll.getAxis()));
  }

  Value lift(InsertOp insert) {
    return InsertOp::create(builder_, location_, typeFor(insert), lifted_[insert.getPiece()],
                            lifted_[insert.getBase()],
                            with(copiesOf(insert.getStarts()), constant(0)));
  }

  /// The axis goes among the kept ones, so each result has the same terms in the same order.
  Value lift(ReduceOp reduce) {
    Value source = lifted_[reduce.getSource()];
    if (reduce.getLeading() != axis_.isInnermost) {
      const auto rank = static_cast<int32_t>(rankOf(reduce.getSource().getType()));
      const auto reduced = static_cast<int32_t>(reduce.getLoops());
      const int32_t place = reduce.getLeading() ? reduced : rank - reduced;
      SmallVector<Value> extents = copiesOf(analysis_.extentValuesOf(reduce.getSource()));
      extents.insert(extents.begin() + place, axis_.count);
      SmallVector<int32_t> axes;
      for (int32_t axis = 0; axis < rank; ++axis) axes.push_back(axis < place ? axis : axis + 1);
      source = rearranged(builder_, source, extents, with(axes, place));
    }
    return ReduceOp::create(builder_, location_, typeFor(reduce), reduce.getFunctionAttr(), source,
                            reduce.getLoopsAttr(), reduce.getLeadingAttr(), reduce.getStepAttr());
  }

  OpBuilder& builder_;
  scf::ForOp loop_;
  LoopAxis axis_;
  IndexAnalysis analysis_;
  Counter counter_;
  Location location_ = builder_.getUnknownLoc();
  IRMapping copies_;
  llvm::DenseMap<Value, Value> lifted_;
};

}  // namespace

bool scalarsToValues(scf::ForOp loop) { return ScalarRewriter(loop).run(); }

bool canAddAxis(scf::ForOp loop) {
  IndexAnalysis analysis;
  const Counter counter = counterOf(analysis, loop);
  const auto varies = [&](Value value) {
    return value.getType().isIndex() && analysis.polynomialOf(value).contains(counter.atom);
  };
  const auto isLinear = [&](Value value) { return counter.isLinear(analysis.polynomialOf(value)); };
  return llvm::all_of(loop.getBody()->without_terminator(), [&](Operation& op) {
    if (isa<WriteOp>(op) || isa<arith::ArithDialect>(op.getDialect())) return true;
    if (op.getNumResults() != 1 || rankOf(op.getResult(0).getType()) >= kMaxRank) return false;
    if (auto reindex = dyn_cast<ReindexOp>(op)) {
      return llvm::none_of(reindex.getExtents(), varies) &&
             llvm::none_of(reindex.getSteps(), varies) &&
             llvm::all_of(reindex.getStarts(), isLinear) &&
             (isa<ViewType>(reindex.getType()) || !slides(analysis, counter, reindex));
    }
    if (llvm::any_of(op.getOperands(), varies)) return false;
    if (isa<AllocOp>(op)) {
      auto view = op.hasOneUse() ? dyn_cast<ViewOp>(*op.user_begin()) : nullptr;
      return view && view.getWhole();
    }
    if (auto reduce = dyn_cast<ReduceOp>(op)) return reduce.getKind() != Reduction::Scan;
    if (isScalar(op.getResult(0).getType())) return isPure(&op);
    return isa<ViewOp, ShearOp, ReadOp, GatherOp, MapOp, SplatOp, IotaOp, RollOp, InsertOp>(op) ||
           (isa<UndefinedOp>(op) && isArray(op.getResult(0).getType()));
  });
}

void addAxis(OpBuilder& builder, scf::ForOp loop, const LoopAxis& axis) {
  Lifter(builder, loop, axis).run();
}

}  // namespace nf::transforms
