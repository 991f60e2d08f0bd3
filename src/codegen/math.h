// Elementary functions of float32 and float64. Each lane's result depends on that lane alone, so
// the bits are the same at every width and tier, and however a loop is cut up.
#pragma once

#include "codegen/num.h"

namespace nf::codegen {

// exponentials.cpp
Num exp(const Num& x);  ///< Also of complex numbers.
Num exp2(const Num& x);
Num expm1(const Num& x);
Num log(const Num& x);
Num log2(const Num& x);
Num log10(const Num& x);
Num log1p(const Num& x);
Num pow(const Num& x, const Num& y);
Num cbrt(const Num& x);
Num sinh(const Num& x);
Num cosh(const Num& x);
Num tanh(const Num& x);
Num arcsinh(const Num& x);
Num arccosh(const Num& x);
Num arctanh(const Num& x);

// trigonometry.cpp
Num sin(const Num& x);
Num cos(const Num& x);
Num tan(const Num& x);
Num arcsin(const Num& x);
Num arccos(const Num& x);
Num arctan(const Num& x);
Num arctan2(const Num& y, const Num& x);
Num hypot(const Num& x, const Num& y);

/// The constant for `x`'s precision.
inline Num byPrecision(const Num& x, double float64, double float32) {
  return x.constant(x.dtype() == DType::Float64 ? float64 : float32);
}

/// The integer nearest to a product that is small enough, as a float and as an integer.
struct Nearest {
  Nearest(const Num& x, double factor) {
    // Adding this leaves no bits for a fraction, so the integer appears in the low bits.
    const Num shifter = byPrecision(x, 0x1.8p52, 0x1.8p23);
    const Num shifted = fma(x, x.constant(factor), shifter);
    real = shifted - shifter;
    integer = shifted.bits() - shifter.bits();
  }
  Num real;
  Num integer;
};

}  // namespace nf::codegen
