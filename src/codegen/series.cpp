#include "codegen/series.h"

#include <cmath>
#include <vector>

namespace nf::codegen {
namespace {

/// Enough to sum any of the series to the precision of a long double.
constexpr int kSeriesTerms = 32;

std::vector<long double> fit(const Series& series, int terms) {
  std::vector<long double> nodes(terms);
  std::vector<long double> values(terms);
  for (int i = 0; i < terms; ++i) {
    const long double angle = std::numbers::pi_v<long double> * (i + 0.5L) / terms;
    nodes[i] = series.low + ((series.high - series.low) * (1 + std::cos(angle)) / 2);
    for (int power = kSeriesTerms; power >= 0; --power) {
      values[i] = (values[i] * nodes[i]) + series.coefficient(power);
    }
  }
  // Newton's divided differences, and then from Newton's form to powers of x.
  for (int order = 1; order < terms; ++order) {
    for (int i = terms - 1; i >= order; --i) {
      values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order]);
    }
  }
  for (int order = terms - 2; order >= 0; --order) {
    for (int i = order; i < terms - 1; ++i) values[i] -= nodes[order] * values[i + 1];
  }
  return values;
}

}  // namespace

long double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

Num evaluate(const Series& series, const Num& x) {
  const int terms = x.dtype() == DType::Float64 ? series.float64Terms : series.float32Terms;
  const std::vector<long double> coefficients = fit(series, terms);
  const auto horner = [&](const Num& variable, int lowest, int stride) {
    Num sum;
    for (int power = terms - 1; power >= lowest; --power) {
      if ((power - lowest) % stride != 0) continue;
      const Num coefficient = x.constant(coefficients[power]);
      sum = sum ? fma(sum, variable, coefficient) : coefficient;
    }
    return sum;
  };
  if (terms <= 6) return horner(x, 0, 1);
  // Even and odd powers apart: two short chains of dependent operations instead of a long one.
  const Num square = x * x;
  const Num even = horner(square, 0, 2);
  return fma(horner(square, 1, 2), x, even);
}

}  // namespace nf::codegen
