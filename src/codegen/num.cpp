#include "codegen/num.h"

#include <limits>

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nf::codegen {

using namespace mlir;
using FloatTest = LLVM::FCmpPredicate;
using IntegerTest = LLVM::ICmpPredicate;

namespace {

template <class Op, class... Arguments>
Value create(OpBuilder& builder, Arguments... arguments) {
  return Op::create(builder, builder.getUnknownLoc(), arguments...);
}

Type typeLike(const Num& a, DType dtype) {
  return llvmType(a.builder().getContext(), dtype, a.lanes());
}

/// An operation whose operands and result are all of one type.
template <class Op, class... Others>
Num uniform(const Num& a, const Others&... others) {
  const int lanes = std::max({a.lanes(), others.lanes()...});
  return {a.builder(), a.dtype(),
          create<Op>(a.builder(), a.broadcast(lanes).value(), others.broadcast(lanes).value()...)};
}

template <class Op>
Num convert(const Num& a, DType target) {
  return {a.builder(), target, create<Op>(a.builder(), typeLike(a, target), a.value())};
}

Num constantOf(OpBuilder& builder, DType dtype, int lanes, Attribute value) {
  const Type type = llvmType(builder.getContext(), dtype, lanes);
  if (lanes > 1) value = DenseElementsAttr::get(cast<ShapedType>(type), value);
  return {builder, dtype, create<LLVM::ConstantOp>(builder, type, value)};
}

Num compare(const Num& a, const Num& b, FloatTest floats, IntegerTest signedOnes,
            IntegerTest unsignedOnes) {
  const int lanes = std::max(a.lanes(), b.lanes());
  const Value left = a.broadcast(lanes).value();
  const Value right = b.broadcast(lanes).value();
  OpBuilder& builder = a.builder();
  return {builder, DType::Bool,
          isFloat(a.dtype())
              ? create<LLVM::FCmpOp>(builder, floats, left, right)
              : create<LLVM::ICmpOp>(builder, isSigned(a.dtype()) ? signedOnes : unsignedOnes, left,
                                     right)};
}

/// Rounds to odd first, so that rounding twice gives what rounding once would.
Num doubleToHalf(const Num& a) {
  const Num single = convert<LLVM::FPTruncOp>(a, DType::Float32);
  const Num back = single.to(DType::Float64);
  const Num bits = single.bits();
  const Num neighbour = select(fabs(back) < fabs(a), bits + 1, bits - 1);
  const Num odd = select(((back < a) | (back > a)) & (bits & 1) == 0, neighbour, bits);
  return odd.as(DType::Float32).to(DType::Float16);
}

/// LLVM may otherwise join two roundings of a scalar into one, which needs a library that is not
/// there.
Num fenced(const Num& a) {
  OpBuilder& builder = a.builder();
  return {builder, a.dtype(),
          LLVM::CallIntrinsicOp::create(builder, builder.getUnknownLoc(), a.value().getType(),
                                        builder.getStringAttr("llvm.arithmetic.fence"), a.value())
              .getResult(0)};
}

/// Each half goes into the significand of a float whose exponent makes it a whole number.
Num integersToDoubles(const Num& a) {
  const Num high = (a.as(DType::UInt64) >> 32 ^ 0x4530000080000000).as(DType::Float64);
  const Num low = (a & 0xffffffff | 0x4330000000000000).as(DType::Float64);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

/// The inverse, for floats in range.
Num doublesToIntegers(const Num& a) {
  const Num whole = trunc(a);
  const Num high = floor(whole * 0x1p-32);
  const Num low = whole - high * 0x1p32;
  return (high + 0x1.8p52).bits() << 32 | (low + 0x1p52).bits() & 0xffffffff;
}

/// LLVM leaves values out of range undefined. They become the most negative integer of the
/// conversion that C compilers use on x86-64, so the result is NumPy's there.
Num floatToInteger(const Num& a, DType target) {
  if (a.dtype() == DType::Float16) return floatToInteger(a.to(DType::Float32), target);
  if (target == DType::UInt64) {
    const Num isHigh = a >= 0x1p63;
    const Num low = floatToInteger(select(isHigh, a - 0x1p63, a), DType::Int64);
    return select(isHigh, low ^ std::numeric_limits<int64_t>::min(), low).to(target);
  }
  const bool isWide = target == DType::Int64 || target == DType::UInt32;
  const double limit = isWide ? 0x1p63 : 0x1p31;
  const Num safe = select(fabs(a) < limit, a, a.constant(-limit));
  if (isWide && a.lanes() > 1 && hasNarrowVectors(a.builder()))
    return doublesToIntegers(safe.to(DType::Float64)).to(target);
  return convert<LLVM::FPToSIOp>(safe, isWide ? DType::Int64 : DType::Int32).to(target);
}

/// Smith's method, which does not overflow on the way, with NumPy's result for a zero divisor.
Num divideComplex(const Num& a, const Num& b) {
  const Num isFlat = fabs(b.re()) >= fabs(b.im());
  const Num large = select(isFlat, b.re(), b.im());
  const Num small = select(isFlat, b.im(), b.re());
  const Num isZero = large == 0 & isFlat;
  const Num ratio = small / large;
  const Num scale = 1 / (large + small * ratio);
  const Num re = select(isFlat, a.re() + a.im() * ratio, a.re() * ratio + a.im());
  const Num im = select(isFlat, a.im() - a.re() * ratio, a.im() * ratio - a.re());
  const double infinity = std::numeric_limits<double>::infinity();
  return Num::complex(select(isZero, a.re() * infinity, re * scale),
                      select(isZero, a.im() * infinity, im * scale));
}

/// NumPy orders by the real parts, and then by the imaginary ones.
Num compareComplex(const Num& a, const Num& b, const Num& byImaginary) {
  return a.re() < b.re() & ~isNan(a.im()) & ~isNan(b.im()) | a.re() == b.re() & byImaginary;
}

}  // namespace

bool hasNarrowVectors(OpBuilder& builder) {
  return builder.getBlock()->getParent()->getParentOfType<ModuleOp>()->hasAttr(kNarrowAttribute);
}

Type llvmType(MLIRContext* context, DType dtype, int lanes) {
  Builder builder(context);
  Type type;
  switch (realOf(dtype)) {
    case DType::Bool: type = builder.getI1Type(); break;
    case DType::Float16: type = builder.getF16Type(); break;
    case DType::Float32: type = builder.getF32Type(); break;
    case DType::Float64: type = builder.getF64Type(); break;
    default: type = builder.getIntegerType(8 * bytesOf(dtype));
  }
  return lanes == 1 ? type : VectorType::get({lanes}, type);
}

Num Num::integer(OpBuilder& builder, int64_t value, DType dtype, int lanes) {
  if (isInexact(dtype)) return real(builder, static_cast<double>(value), dtype, lanes);
  const Type type = llvmType(builder.getContext(), dtype, 1);
  const APInt bits = APInt(64, value).trunc(type.getIntOrFloatBitWidth());
  return constantOf(builder, dtype, lanes, IntegerAttr::get(type, bits));
}

Num Num::real(OpBuilder& builder, double value, DType dtype, int lanes) {
  if (isComplex(dtype)) {
    const Num part = real(builder, value, realOf(dtype), lanes);
    return complex(part, part.constant(0));
  }
  return constantOf(builder, dtype, lanes,
                    FloatAttr::get(llvmType(builder.getContext(), dtype, 1), value));
}

Num Num::complex(const Num& real, const Num& imaginary) {
  const int lanes = std::max(real.lanes(), imaginary.lanes());
  return {real.builder(), nf::dtypeOf(Kind::Complex, 2 * bytesOf(real.dtype())),
          real.broadcast(lanes).value(), imaginary.broadcast(lanes).value()};
}

Num Num::fromLanes(ArrayRef<Num> scalars) {
  OpBuilder& builder = scalars.front().builder();
  Num all = scalars.front().broadcast(static_cast<int>(scalars.size()));
  for (int64_t lane = 1; lane < std::ssize(scalars); ++lane) {
    all = all.eachPart(
        [&](const Num& vector, const Num& scalar) {
          return Num(builder, vector.dtype(),
                     create<LLVM::InsertElementOp>(builder, vector.value(), scalar.value(),
                                                   integer(builder, lane).value()));
        },
        scalars[lane]);
  }
  return all;
}

Num Num::laneNumbers(OpBuilder& builder, int lanes) {
  if (lanes == 1) return integer(builder, 0);
  const auto type = cast<ShapedType>(llvmType(builder.getContext(), DType::Int64, lanes));
  const auto numbers = llvm::to_vector(llvm::seq<int64_t>(lanes));
  return {builder, DType::Int64,
          create<LLVM::ConstantOp>(builder, type, DenseElementsAttr::get(type, ArrayRef(numbers)))};
}

int Num::lanes() const {
  const auto vector = dyn_cast<VectorType>(value_.getType());
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

std::optional<int64_t> Num::known() const {
  auto constant = value_.getDefiningOp<LLVM::ConstantOp>();
  const auto integer = constant ? dyn_cast<IntegerAttr>(constant.getValue()) : nullptr;
  return integer ? std::optional(integer.getValue().getSExtValue()) : std::nullopt;
}

Num Num::broadcast(int count) const {
  if (count == lanes()) return *this;
  return eachPart([&](const Num& part) {
    if (auto known = part.value().getDefiningOp<LLVM::ConstantOp>()) {
      return constantOf(*builder_, part.dtype(), count, known.getValue());
    }
    const Value blank =
        create<LLVM::PoisonOp>(*builder_, llvmType(builder_->getContext(), part.dtype(), count));
    const Value first = create<LLVM::InsertElementOp>(*builder_, blank, part.value(),
                                                      integer(*builder_, 0).value());
    return Num(*builder_, part.dtype(), first).shuffle(SmallVector<int32_t>(count, 0));
  });
}

Num Num::shuffle(ArrayRef<int32_t> picks, const Num& second) const {
  return eachPart(
      [&](const Num& a, const Num& b) {
        return Num(*builder_, a.dtype(),
                   picks.size() == 1
                       ? create<LLVM::ExtractElementOp>(*builder_, a.value(),
                                                        integer(*builder_, picks[0]).value())
                       : create<LLVM::ShuffleVectorOp>(*builder_, a.value(), b.value(), picks));
      },
      second);
}

Num Num::lane(const Num& index) const {
  if (lanes() == 1) return *this;
  return eachPart([&](const Num& part) {
    return Num(*builder_, part.dtype(),
               create<LLVM::ExtractElementOp>(*builder_, part.value(), index.value()));
  });
}

Num Num::to(DType target) const {
  if (target == dtype_) return *this;
  if (target == DType::Bool) return *this != 0;
  if (isComplex(target)) {
    const Num part = re().to(realOf(target));
    return complex(part, isComplex(dtype_) ? im().to(realOf(target)) : part.constant(0));
  }
  if (isComplex(dtype_)) return re().to(target);
  const bool widens = dtype_ == DType::Bool || bytesOf(target) > bytesOf(dtype_);
  if (isFloat(dtype_)) {
    if (isInteger(target)) return floatToInteger(*this, target);
    if (widens) return convert<LLVM::FPExtOp>(*this, target);
    if (bytesOf(dtype_) == 4 * bytesOf(target)) return doubleToHalf(*this);
    return convert<LLVM::FPTruncOp>(
        target == DType::Float16 && lanes() == 1 ? fenced(*this) : *this, target);
  }
  if (target == DType::Float16) return to(DType::Float32).to(target);
  if (isFloat(target)) {
    if (dtype_ == DType::Int64 && target == DType::Float64 && lanes() > 1 &&
        hasNarrowVectors(*builder_))
      return integersToDoubles(*this);
    return isSigned(dtype_) ? convert<LLVM::SIToFPOp>(*this, target)
                            : convert<LLVM::UIToFPOp>(*this, target);
  }
  if (widens) {
    return isSigned(dtype_) ? convert<LLVM::SExtOp>(*this, target)
                            : convert<LLVM::ZExtOp>(*this, target);
  }
  return bytesOf(target) == bytesOf(dtype_) ? as(target) : convert<LLVM::TruncOp>(*this, target);
}

Num Num::as(DType target) const {
  if (isFloat(target) == isFloat(dtype_)) return {*builder_, target, value_};
  return convert<LLVM::BitcastOp>(*this, target);
}

Num operator+(const Num& a, const Num& b) {
  if (a.dtype() == DType::Bool) return a | b;
  if (isInteger(a.dtype())) return uniform<LLVM::AddOp>(a, b);
  return a.eachPart(uniform<LLVM::FAddOp, Num>, b);
}

Num operator-(const Num& a, const Num& b) {
  if (isInteger(a.dtype())) return uniform<LLVM::SubOp>(a, b);
  return a.eachPart(uniform<LLVM::FSubOp, Num>, b);
}

Num operator-(const Num& a) {
  return isInteger(a.dtype()) ? 0 - a : a.eachPart(uniform<LLVM::FNegOp>);
}

Num operator*(const Num& a, const Num& b) {
  if (a.dtype() == DType::Bool) return a & b;
  if (isInteger(a.dtype())) return uniform<LLVM::MulOp>(a, b);
  if (isFloat(a.dtype())) return uniform<LLVM::FMulOp>(a, b);
  // Fused where NumPy's vector loop fuses.
  return Num::complex(fma(a.re(), b.re(), -(a.im() * b.im())),
                      fma(a.re(), b.im(), a.im() * b.re()));
}

Num operator/(const Num& a, const Num& b) {
  if (isComplex(a.dtype())) return divideComplex(a, b);
  if (isFloat(a.dtype())) return uniform<LLVM::FDivOp>(a, b);
  return isSigned(a.dtype()) ? uniform<LLVM::SDivOp>(a, b) : uniform<LLVM::UDivOp>(a, b);
}

Num operator&(const Num& a, const Num& b) { return uniform<LLVM::AndOp>(a, b); }
Num operator|(const Num& a, const Num& b) { return uniform<LLVM::OrOp>(a, b); }
Num operator^(const Num& a, const Num& b) { return uniform<LLVM::XOrOp>(a, b); }
Num operator~(const Num& a) { return a ^ -1; }
Num operator<<(const Num& a, const Num& b) { return uniform<LLVM::ShlOp>(a, b); }
Num operator>>(const Num& a, const Num& b) {
  return isSigned(a.dtype()) ? uniform<LLVM::AShrOp>(a, b) : uniform<LLVM::LShrOp>(a, b);
}

Num operator==(const Num& a, const Num& b) {
  if (isComplex(a.dtype())) return a.re() == b.re() & a.im() == b.im();
  return compare(a, b, FloatTest::oeq, IntegerTest::eq, IntegerTest::eq);
}
Num operator!=(const Num& a, const Num& b) {
  if (isComplex(a.dtype())) return a.re() != b.re() | a.im() != b.im();
  return compare(a, b, FloatTest::une, IntegerTest::ne, IntegerTest::ne);
}
Num operator<(const Num& a, const Num& b) {
  if (isComplex(a.dtype())) return compareComplex(a, b, a.im() < b.im());
  return compare(a, b, FloatTest::olt, IntegerTest::slt, IntegerTest::ult);
}
Num operator<=(const Num& a, const Num& b) {
  if (isComplex(a.dtype())) return compareComplex(a, b, a.im() <= b.im());
  return compare(a, b, FloatTest::ole, IntegerTest::sle, IntegerTest::ule);
}
Num operator>(const Num& a, const Num& b) { return b < a; }
Num operator>=(const Num& a, const Num& b) { return b <= a; }

Num select(const Num& condition, const Num& a, const Num& b) {
  const int lanes = std::max({condition.lanes(), a.lanes(), b.lanes()});
  return a.eachPart(
      [&](const Num& one, const Num& other) {
        return Num(
            a.builder(), one.dtype(),
            create<LLVM::SelectOp>(a.builder(), condition.value(), one.broadcast(lanes).value(),
                                   other.broadcast(lanes).value()));
      },
      b);
}

Num any(const Num& condition) {
  if (condition.lanes() == 1) return condition;
  OpBuilder& builder = condition.builder();
  return {builder, DType::Bool,
          create<LLVM::vector_reduce_or>(builder, builder.getI1Type(), condition.value())};
}

Num bitsOf(const Num& condition) {
  OpBuilder& builder = condition.builder();
  const Value bits = create<LLVM::BitcastOp>(builder, builder.getIntegerType(condition.lanes()),
                                             condition.value());
  return {builder, DType::Int64, create<LLVM::ZExtOp>(builder, builder.getI64Type(), bits)};
}

Num trailingZeros(const Num& integer) {
  return {integer.builder(), integer.dtype(),
          create<LLVM::CountTrailingZerosOp>(integer.builder(), integer.value().getType(),
                                             integer.value(), false)};
}

Num firstTrue(const Num& condition) { return trailingZeros(bitsOf(condition)); }

Num laneMask(const Num& first, const Num& last, int lanes) {
  OpBuilder& builder = first.builder();
  const Num ones = Num::integer(builder, -1, DType::UInt64);
  Value bits = (ones >> (64 - last).as(DType::UInt64) & ones << first.as(DType::UInt64)).value();
  if (lanes < 64) bits = create<LLVM::TruncOp>(builder, builder.getIntegerType(lanes), bits);
  const Type type = llvmType(builder.getContext(), DType::Bool, lanes);
  return {builder, DType::Bool, create<LLVM::BitcastOp>(builder, type, bits)};
}

Num highProduct(const Num& a, const Num& b) {
  OpBuilder& builder = a.builder();
  const auto widened = [&](const Num& half) {
    return create<LLVM::ZExtOp>(builder, builder.getIntegerType(128), half.value());
  };
  const Value left = widened(a);
  const Value whole = create<LLVM::MulOp>(builder, left, widened(b));
  const Value high = create<LLVM::LShrOp>(builder, whole, widened(a.constant(64)));
  return {builder, DType::Int64, create<LLVM::TruncOp>(builder, builder.getI64Type(), high)};
}

Num overflows(Elementwise op, const Num& a, const Num& b) {
  OpBuilder& builder = a.builder();
  const Type pair = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                                     {a.value().getType(), builder.getI1Type()});
  Value both;
  if (op == Elementwise::Add) {
    both = create<LLVM::SAddWithOverflowOp>(builder, pair, a.value(), b.value());
  } else if (op == Elementwise::Subtract) {
    both = create<LLVM::SSubWithOverflowOp>(builder, pair, a.value(), b.value());
  } else {
    both = create<LLVM::SMulWithOverflowOp>(builder, pair, a.value(), b.value());
  }
  return {builder, DType::Bool, create<LLVM::ExtractValueOp>(builder, both, ArrayRef<int64_t>{1})};
}

Num fma(const Num& a, const Num& b, const Num& c) { return uniform<LLVM::FMAOp>(a, b, c); }
Num sqrt(const Num& a) { return uniform<LLVM::SqrtOp>(a); }
Num fabs(const Num& a) { return uniform<LLVM::FAbsOp>(a); }
Num copysign(const Num& magnitude, const Num& sign) {
  return uniform<LLVM::CopySignOp>(magnitude, sign);
}
Num floor(const Num& a) { return isFloat(a.dtype()) ? uniform<LLVM::FFloorOp>(a) : a; }
Num ceil(const Num& a) { return isFloat(a.dtype()) ? uniform<LLVM::FCeilOp>(a) : a; }
Num trunc(const Num& a) { return isFloat(a.dtype()) ? uniform<LLVM::FTruncOp>(a) : a; }
Num rint(const Num& a) { return isFloat(a.dtype()) ? uniform<LLVM::RoundEvenOp>(a) : a; }

Num isNan(const Num& a) { return a != a; }  // NOLINT(misc-redundant-expression)

Num isInf(const Num& a) {
  if (isComplex(a.dtype())) return isInf(a.re()) | isInf(a.im());
  return isFloat(a.dtype()) ? fabs(a) == std::numeric_limits<double>::infinity() : isNan(a);
}

// The inner select is one instruction on x86, and the test for NaN does not wait for `b`, which
// in a reduction is the running value.
Num maximum(const Num& a, const Num& b) {
  const Num larger = select(a > b, a, b);
  return isInexact(a.dtype()) ? select(isNan(a), a, larger) : larger;
}
Num minimum(const Num& a, const Num& b) {
  const Num smaller = select(a < b, a, b);
  return isInexact(a.dtype()) ? select(isNan(a), a, smaller) : smaller;
}

}  // namespace nf::codegen
