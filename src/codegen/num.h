// Numbers in generated code. Arithmetic on them emits the LLVM dialect, so that an operation's
// meaning is written once for scalars and for vectors of any width.
#pragma once

#include <concepts>
#include <numbers>

#include "mlir/IR/Builders.h"
#include "support/operations.h"

namespace nf::codegen {

inline constexpr double kPi = std::numbers::pi;

/// A scalar or a vector of one dtype. Where the two meet, the scalar is broadcast.
class Num {
 public:
  Num() = default;
  Num(mlir::OpBuilder& builder, DType dtype, mlir::Value value, mlir::Value imaginary = nullptr)
      : builder_(&builder), dtype_(dtype), value_(value), imaginary_(imaginary) {}
  static Num integer(mlir::OpBuilder& builder, int64_t value, DType dtype = DType::Int64,
                     int lanes = 1);
  static Num real(mlir::OpBuilder& builder, double value, DType dtype, int lanes = 1);
  static Num complex(const Num& real, const Num& imaginary);
  static Num fromLanes(llvm::ArrayRef<Num> scalars);
  /// 0, 1, 2, ... in the lanes.
  static Num laneNumbers(mlir::OpBuilder& builder, int lanes);

  explicit operator bool() const { return value_ != nullptr; }
  mlir::OpBuilder& builder() const { return *builder_; }
  DType dtype() const { return dtype_; }
  int lanes() const;
  mlir::Value value() const { return value_; }
  /// Its value, if it is a constant integer scalar.
  std::optional<int64_t> known() const;
  Num re() const { return {*builder_, realOf(dtype_), value_}; }
  Num im() const { return {*builder_, realOf(dtype_), imaginary_}; }

  /// A constant with this number's dtype and lanes.
  template <class T>
  Num constant(T value) const {
    if constexpr (std::integral<T>) {
      return integer(*builder_, static_cast<int64_t>(value), dtype_, lanes());
    } else {
      return real(*builder_, static_cast<double>(value), dtype_, lanes());
    }
  }
  Num broadcast(int lanes) const;
  /// The lanes that `picks` names, counting on into `second`. One pick gives a scalar.
  Num shuffle(llvm::ArrayRef<int32_t> picks, const Num& second) const;
  Num shuffle(llvm::ArrayRef<int32_t> picks) const { return shuffle(picks, *this); }
  /// By an index that is known only at run time. A scalar is in every lane.
  Num lane(const Num& index) const;
  /// Converts as NumPy's `astype` does.
  Num to(DType target) const;
  /// The same bits as another dtype of the same width.
  Num as(DType target) const;
  Num bits() const { return as(nf::dtypeOf(Kind::Signed, bytesOf(dtype_))); }

  /// Applies `function` to a real number, or to each part of a complex one.
  template <class Function, class... Others>
  Num eachPart(Function function, const Others&... others) const {
    if (!isComplex(dtype_)) return function(*this, others...);
    const Num realPart = function(re(), others.re()...);
    return complex(realPart, function(im(), others.im()...));
  }

 private:
  mlir::OpBuilder* builder_ = nullptr;
  DType dtype_ = DType::Bool;
  mlir::Value value_;
  mlir::Value imaginary_;
};

using Nums = llvm::SmallVector<Num, 4>;

/// On a module for a processor like those before AVX-512: it has no registers for masks, and
/// converts 64-bit integers only one at a time.
inline constexpr llvm::StringLiteral kNarrowAttribute = "nf.narrow_vectors";
bool hasNarrowVectors(mlir::OpBuilder& builder);

/// The LLVM type of a real dtype, or of one part of a complex one.
mlir::Type llvmType(mlir::MLIRContext* context, DType dtype, int lanes);

// Integers wrap. On bool, + is "or" and * is "and". On integers, / truncates and must not
// overflow or divide by zero, and a shift must be less than the width.
#define NF_OPERATOR(symbol)                        \
  Num operator symbol(const Num& a, const Num& b); \
  template <class T>                               \
    requires std::is_arithmetic_v<T>               \
  Num operator symbol(const Num& a, T b) {         \
    return a symbol a.constant(b);                 \
  }                                                \
  template <class T>                               \
    requires std::is_arithmetic_v<T>               \
  Num operator symbol(T a, const Num& b) {         \
    return b.constant(a) symbol b;                 \
  }
// clang-format off
NF_OPERATOR(+) NF_OPERATOR(-) NF_OPERATOR(*) NF_OPERATOR(/)
NF_OPERATOR(&) NF_OPERATOR(|) NF_OPERATOR(^) NF_OPERATOR(<<) NF_OPERATOR(>>)
NF_OPERATOR(==) NF_OPERATOR(!=) NF_OPERATOR(<) NF_OPERATOR(<=) NF_OPERATOR(>) NF_OPERATOR(>=)
#undef NF_OPERATOR

Num operator-(const Num& a);
// clang-format on
Num operator~(const Num& a);

Num select(const Num& condition, const Num& a, const Num& b);
/// Whether any lane is true.
Num any(const Num& condition);
/// An int64 with a bit for each lane.
Num bitsOf(const Num& condition);
/// The lowest lane that is true. There must be one.
Num firstTrue(const Num& condition);
Num trailingZeros(const Num& integer);
/// True in the lanes from `first` up to `last`, where 0 <= first < last <= lanes.
Num laneMask(const Num& first, const Num& last, int lanes);

/// The high half of the product of two int64 scalars, taken as unsigned.
Num highProduct(const Num& a, const Num& b);

/// Whether adding, subtracting or multiplying two int64 scalars wraps.
Num overflows(Elementwise op, const Num& a, const Num& b);

Num fma(const Num& a, const Num& b, const Num& c);
Num sqrt(const Num& a);
Num fabs(const Num& a);
Num copysign(const Num& magnitude, const Num& sign);
/// These leave integers as they are.
Num floor(const Num& a);
Num ceil(const Num& a);
Num trunc(const Num& a);
Num rint(const Num& a);

Num isNan(const Num& a);
Num isInf(const Num& a);
/// These give NaN if either is NaN, and `b` for a tie.
Num maximum(const Num& a, const Num& b);
Num minimum(const Num& a, const Num& b);

}  // namespace nf::codegen
