// Extents, offsets and strides that are either known now or known only when the program runs.
#pragma once

#include <cstdint>
#include <limits>

#include "support/error.h"
#include "support/per_axis.h"

namespace nf {

class Extent {
 public:
  /// Constants must be smaller than this in magnitude.
  static constexpr int64_t kLimit = int64_t{1} << 62;

  constexpr Extent() = default;
  constexpr Extent(int64_t constant) : bits_(constant) {}
  static constexpr Extent symbol(uint32_t id) { return kFirstSymbol + id; }

  constexpr bool isConstant() const { return bits_ > -kLimit; }
  constexpr uint32_t symbolId() const { return static_cast<uint32_t>(bits_ - kFirstSymbol); }
  int64_t constant() const {
    if (!isConstant()) unsupported("a size that is known only at run time");
    return bits_;
  }

  /// Whether the two are known to be equal. `equal` asks at run time.
  friend constexpr bool operator==(Extent a, Extent b) = default;

 private:
  static constexpr int64_t kFirstSymbol = std::numeric_limits<int64_t>::min();
  int64_t bits_ = 0;
};

using Shape = PerAxis<Extent>;

enum class ExtentOp : uint8_t {
  Add,
  Subtract,
  Multiply,
  FloorDivide,
  Remainder,
  Min,
  Max,
  Less,
  Equal
};

/// Gives symbols their meaning. Whoever makes symbols installs one for as long as they are used.
class ExtentContext {
 public:
  ExtentContext(const ExtentContext&) = delete;
  ExtentContext& operator=(const ExtentContext&) = delete;

  static ExtentContext& current();
  virtual Extent apply(ExtentOp op, Extent a, Extent b) = 0;
  /// Arranges that the program fails with this error unless `condition` is 1.
  virtual void require(Extent condition, ErrorKind kind, const char* message) = 0;
  /// As `checkedIndex`.
  virtual Extent index(Extent index, Extent extent) = 0;

 protected:
  ExtentContext() : outer_(innermost_) {
    innermost_ = this;
    ++count_;
  }
  virtual ~ExtentContext() {
    innermost_ = outer_;
    --count_;
  }
  static ExtentContext* innermost() { return count_ == 0 ? nullptr : innermost_; }

 private:
  static inline thread_local ExtentContext* innermost_ = nullptr;
  /// In all threads, under the interpreter's lock. A thread's own variable is slow to reach.
  static inline int count_ = 0;
  ExtentContext* outer_;
};

[[noreturn]] void throwTooBig();

inline int64_t fold(ExtentOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case ExtentOp::Add: result = a + b; break;
    case ExtentOp::Subtract: result = a - b; break;
    case ExtentOp::Multiply:
      if (__builtin_mul_overflow(a, b, &result)) throwTooBig();
      break;
    case ExtentOp::FloorDivide: return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case ExtentOp::Remainder: return a - (fold(ExtentOp::FloorDivide, a, b) * b);
    case ExtentOp::Min: return a < b ? a : b;
    case ExtentOp::Max: return a < b ? b : a;
    case ExtentOp::Less: return a < b ? 1 : 0;
    case ExtentOp::Equal: return a == b ? 1 : 0;
  }
  if (result <= -Extent::kLimit || result >= Extent::kLimit) throwTooBig();
  return result;
}

template <ExtentOp Op>
Extent apply(Extent a, Extent b) {
  if (a.isConstant() && b.isConstant()) [[likely]] {
    return fold(Op, a.constant(), b.constant());
  }
  return ExtentContext::current().apply(Op, a, b);
}

inline Extent operator+(Extent a, Extent b) { return apply<ExtentOp::Add>(a, b); }
inline Extent operator-(Extent a, Extent b) { return apply<ExtentOp::Subtract>(a, b); }
inline Extent operator*(Extent a, Extent b) { return apply<ExtentOp::Multiply>(a, b); }
inline Extent floorDivide(Extent a, Extent b) { return apply<ExtentOp::FloorDivide>(a, b); }
inline Extent remainder(Extent a, Extent b) { return apply<ExtentOp::Remainder>(a, b); }
inline Extent min(Extent a, Extent b) { return apply<ExtentOp::Min>(a, b); }
inline Extent max(Extent a, Extent b) { return apply<ExtentOp::Max>(a, b); }
/// Comparisons give 0 or 1.
inline Extent less(Extent a, Extent b) { return apply<ExtentOp::Less>(a, b); }
inline Extent equal(Extent a, Extent b) { return a == b ? 1 : apply<ExtentOp::Equal>(a, b); }

inline void require(Extent condition, ErrorKind kind, const char* message) {
  if (condition == 1) return;
  if (condition.isConstant()) throw Error(kind, message);
  ExtentContext::current().require(condition, kind, message);
}

/// `index`, counted from the end if it is negative, which must then be less than `extent`.
inline Extent checkedIndex(Extent index, Extent extent) {
  if (!index.isConstant() || !extent.isConstant()) {
    return ExtentContext::current().index(index, extent);
  }
  const int64_t position = index.constant() + (index.constant() < 0 ? extent.constant() : 0);
  if (position < 0 || position >= extent.constant()) {
    throw Error(ErrorKind::Index, "index is out of bounds");
  }
  return position;
}

inline Extent product(const Shape& shape) {
  Extent result = 1;
  for (Extent extent : shape) result = result * extent;
  return result;
}

}  // namespace nf
