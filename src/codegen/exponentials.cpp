#include <limits>

#include "codegen/control_flow.h"
#include "codegen/math.h"
#include "codegen/series.h"

namespace nf::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kLn2 = std::numbers::ln2;
// What is left of each constant after rounding it to a double.
constexpr double kLn2Rest = 0x1.abc9e3b39803fp-56;
constexpr double kLog10eRest = 0x1.95355baaafad3p-57;
constexpr double kTwoThirdsRest = 0x1.5555555555555p-55;

/// (exp(r) - 1 - r) / r^2
constexpr Series kExp{[](int k) { return 1 / factorial(k + 2); }, -0.3467, 0.3467, 10, 5};
/// (2 atanh(s) - 2 s) / s^3, in s^2
constexpr Series kLog{[](int k) { return 2.0L / ((2 * k) + 3); }, 0, 0.0295, 7, 3};
/// The same from the next term on, and over s^5.
constexpr Series kLogTail{[](int k) { return 2.0L / ((2 * k) + 5); }, 0, 0.0295, 8, 0};

int mantissaBits(const Num& x) { return x.dtype() == DType::Float64 ? 52 : 23; }

/// Keeps NaN.
Num clamp(const Num& x, const Num& low, const Num& high) {
  const Num raised = select(low > x, low, x);
  return select(high < raised, high, raised);
}

/// A number as the sum of two, the second too small to change the first.
struct Pair {
  Num high;
  Num low;
};

/// Exact if `large` is zero or at least as large as `small`.
Pair exactSum(const Num& large, const Num& small) {
  const Num sum = large + small;
  return {sum, small - (sum - large)};
}

Pair product(const Pair& a, const Pair& b) {
  const Num high = a.high * b.high;
  Num low = fma(a.low, b.high, fma(a.high, b.high, -high));
  if (b.low) low = fma(a.high, b.low, low);
  return {high, low};
}

/// 2^k (1 + excess)
struct Exponential {
  Num k;
  Num excess;

  Num powerOfTwo(const Num& exponent) const {
    const int bias = excess.dtype() == DType::Float64 ? 1023 : 127;
    return ((exponent + bias) << mantissaBits(excess)).as(excess.dtype());
  }
  /// Its value times 2^shift. Scaling in two steps reaches subnormals and infinity.
  Num value(int shift = 0) const {
    const Num half = k >> 1;
    return (1 + excess) * powerOfTwo(half) * powerOfTwo(shift == 0 ? k - half : k - half + shift);
  }
  /// Its value less 1, where k is within the exponents of normal numbers, or one above them.
  Num minusOne() const {
    const Num half = powerOfTwo(k - 1);
    return fma(half, excess, half - 0.5) * 2;
  }
};

Exponential exponential(const Num& x, const Num& tail = {}) {
  const Nearest k(x, std::numbers::log2e);
  const Num head = fma(k.real, x.constant(-kLn2), x);
  const Num ln2Rest = byPrecision(x, kLn2Rest, kLn2 - static_cast<float>(kLn2));
  if (!tail) {
    const Num r = fma(k.real, -ln2Rest, head);
    return {k.integer, fma(r * r, evaluate(kExp, r), r)};
  }
  const Num rest = fma(k.real, -ln2Rest, tail);
  const Num r = head + rest;
  return {k.integer, head + fma(r * r, evaluate(kExp, r), rest)};
}

Num clampExponent(const Num& x) {
  return clamp(x, byPrecision(x, -750, -105), byPrecision(x, 712, 91));
}

/// A positive, finite number as 2^exponent (1 + fraction), with 1 + fraction within sqrt(2) of 1.
struct Decomposed {
  explicit Decomposed(const Num& x) {
    const Num isSubnormal = x < byPrecision(x, 0x1p-1022, 0x1p-126);
    const Num bits = select(isSubnormal, x * 0x1p64, x).bits();
    const Num power = (bits - x.constant(1 / std::numbers::sqrt2).bits()) >> mantissaBits(x);
    fraction = (bits - (power << mantissaBits(x))).as(x.dtype()) - 1;
    const Num scaled = power.to(DType::Int32).to(x.dtype());
    exponent = select(isSubnormal, scaled - 64, scaled);
  }

  /// log(1 + f) is 2 atanh(s) for s = f / (2 + f), and 2 s is f - s f.
  Num logOfMantissa() const {
    const Num s = fraction / (2 + fraction);
    const Num z = s * s;
    return fma(s, fma(z, evaluate(kLog, z), -fraction), fraction);
  }
  Num log() const { return fma(exponent, exponent.constant(kLn2), logOfMantissa()); }

  /// The logarithm of a float64 to about 64 bits.
  Pair preciseLog() const {
    const Pair divisor = exactSum(fraction.constant(2), fraction);
    const Num inverse = 1 / divisor.high;
    const Num high = fraction * inverse;
    const Pair s{high, fma(-high, divisor.low, fma(-high, divisor.high, fraction)) * inverse};
    const Pair z = product({s.high, s.low * 2}, {s.high, {}});
    const Pair cube = product(z, s);
    const Pair cubic = product(cube, {high.constant(2.0 / 3), high.constant(kTwoThirdsRest)});
    const Pair series = exactSum(s.high * 2, cubic.high);
    const Pair whole = product({high.constant(kLn2), high.constant(kLn2Rest)}, {exponent, {}});
    const Pair sum = exactSum(whole.high, series.high);
    const Num quintic = fma(cube.high, z.high, fma(cube.low, z.high, cube.high * z.low));
    const Num small = whole.low + sum.low + series.low + cubic.low + s.low * 2;
    return exactSum(sum.high, fma(quintic, evaluate(kLogTail, z.high), small));
  }

  Num exponent;
  Num fraction;
};

/// `usual` where `x` is positive and finite, and what any logarithm gives elsewhere.
Num withLogLimits(const Num& x, const Num& usual) {
  const Num notPositive = select(x == 0, x.constant(-kInfinity), x.constant(kNan));
  return select(x > 0, select(x < kInfinity, usual, x), notPositive);
}

/// |x|^y for finite, non-zero x.
Num positivePower(const Num& x, const Num& y) {
  if (x.dtype() == DType::Float32) {
    return exp(y.to(DType::Float64) * Decomposed(x.to(DType::Float64)).log()).to(DType::Float32);
  }
  const Pair exponent = product(Decomposed(x).preciseLog(), {y, {}});
  return exponential(clampExponent(exponent.high), exponent.low).value();
}

Num complexExp(const Num& z) {
  // The magnitude may overflow where its product with a sine does not, so it comes in two factors.
  const Num isHuge = z.re() > byPrecision(z.re(), 700, 88);
  const Num first = exp(select(isHuge, z.re() * 0.5, z.re()));
  const Num second = select(isHuge, first, first.constant(1));
  const Num angle = select(z.re() == -kInfinity & ~(fabs(z.im()) < kInfinity),
                           copysign(z.im().constant(0), z.im()), z.im());
  const Num re =
      select(z.re() == kInfinity & ~(fabs(angle) < kInfinity), z.re(), first * cos(angle) * second);
  return Num::complex(re, select(angle == 0, angle, first * sin(angle) * second));
}

}  // namespace

Num exp(const Num& x) {
  return isComplex(x.dtype()) ? complexExp(x) : exponential(clampExponent(x)).value();
}

Num exp2(const Num& x) {
  const Num clamped = clamp(x, byPrecision(x, -1080, -152), byPrecision(x, 1026, 130));
  const Nearest k(clamped, 1);
  const Num r = (clamped - k.real) * kLn2;
  return Exponential{k.integer, fma(r * r, evaluate(kExp, r), r)}.value();
}

Num expm1(const Num& x) {
  const Num clamped = clamp(x, x.constant(-40), byPrecision(x, 710, 89));
  return select(fabs(x) < 0x1p-60, x, exponential(clamped).minusOne());
}

Num log(const Num& x) { return withLogLimits(x, Decomposed(x).log()); }

Num log2(const Num& x) {
  const Decomposed parts(x);
  return withLogLimits(x,
                       fma(parts.logOfMantissa(), x.constant(std::numbers::log2e), parts.exponent));
}

/// With extra precision, because programs count on the logarithm of 1000 being 3.
Num log10(const Num& x) {
  if (x.dtype() == DType::Float32) {
    return (log(x.to(DType::Float64)) * std::numbers::log10e).to(DType::Float32);
  }
  const Pair result = product(Decomposed(x).preciseLog(),
                              {x.constant(std::numbers::log10e), x.constant(kLog10eRest)});
  return withLogLimits(x, result.high + result.low);
}

Num log1p(const Num& x) {
  const Num sum = 1 + x;
  const Num lost = x - (sum - 1);
  return select(x == 0, x, withLogLimits(sum, Decomposed(sum).log() + lost / sum));
}

Num pow(const Num& x, const Num& y) {
  const Num ofZero =
      select(y > 0, y.constant(0), select(y < 0, y.constant(kInfinity), y.constant(1)));
  const Num magnitude = select(x == 0, ofZero, positivePower(fabs(x), y));
  const Num isWhole = trunc(y) == y;
  const Num isOdd = isWhole & trunc(y * 0.5) != y * 0.5;
  const Num usual =
      select(x < 0 & ~isWhole, x.constant(kNan), select(isOdd, copysign(magnitude, x), magnitude));
  return withLibraryFor(~(fabs(x) < kInfinity & fabs(y) < 0x1p30), usual, "pow", {x, y});
}

Num cbrt(const Num& x) {
  const Num size = fabs(x);
  const Num guess = exp(Decomposed(size).log() * (1.0 / 3));
  const Num root = fma(size / (guess * guess) - guess, x.constant(1.0 / 3), guess);  // Newton
  return select(size > 0 & size < kInfinity, copysign(root, x), x);
}

Num sinh(const Num& x) {
  const Num size = fabs(x);
  const Exponential parts = exponential(clampExponent(size));
  const Num less = parts.minusOne();
  const Num result = select(size < 20, (less + less / (less + 1)) * 0.5, parts.value(-1));
  return select(size < 0x1p-60, x, copysign(result, x));
}

Num cosh(const Num& x) {
  const Num half = exponential(clampExponent(fabs(x))).value(-1);
  return half + 0.25 / half;
}

Num tanh(const Num& x) {
  const Num size = fabs(x);
  const Num limit = x.constant(20);
  const Num less = exponential(select(limit < size, limit, size) * 2).minusOne();
  return select(size < 0x1p-60, x, copysign(less / (less + 2), x));
}

Num arcsinh(const Num& x) {
  const Num size = fabs(x);
  const Num square = x * x;
  const Num usual = copysign(log1p(size + square / (1 + sqrt(1 + square))), x);
  return withLibraryFor(size > 0x1p60, usual, "asinh", {x});
}

Num arccosh(const Num& x) {
  const Num above = x - 1;
  const Num usual =
      select(x < 1, x.constant(kNan), log1p(above + sqrt(fma(above, above, above * 2))));
  return withLibraryFor(x > 0x1p60, usual, "acosh", {x});
}

Num arctanh(const Num& x) {
  const Num size = fabs(x);
  const Num usual = copysign(log1p((size + size) / (1 - size)) * 0.5, x);
  return select(size > 1, x.constant(kNan), usual);
}

}  // namespace nf::codegen
