#include <array>

#include "codegen/control_flow.h"
#include "codegen/math.h"
#include "codegen/series.h"

namespace nf::codegen {
namespace {

long double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

/// (sin(r) - r) / r^3, in r^2
constexpr Series kSine{[](int k) { return -alternating(k) / factorial((2 * k) + 3); }, 0, 0.62, 6,
                       3};
/// (cos(r) - 1 + r^2 / 2) / r^4, in r^2
constexpr Series kCosine{[](int k) { return alternating(k) / factorial((2 * k) + 4); }, 0, 0.62, 6,
                         3};
/// (atan(t) - t) / t^3, in t^2
constexpr Series kArctan{[](int k) { return -alternating(k) / ((2 * k) + 3); }, 0, 0.1716, 11, 5};

/// pi / 2 as a sum of three doubles, and of three floats.
constexpr std::array kHalfPi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                -0x1.f1976b7ed8fbcp-110};
constexpr std::array kHalfPiFloats = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};

Num halfPiPart(const Num& x, int part) {
  return byPrecision(x, kHalfPi[part], kHalfPiFloats[part]);
}

/// An angle as a number of quarter turns, and the sine and cosine of the rest.
struct Quarters {
  explicit Quarters(const Num& x) : isTooLarge(fabs(x) > byPrecision(x, 0x1p30, 0x1p15)) {
    const Nearest turns(x, 2 / kPi);
    count = turns.integer;
    Num r = x;
    for (int part = 0; part < 3; ++part) r = fma(-turns.real, halfPiPart(x, part), r);
    const Num z = r * r;
    sine = select(x == 0, x, fma(r * z, evaluate(kSine, z), r));
    cosine = fma(z, fma(z, evaluate(kCosine, z), x.constant(-0.5)), x.constant(1));
  }

  Num sineAfter(const Num& turns) const {
    const Num magnitude = select((turns & 1) == 0, sine, cosine);
    const int signBit = (8 * bytesOf(sine.dtype())) - 1;
    return (magnitude.bits() ^ (turns & 2) << (signBit - 1)).as(sine.dtype());
  }

  Num isTooLarge;
  Num count;
  Num sine;
  Num cosine;
};

/// The angle of the point (x, y) for y >= 0, unless both are zero or infinite, or their sum
/// overflows. It is a number of eighths of a turn plus an arctangent of at most half an eighth.
Num angleOf(const Num& y, const Num& x) {
  constexpr double kTanSixteenthTurn = std::numbers::sqrt2 - 1;
  const Num run = fabs(x);
  const Num isFlat = y <= run * kTanSixteenthTurn;
  const Num isSteep = run <= y * kTanSixteenthTurn;
  const auto byRange = [&](const Num& flat, const Num& steep, const Num& diagonal) {
    return select(isFlat, flat, select(isSteep, steep, diagonal));
  };
  const Num t = byRange(y, -run, y - run) / byRange(run, y, y + run);
  const Num z = t * t;
  const Num rest = fma(t * z, evaluate(kArctan, z), t);
  const Num quarters = byRange(t.constant(0), t.constant(1), t.constant(0.5));
  const Num isLeft = x.bits() < 0;
  const Num base = select(isLeft, 2 - quarters, quarters);
  return fma(base, halfPiPart(t, 0), fma(base, halfPiPart(t, 1), select(isLeft, -rest, rest)));
}

Num otherLeg(const Num& x) { return sqrt(fma(-x, x, x.constant(1))); }

/// Whether the square of `size` would overflow or lose precision, or it is NaN.
Num isExtreme(const Num& size) {
  return ~((size < byPrecision(size, 0x1p500, 0x1p60)) &
           (size > byPrecision(size, 0x1p-480, 0x1p-48)));
}

}  // namespace

Num sin(const Num& x) {
  const Quarters angle(x);
  return withLibraryFor(angle.isTooLarge, angle.sineAfter(angle.count), "sin", {x});
}

Num cos(const Num& x) {
  const Quarters angle(x);
  return withLibraryFor(angle.isTooLarge, angle.sineAfter(angle.count + 1), "cos", {x});
}

// NumPy's float32 tan, arcsin and arctan2 are themselves over 3 ULP out, so only a correctly
// rounded result is sure to be within 4 ULP of them. These three go through float64.

Num tan(const Num& x) {
  if (x.dtype() == DType::Float32) return tan(x.to(DType::Float64)).to(x.dtype());
  const Quarters angle(x);
  const Num isEven = (angle.count & 1) == 0;
  const Num usual =
      select(isEven, angle.sine, -angle.cosine) / select(isEven, angle.cosine, angle.sine);
  return withLibraryFor(angle.isTooLarge, usual, "tan", {x});
}

Num arcsin(const Num& x) {
  if (x.dtype() == DType::Float32) return arcsin(x.to(DType::Float64)).to(x.dtype());
  return copysign(angleOf(fabs(x), otherLeg(x)), x);
}

Num arctan2(const Num& y, const Num& x) {
  if (x.dtype() == DType::Float32) {
    return arctan2(y.to(DType::Float64), x.to(DType::Float64)).to(x.dtype());
  }
  const Num size = fabs(x) + fabs(y);
  const Num isOrigin = size == 0;
  const Num usual = copysign(angleOf(fabs(y), select(isOrigin, copysign(x.constant(1), x), x)), y);
  return withLibraryFor(isExtreme(size) & ~isOrigin, usual, "atan2", {y, x});
}

Num arccos(const Num& x) { return angleOf(otherLeg(x), x); }
Num arctan(const Num& x) { return copysign(angleOf(fabs(x), x.constant(1)), x); }

Num hypot(const Num& x, const Num& y) {
  const Num size = fabs(x) + fabs(y);
  return withLibraryFor(isExtreme(size) & size != 0, sqrt(fma(x, x, y * y)), "hypot", {x, y});
}

}  // namespace nf::codegen
