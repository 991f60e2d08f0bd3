// Sorting, and the functions of single elements that kernels have no code for.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "runtime/routine.h"
#include "standalone/parts.h"

namespace nf::standalone {
namespace {

/// NaN comes last.
template <class T>
bool isBefore(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (std::isnan(b) && !std::isnan(a));
  return a < b;
}

template <class T>
void sort(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t index = 0; index < extents[0]; ++index) {
    const std::span sorted(&Strided<T>(operands, strides, 1, index, 0)(0), extents[1]);
    std::copy_n(&Strided<T>(operands, strides, 0, index, 0)(0), extents[1], sorted.begin());
    std::ranges::sort(sorted, [](T a, T b) { return isBefore(a, b); });
  }
}

template <class T>
void argsort(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t index = 0; index < extents[0]; ++index) {
    const Strided<T> keys(operands, strides, 0, index, sizeof(T));
    const std::span order(&Strided<int64_t>(operands, strides, 1, index, 0)(0), extents[1]);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      return a < b ? !isBefore(keys(b), keys(a)) : isBefore(keys(a), keys(b));
    });
  }
}

template <auto Function, class... In>
void apply(Operands operands, Numbers extents, Numbers strides) {
  using Out = decltype(Function(In()...));
  [&]<size_t... Number>(std::index_sequence<Number...>) {
    for (intptr_t index = 0; index < extents[0]; ++index) {
      Strided<Out>(operands, strides, sizeof...(In), index, 0)(0) =
          Function(Strided<In>(operands, strides, Number, index, 0)(0)...);
    }
  }(std::index_sequence_for<In...>());
}

/// As in NumPy, small whole powers are products.
template <class T>
T power(T base, T exponent) {
  const auto whole = std::trunc(exponent.real());
  if (exponent != T(whole) || !(std::abs(whole) < 100))
    return base == T() && exponent.real() > 0 ? T() : std::pow(base, exponent);
  T result = 1;
  for (auto left = static_cast<unsigned>(std::abs(whole)); left > 0; left /= 2, base *= base) {
    if (left % 2 == 1) result *= base;
  }
  return whole < 0 ? T(1) / result : result;
}

void positions(Operands operands, Numbers extents, Numbers strides) {
  findPositions(operands, extents, strides, nullptr);
}

}  // namespace

NF_LOOP(nonzero, bool, positions)
NF_INTEGER_LOOPS(sort, sort)
NF_FLOAT_LOOPS(sort, sort)
NF_INTEGER_LOOPS(argsort, argsort)
NF_FLOAT_LOOPS(argsort, argsort)

#define NF_OF_COMPLEX(name, expression)                \
  constexpr auto k##name = [](auto z) -> decltype(z) { \
    using T [[maybe_unused]] = decltype(z);            \
    return expression;                                 \
  };                                                   \
  NF_LOOP(name, complex64, apply<k##name, Complex64>)  \
  NF_LOOP(name, complex128, apply<k##name, Complex128>)
NF_OF_COMPLEX(sqrt, std::sqrt(z))
NF_OF_COMPLEX(log, std::log(z))
NF_OF_COMPLEX(log10, std::log10(z))
NF_OF_COMPLEX(log2, std::log(z) / std::log(T(2)).real())
NF_OF_COMPLEX(sin, std::sin(z))
NF_OF_COMPLEX(cos, std::cos(z))
NF_OF_COMPLEX(tan, std::tan(z))
NF_OF_COMPLEX(sinh, std::sinh(z))
NF_OF_COMPLEX(cosh, std::cosh(z))
NF_OF_COMPLEX(tanh, std::tanh(z))
NF_OF_COMPLEX(arcsin, std::asin(z))
NF_OF_COMPLEX(arccos, std::acos(z))
NF_OF_COMPLEX(arctan, std::atan(z))
NF_OF_COMPLEX(arcsinh, std::asinh(z))
NF_OF_COMPLEX(arccosh, std::acosh(z))
NF_OF_COMPLEX(arctanh, std::atanh(z))
NF_OF_COMPLEX(reciprocal, T(1) / z)
NF_OF_COMPLEX(sign, z == T() ? z : z / std::abs(z))
NF_LOOP(power, complex64, apply<power<Complex64>, Complex64, Complex64>)
NF_LOOP(power, complex128, apply<power<Complex128>, Complex128, Complex128>)

constexpr auto kNextAfter = [](auto from, auto to) { return std::nextafter(from, to); };
NF_LOOP(nextafter, float32, apply<kNextAfter, float, float>)
NF_LOOP(nextafter, float64, apply<kNextAfter, double, double>)

}  // namespace nf::standalone
