// Polynomial approximations, fitted when the code is generated.
#pragma once

#include "codegen/num.h"

namespace nf::codegen {

/// A power series, to be approximated from `low` to `high`.
struct Series {
  long double (*coefficient)(int power);
  double low;
  double high;
  int float64Terms;
  int float32Terms;
};

/// The polynomial that agrees with `series` at Chebyshev points, which is close to the best one.
Num evaluate(const Series& series, const Num& x);

long double factorial(int n);

}  // namespace nf::codegen
