#include "codegen/elementwise.h"

#include "codegen/control_flow.h"
#include "codegen/math.h"
#include "dialect/ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::codegen {
namespace {

Num absolute(const Num& a) {
  if (isComplex(a.dtype())) return hypot(a.re(), a.im());
  if (isFloat(a.dtype())) return fabs(a);
  return isSigned(a.dtype()) ? select(a < 0, -a, a) : a;
}

Num sign(const Num& a) {
  const Num rest = select(a < 0, a.constant(-1), select(a == 0, a.constant(0), a));
  return select(a > 0, a.constant(1), rest);
}

Num conjugate(const Num& a) { return isComplex(a.dtype()) ? Num::complex(a.re(), -a.im()) : a; }

/// `a / b`. Processors divide vectors only of floats. With half a unit added, the quotient is far
/// enough from every integer that multiplying by a reciprocal, often loop-invariant, is exact.
Num divideThroughFloats(const Num& a, const Num& b) {
  if (a.lanes() == 1 && b.lanes() == 1) return a / b;
  const DType wide = bytesOf(a.dtype()) <= 2 ? DType::Float32 : DType::Float64;
  const Num dividend = a.to(wide);
  const Num nudged = dividend + copysign(dividend.constant(0.5), dividend);
  const Num ratio = nudged * (1 / b.to(wide));
  if (bytesOf(a.dtype()) < 8) return ratio.to(a.dtype());
  const Num shift = ratio.constant(0x1.8p52);  // It leaves a small integer in the low bits.
  const Num quotient = ((trunc(ratio) + shift).bits() - shift.bits()).as(a.dtype());
  return branch(
      any(fabs(dividend) >= 0x1p49), [&] { return Nums{a / b}; }, [&] { return Nums{quotient}; },
      Expect::Otherwise)[0];
}

/// Rounds toward zero. As in NumPy, dividing by zero gives 0, and the one overflow wraps.
Num integerQuotient(const Num& a, const Num& b) {
  const Num isMinusOne = isSigned(a.dtype()) ? b == -1 : b.constant(0) != 0;
  const Num divisor = select(b == 0 | isMinusOne, b.constant(1), b);
  const Num quotient = divideThroughFloats(a, divisor);
  return select(b == 0, a.constant(0), select(isMinusOne, -quotient, quotient));
}

/// The remainder with the sign of `a`, which is always exact.
Num fmod(const Num& a, const Num& b) {
  if (isInteger(a.dtype())) return select(b == 0, b, a - integerQuotient(a, b) * b);
  const Num dividend = fabs(a);
  const Num divisor = fabs(b);
  const Num quotient = trunc(dividend / divisor);  // Rounding may make it one too large.
  const Num rest = fma(-quotient, divisor, dividend);
  const Num usual = copysign(select(rest < 0, rest + divisor, rest), a);
  const Num isUnusual = quotient >= byPrecision(a, 0x1p52, 0x1p23) | isInf(b);
  return withLibraryFor(isUnusual, usual, "fmod", {a, b});
}

/// Whether rounding the quotient down differs from rounding it toward zero.
Num roundsDown(const Num& rest, const Num& b) { return rest != 0 & (rest < 0 ^ b < 0); }

bool isPowerOfTwo(const Num& b) {
  return b.known() > 0 && llvm::isPowerOf2_64(b.known().value_or(0));
}

Num remainder(const Num& a, const Num& b) {
  if (isPowerOfTwo(b)) return a & (b - 1);
  const auto divided = [&] {
    const Num rest = fmod(a, b);
    const Num result = select(roundsDown(rest, b), rest + b, rest);
    return Nums{isFloat(a.dtype()) ? select(rest == 0, copysign(rest, b), result) : result};
  };
  if (a.lanes() == 1) return divided()[0];
  // On a periodic axis, nothing is more than one period out.
  const Num wrapped = a + select(a < 0, b, select(a >= b, -b, a.constant(0)));
  const Num isRight = wrapped >= 0 & wrapped < b;
  return branch(any(~isRight), divided, [&] { return Nums{wrapped}; })[0];
}

Num floorDivide(const Num& a, const Num& b) {
  if (isPowerOfTwo(b)) return a >> llvm::Log2_64(b.known().value_or(1));
  if (isInteger(a.dtype())) {
    const Num quotient = integerQuotient(a, b);
    return select(b != 0 & roundsDown(a - quotient * b, b), quotient - 1, quotient);
  }
  const Num rest = fmod(a, b);
  Num quotient = (a - rest) / b;
  quotient = select(roundsDown(rest, b), quotient - 1, quotient);
  // It is a whole number but for rounding.
  const Num below = floor(quotient);
  const Num whole = select(quotient - below > 0.5, below + 1, below);
  const Num ratio = a / b;
  return select(b == 0, ratio, select(quotient == 0, copysign(quotient, ratio), whole));
}

/// An integer exponent must not be negative.
Num power(const Num& a, const Num& b) {
  if (isFloat(a.dtype())) return pow(a, b);
  const Num base = a.broadcast(std::max(a.lanes(), b.lanes()));
  const Num bits = b.as(nf::dtypeOf(Kind::Unsigned, bytesOf(b.dtype())));
  return whileLoop(
      {base.constant(1), base, bits}, [](const Nums& state) { return any(state[2] != 0); },
      [](const Nums& state) -> Nums {
        return {select((state[2] & 1) != 0, state[0] * state[1], state[0]), state[1] * state[1],
                state[2] >> 1};
      })[0];
}

Num magnitudeOf(const Num& a) {
  return absolute(a).as(nf::dtypeOf(Kind::Unsigned, bytesOf(a.dtype())));
}

Num gcd(const Num& a, const Num& b) {
  const int lanes = std::max(a.lanes(), b.lanes());
  return whileLoop(
             {magnitudeOf(a).broadcast(lanes), magnitudeOf(b).broadcast(lanes)},
             [](const Nums& pair) { return any(pair[1] != 0); },
             [](const Nums& pair) -> Nums {
               return {select(pair[1] == 0, pair[0], pair[1]), fmod(pair[0], pair[1])};
             })[0]
      .as(a.dtype());
}

Num lcm(const Num& a, const Num& b) {
  const Num first = magnitudeOf(a);
  return (integerQuotient(first, gcd(a, b).as(first.dtype())) * magnitudeOf(b)).as(a.dtype());
}

/// The sum can cancel, so only NumPy's own functions, which are the C library's, come close to it.
Num logaddexp(const Num& a, const Num& b, bool binary) {
  const Num power = callLibrary(binary ? "exp2" : "exp", {-fabs(a - b)});
  const Num excess = callLibrary("log1p", {power});
  return select(a == b, a + (binary ? 1 : std::numbers::ln2),
                select(a > b, a, b) + (binary ? excess * std::numbers::log2e : excess));
}

/// A test that is predicted costs less than two comparisons, and no later step waits for it.
Num scale(const Num& a, const Num& b) {
  const Num product = a * b;
  const Num isLost = isNan(product);
  const auto mended = [&] {
    return Nums{select(isLost & (a == 0 | b == 0), a.constant(0), product)};
  };
  return branch(
      product.lanes() > 1 ? any(isLost) : isLost, mended, [&] { return Nums{product}; },
      Expect::Otherwise)[0];
}

Num signbit(const Num& a) { return (isFloat(a.dtype()) ? a.bits() : a) < 0; }

Num isValidShift(const Num& count) {
  const int bytes = bytesOf(count.dtype());
  return count.as(nf::dtypeOf(Kind::Unsigned, bytes)) < 8 * bytes;
}

Num leftShift(const Num& a, const Num& b) { return select(isValidShift(b), a << b, a.constant(0)); }

Num rightShift(const Num& a, const Num& b) {
  return select(isValidShift(b), a >> b, select(a < 0, a.constant(-1), a.constant(0)));
}

Num emitRow(Elementwise op, const Num& a, const Num& b, const Num& c) {
  switch (op) {
#define NF_OP(id, name, arity, typing, kinds, cost, code, ...) \
  case Elementwise::id: return code;
#include "support/elementwise.def"  // NOLINT(bugprone-branch-clone)
  }
  llvm_unreachable("every operation has a row");
}

Num fromWords(mlir::OpBuilder& builder, llvm::ArrayRef<int64_t> words, DType dtype) {
  if (isComplex(dtype)) {
    const int64_t second = dtype == DType::Complex64 ? words[0] >> 32 : words[1];
    const Num first = fromWords(builder, words, realOf(dtype));
    return Num::complex(first, fromWords(builder, second, realOf(dtype)));
  }
  if (!isFloat(dtype)) return Num::integer(builder, words[0], dtype);
  return Num::integer(builder, words[0], nf::dtypeOf(Kind::Signed, bytesOf(dtype))).as(dtype);
}

}  // namespace

Num emitElementwise(Elementwise op, Nums operands, DType result) {
  // As in NumPy, float16 is computed in float32 and rounded after each operation.
  for (Num& operand : operands) {
    if (operand.dtype() == DType::Float16) operand = operand.to(DType::Float32);
  }
  operands.resize(3);
  const Num value = emitRow(op, operands[0], operands[1], operands[2]);
  using enum Elementwise;
  if (isFloat(value.dtype()) && llvm::is_contained({Add, Subtract, Multiply, Square, Divide}, op)) {
    auto arithmetic = value.value().getDefiningOp<mlir::LLVM::FastmathFlagsInterface>();
    if (arithmetic && arithmetic->getParentOfType<mlir::ModuleOp>()->hasAttr(kFastMathAttribute)) {
      using enum mlir::LLVM::FastmathFlags;
      arithmetic->setAttr(arithmetic.getFastmathAttrName(),
                          mlir::LLVM::FastmathFlagsAttr::get(arithmetic.getContext(),
                                                             contract | reassoc | arcp | nsz));
    }
  }
  return value.to(result);
}

Num emitScalarOperation(mlir::OpBuilder& builder, mlir::Operation& op, const Nums& in) {
  namespace arith = mlir::arith;
  if (auto map = llvm::dyn_cast<ir::MapOp>(op))
    return emitElementwise(map.getOp(), in, ir::dtypeOf(map.getType()));
  if (auto constant = llvm::dyn_cast<arith::ConstantIndexOp>(op))
    return Num::integer(builder, constant.value());
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op))
    return fromWords(builder, constant.getWords(), ir::dtypeOf(constant.getType()));
  if (auto part = llvm::dyn_cast<ir::PartOp>(op))
    return part.getImaginary() ? in[0].im() : in[0].re();
  if (llvm::isa<ir::ComplexOp>(op)) return Num::complex(in[0], in[1]);
  if (llvm::isa<arith::AddIOp>(op)) return in[0] + in[1];
  if (llvm::isa<arith::SubIOp>(op)) return in[0] - in[1];
  if (llvm::isa<arith::MulIOp>(op)) return in[0] * in[1];
  if (llvm::isa<arith::AndIOp>(op)) return in[0] & in[1];
  if (llvm::isa<arith::CmpIOp>(op)) return in[0] < in[1];  // Kernels have no other test.
  return llvm::isa<arith::SelectOp>(op) ? select(in[0], in[1], in[2]) : Num();
}

}  // namespace nf::codegen
