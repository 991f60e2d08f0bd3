#include "autodiff/formula.h"

#include <numbers>

#include "autodiff/passes.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

constexpr double kPi = std::numbers::pi;
constexpr double kLn2 = std::numbers::ln2;
constexpr double kLn10 = std::numbers::ln10;
constexpr double kTwoOverRootPi = 2 * std::numbers::inv_sqrtpi;

/// A constant, or a formula that is written out only if it is needed.
struct Term {
  Term(double constant) : constant(constant) {}
  explicit Term(std::function<Value(Emitter&)> write) : write(std::move(write)) {}
  static Term of(Value value) {
    return Term([value](Emitter&) { return value; });
  }

  double constant = 0;
  std::function<Value(Emitter&)> write;
};

/// Constants take the type of the last operand that is none.
Term apply(Elementwise op, const std::vector<Term>& terms) {
  return Term([=](Emitter& out) {
    Values inputs;
    Value model;
    for (const Term& term : terms) {
      inputs.push_back(term.write ? model = term.write(out) : Value());
    }
    for (auto [input, term] : llvm::zip(inputs, terms)) {
      if (!input) input = out.like(model, term.constant);
    }
    return out.map(op, inputs);
  });
}

// clang-format off
#define NF_UNARY(name, op) Term name(const Term& a) { return apply(Elementwise::op, {a}); }
#define NF_BINARY(name, op) Term name(const Term& a, const Term& b) { return apply(Elementwise::op, {a, b}); }
NF_BINARY(operator+, Add) NF_BINARY(operator-, Subtract) NF_BINARY(operator*, Multiply)
NF_BINARY(operator/, Divide) NF_BINARY(operator==, Equal) NF_BINARY(operator<, Less)
NF_BINARY(scale, Scale) NF_BINARY(power, Power) NF_BINARY(floorDivide, FloorDivide)
NF_BINARY(maximum, Maximum) NF_BINARY(hypot, Hypot)
NF_UNARY(operator-, Negative) NF_UNARY(operator~, LogicalNot) NF_UNARY(isNan, IsNan)
NF_UNARY(rint, Rint) NF_UNARY(sqrt, Sqrt) NF_UNARY(exp, Exp) NF_UNARY(exp2, Exp2) NF_UNARY(log, Log)
NF_UNARY(sin, Sin) NF_UNARY(cos, Cos) NF_UNARY(sinh, Sinh) NF_UNARY(cosh, Cosh)
#undef NF_UNARY
#undef NF_BINARY
    // clang-format on

    Term select(const Term& condition, const Term& a, const Term& b) {
  return apply(Elementwise::Where, {condition, a, b});
}

Term conjugate(const Term& a) {
  return Term([=](Emitter& out) { return out.conjugate(a.write(out)); });
}

Term like(const Term& model, double constant) {
  return Term([=](Emitter& out) { return out.like(model.write(out), constant); });
}

/// `a / |a|`, and 0 at 0.
Term direction(const Term& a) {
  return Term([=](Emitter& out) {
    const Value value = a.write(out);
    if (!isComplex(dtypeOf(value.getType()))) return out.map(Elementwise::Sign, value);
    const Term inverse = 1 / apply(Elementwise::Absolute, {a});
    return scale(a, Term::of(out.cast(inverse.write(out), elementTypeOf(value.getType()))))
        .write(out);
  });
}

/// Without the square itself, which may be out of range.
Term overSquare(const Term& a, const Term& length) {
  return scale(scale(a, 1 / length), 1 / length);
}

/// How much of the greater of the two is `a`. A NaN is in the result, so it is not ignored.
Term share(const Term& a, const Term& b) {
  return select(a < b, 0, select(a == b, 0.5, like(a, 1)));
}

/// The part of `a` in a logarithm of a sum `y`, also where both are infinite.
Term weight(const Term& a, const Term& y, const Term& usual) { return select(a == y, 1, usual); }

std::vector<Term> partialsOf(Elementwise op, const Term& a, const Term& b, const Term& c,
                             const Term& y) {
  switch (op) {  // NOLINTBEGIN(bugprone-branch-clone)
#define NF_OP(id, name, arity, typing, kinds, cost, code, ...) \
  case Elementwise::id: return __VA_ARGS__;
#include "support/elementwise.def"
  }  // NOLINTEND(bugprone-branch-clone)
  llvm_unreachable("every operation has a row");
}

std::vector<Term> partialsOf(const Emitter& out, const Application& call) {
  const auto input = [&](size_t i) {
    return Term::of(i < call.inputs.size() ? call.inputs[i] : Value());
  };
  std::vector<Term> partials =
      partialsOf(call.op, input(0), input(1), input(2), Term::of(call.result));
  if (partials.empty()) {
    throw Refusal{out.location, std::string(infoOf(call.op).name) + " has no derivative here"};
  }
  return partials;
}

/// Neither zero nor infinite, so that a plain product will do.
bool isOrdinaryConstant(Value value) {
  if (auto splat = value.getDefiningOp<SplatOp>()) value = splat.getScalar();
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && value.getType().isF64() &&
         std::isnormal(std::bit_cast<double>(constant.getWords().front()));
}

/// `change` times the partial derivative, in the wider of their types.
Value weighted(Emitter& out, Value change, const Term& partial, bool conjugates) {
  if (!partial.write) {
    if (partial.constant == 0 || partial.constant == 1)
      return partial.constant == 0 ? Value() : change;
    return partial.constant == -1 ? out.map(Elementwise::Negative, change)
                                  : (Term::of(change) * partial).write(out);
  }
  const Value factor = partial.write(out);
  if (dtypeOf(factor.getType()) == DType::Bool) {
    return out.map(Elementwise::Where, {factor, change, out.like(change, 0)});
  }
  return out.map(isOrdinaryConstant(factor) ? Elementwise::Multiply : Elementwise::Scale,
                 {out.cast(change, elementTypeOf(factor.getType())),
                  conjugates ? out.conjugate(factor) : factor});
}

}  // namespace

bool isStepwise(Elementwise op, DType result) {
  return partialsOf(op, 0, 0, 0, 0).empty() && !(op == Elementwise::Sign && isComplex(result));
}

Value tangentOf(Emitter& out, const Application& call, ArrayRef<Value> tangents) {
  Value total;
  for (auto [tangent, partial] : llvm::zip(tangents, partialsOf(out, call))) {
    if (tangent) total = out.add(total, weighted(out, tangent, partial, false));
  }
  if (total && call.op == Elementwise::Conjugate) total = out.conjugate(total);
  return total ? out.cast(total, elementTypeOf(call.result.getType())) : total;
}

Values cotangentsOf(Emitter& out, const Application& call, Value cotangent,
                    ArrayRef<bool> isWanted) {
  if (call.op == Elementwise::Conjugate) cotangent = out.conjugate(cotangent);
  Values all;
  for (auto [input, wanted, partial] : llvm::zip(call.inputs, isWanted, partialsOf(out, call))) {
    const Value own = wanted ? weighted(out, cotangent, partial, true) : Value();
    all.push_back(own ? out.cast(own, elementTypeOf(input.getType())) : own);
  }
  return all;
}

Values cotangentsOfOperands(Emitter& out, Operation* op, Value cotangent, ArrayRef<bool> isWanted,
                            function_ref<Value(Value)> recall) {
  if (auto map = dyn_cast<MapOp>(op)) {
    return cotangentsOf(out,
                        {map.getOp(), llvm::map_to_vector(map.getInputs(), recall), recall(map)},
                        cotangent, isWanted);
  }
  const Type type = op->getOperand(0).getType();
  if (isa<ComplexOp>(op))
    return {out.make<PartOp>(type, cotangent, false), out.make<PartOp>(type, cotangent, true)};
  Values parts = {cotangent, out.like(cotangent, 0)};
  if (cast<PartOp>(op).getImaginary()) std::swap(parts[0], parts[1]);
  return {out.make<ComplexOp>(type, parts[0], parts[1])};
}

}  // namespace nf::autodiff
