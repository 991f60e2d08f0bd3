#include "autodiff/routine_rules.h"

#include "autodiff/formula.h"
#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;
using enum Elementwise;

Type elementOf(Value value) { return elementTypeOf(value.getType()); }
int lastAxis(Value value) { return static_cast<int>(rankOf(value.getType())) - 1; }

/// Stacks of matrices and of rows, all with the same leading axes.
class Algebra {
 public:
  explicit Algebra(Emitter& out) : out(out) {}

  Emitter& out;

  Value transposed(Value matrix) {
    auto axes = llvm::to_vector(llvm::seq<int32_t>(0, lastAxis(matrix) + 1));
    std::swap(axes.back(), axes.end()[-2]);
    return out.permuted(matrix, axes);
  }
  Value adjoint(Value matrix) { return transposed(out.conjugate(matrix)); }
  Value negated(Value value) { return value ? out.map(Negative, value) : value; }

  /// With more axes at the end, along which it is repeated.
  Value spread(Value value, ValueRange more) {
    Values extents = out.extentsOf(value);
    llvm::append_range(extents, more);
    return rearranged(out, value, extents,
                      llvm::to_vector(llvm::seq<int32_t>(0, lastAxis(value) + 1)));
  }
  Value column(Value row) { return spread(row, out.index(1)); }
  Value onlyColumn(Value matrix) {
    return out.along(matrix, lastAxis(matrix), out.index(0), nullptr);
  }

  /// Null if a factor is.
  Value product(Value a, Value b) {
    if (!a || !b) return nullptr;
    Values extents = out.extentsOf(a);
    extents.back() = out.extentsOf(b).back();
    return out.call("matmul", {a, b}, extents, elementOf(a));
  }
  Value solve(Value a, Value b) {
    return out.call("solve", {a, b}, out.extentsOf(b), elementOf(b));
  }
  Value inverse(Value a) { return out.call("inv", a, out.extentsOf(a), elementOf(a)); }

  /// The lower triangle, with half of the diagonal.
  Value lowerHalf(Value matrix) {
    const Values extents = out.extentsOf(matrix);
    const Value row = out.positions(extents, lastAxis(matrix) - 1);
    const Value column = out.positions(extents, lastAxis(matrix));
    const Value half = out.map(Multiply, {matrix, out.like(matrix, 0.5)});
    const Value below = out.map(Where, {out.map(Equal, {row, column}), half, matrix});
    return out.map(Where, {out.map(Less, {row, column}), out.like(matrix, 0), below});
  }
  Value plusAdjoint(Value matrix) { return out.add(matrix, adjoint(matrix)); }

  /// Cut short or padded with zeros, to the length of the rows of `model`.
  Value resized(Value rows, Value model) {
    const Value own = out.extentsOf(rows).back();
    const Value wanted = out.extentsOf(model).back();
    if (out.constantOf(out.minus(own, wanted)) == 0) return rows;
    const Value zero = out.index(0);
    const Value kept = out.along(rows, lastAxis(rows), zero, out.map(Minimum, {own, wanted}));
    const Value blank = out.filled(0, elementOf(rows), out.extentsOf(model));
    return out.make<InsertOp>(blank.getType(), kept, blank, Values(lastAxis(rows) + 1, zero));
  }

  /// Scales the frequencies of a real signal that stand for two.
  Value weighPairs(Value spectrum, Value signal, double weight) {
    const Values extents = out.extentsOf(spectrum);
    const Value k = out.positions(extents, lastAxis(spectrum));
    const Value length = out.cast(out.extentsOf(signal).back(), elementOf(k));
    const Value n = out.make<SplatOp>(k.getType(), length, extents);
    const Value isSingle = out.map(
        LogicalOr, {out.map(Equal, {k, out.like(k, 0)}), out.map(Equal, {out.add(k, k), n})});
    return out.map(Where,
                   {isSingle, spectrum, out.map(Multiply, {spectrum, out.like(spectrum, weight)})});
  }

  /// A view of the first element of each row, and the bytes from there to the one that sorting
  /// `keys` brings to each place.
  std::pair<Value, Value> sortedPlaces(Value view, Value keys) {
    const Values extents = out.extentsOf(keys);
    const Value order = out.call("argsort", keys, extents, typeOf(out.getContext(), DType::Int64));
    return {spread(onlyColumn(view), extents.back()),
            out.map(Multiply, {order, out.like(order, bytesOf(dtypeOf(view.getType())))})};
  }
};

using Changes = ArrayRef<Value>;
using Wanted = ArrayRef<bool>;
using Call = const RoutineValues&;

Value solveTangent(Algebra& m, Value a, Value x, Value da, Value db) {
  return m.solve(a, m.out.add(db, m.negated(m.product(da, x))));
}

Values solveCotangents(Algebra& m, Value a, Value x, Value g, Wanted wanted) {
  const Value right = m.solve(m.adjoint(a), g);
  return {wanted[0] ? m.negated(m.product(right, m.adjoint(x))) : Value(), right};
}

Value fourierTangent(Algebra& m, Call c, Changes d) {
  return m.out.call(c.name, {d[0], c.inputs[1]}, m.out.extentsOf(c.result), elementOf(c.result));
}

Values fourierCotangents(Algebra& m, Call c, Value g, Wanted) {
  const Value back = m.out.call(c.name == "fft" ? "ifft" : "fft", {g, c.inputs[1]},
                                m.out.extentsOf(g), elementOf(g));
  return {m.resized(back, c.inputs[0]), nullptr};
}

struct Rule {
  StringLiteral name;
  Value (*tangent)(Algebra&, Call, Changes);
  Values (*cotangents)(Algebra&, Call, Value, Wanted);
};

constexpr std::array kRules = {
    Rule{"matmul",
         [](Algebra& m, Call c, Changes d) {
           const Value first = m.product(d[0], c.inputs[1]);
           return m.out.add(first, m.product(c.inputs[0], d[1]));
         },
         [](Algebra& m, Call c, Value g, Wanted wanted) -> Values {
           return {wanted[0] ? m.product(g, m.adjoint(c.inputs[1])) : Value(),
                   wanted[1] ? m.product(m.adjoint(c.inputs[0]), g) : Value()};
         }},
    Rule{"solve",
         [](Algebra& m, Call c, Changes d) {
           return solveTangent(m, c.inputs[0], c.result, d[0], d[1]);
         },
         [](Algebra& m, Call c, Value g, Wanted wanted) {
           return solveCotangents(m, c.inputs[0], c.result, g, wanted);
         }},
    Rule{"solve1",
         [](Algebra& m, Call c, Changes d) {
           const Value right = d[1] ? m.column(d[1]) : Value();
           return m.onlyColumn(solveTangent(m, c.inputs[0], m.column(c.result), d[0], right));
         },
         [](Algebra& m, Call c, Value g, Wanted wanted) {
           const Value x = m.column(c.result);
           Values both = solveCotangents(m, c.inputs[0], x, m.column(g), wanted);
           both[1] = m.onlyColumn(both[1]);
           return both;
         }},
    Rule{"inv",
         [](Algebra& m, Call c, Changes d) {
           return m.negated(m.product(m.product(c.result, d[0]), c.result));
         },
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           const Value inverse = m.adjoint(c.result);
           return {m.negated(m.product(m.product(inverse, g), inverse))};
         }},
    // At a singular matrix these give NaN: a zero determinant must not hide the failed inverse.
    Rule{"det",
         [](Algebra& m, Call c, Changes d) {
           const Value terms = m.out.map(Scale, {d[0], m.transposed(m.inverse(c.inputs[0]))});
           return m.out.map(Multiply, {c.result, m.out.reduce(Reduction::Sum, terms, 2, false)});
         },
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           const Values extents = m.out.extentsOf(c.inputs[0]);
           const ValueRange core = ValueRange(extents).take_back(2);
           const Value size = m.spread(m.out.conjugate(c.result), core);
           const Value cofactors = m.out.map(Multiply, {size, m.adjoint(m.inverse(c.inputs[0]))});
           return {m.out.map(Scale, {m.spread(g, core), cofactors})};
         }},
    // It reads only the lower triangle.
    Rule{"cholesky_lo",
         [](Algebra& m, Call c, Changes d) {
           const Value half = m.solve(c.result, m.plusAdjoint(m.lowerHalf(d[0])));
           return m.product(c.result, m.lowerHalf(m.solve(c.result, m.adjoint(half))));
         },
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           const Value upper = m.adjoint(c.result);
           const Value half = m.solve(upper, m.plusAdjoint(m.lowerHalf(m.product(upper, g))));
           return {m.lowerHalf(m.solve(upper, m.adjoint(half)))};
         }},
    Rule{"fft", fourierTangent, fourierCotangents},
    Rule{"ifft", fourierTangent, fourierCotangents},
    Rule{"rfft", fourierTangent,
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           const Value signal = c.inputs[0];
           return {m.out.call("irfft", {m.weighPairs(g, signal, 0.5), c.inputs[1]},
                              m.out.extentsOf(signal), elementOf(signal)),
                   nullptr};
         }},
    Rule{"irfft", fourierTangent,
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           Values extents = m.out.extentsOf(g);
           const Value half = m.out.map(FloorDivide, {extents.back(), m.out.index(2)});
           extents.back() = m.out.plus(half, m.out.index(1));
           const Value spectrum =
               m.out.call("rfft", {g, c.inputs[1]}, extents, elementOf(c.inputs[0]));
           return {m.resized(m.weighPairs(spectrum, g, 2), c.inputs[0]), nullptr};
         }},
    Rule{"sort",
         [](Algebra& m, Call c, Changes d) -> Value {
           const auto [first, offsets] = m.sortedPlaces(m.out.stored(d[0]), c.inputs[0]);
           return m.out.make<GatherOp>(d[0].getType(), first, offsets);
         },
         [](Algebra& m, Call c, Value g, Wanted) -> Values {
           const Value unsorted = allocateArray(m.out, m.out.extentsOf(g), elementOf(g));
           const auto [first, offsets] = m.sortedPlaces(unsorted, c.inputs[0]);
           m.out.make<ScatterOp>("astype", g, offsets, first, true);
           return {m.out.read(unsorted)};
         }},
};

const Rule& ruleFor(const Emitter& out, StringRef name) {
  const auto* found = llvm::find_if(kRules, [&](const Rule& rule) { return rule.name == name; });
  if (found != kRules.end()) return *found;
  throw Refusal{out.location, name.str() + " has no derivative. Give it one with custom_vjp"};
}

}  // namespace

RoutineValues valuesOf(RoutineOp routine) {
  Emitter out(routine);
  RoutineValues values{routine.getFunction()};
  for (const Value view : routine.getViews().drop_back()) values.inputs.push_back(out.read(view));
  out.setInsertionPointAfter(routine);
  values.result = out.read(routine.getViews().back());
  return values;
}

Value tangentOf(Emitter& out, const RoutineValues& call, ArrayRef<Value> tangents) {
  if (const auto op = findByName<Elementwise>(kElementwise, call.name)) {
    if (isStepwise(*op, dtypeOf(call.result.getType()))) return nullptr;
    return tangentOf(out, Application{*op, call.inputs, call.result}, tangents);
  }
  Algebra algebra(out);
  return ruleFor(out, call.name).tangent(algebra, call, tangents);
}

Values cotangentsOf(Emitter& out, const RoutineValues& call, Value cotangent,
                    ArrayRef<bool> isWanted) {
  if (const auto op = findByName<Elementwise>(kElementwise, call.name)) {
    if (isStepwise(*op, dtypeOf(call.result.getType()))) return Values(call.inputs.size());
    return cotangentsOf(out, Application{*op, call.inputs, call.result}, cotangent, isWanted);
  }
  Algebra algebra(out);
  return ruleFor(out, call.name).cotangents(algebra, call, cotangent, isWanted);
}

}  // namespace nf::autodiff
