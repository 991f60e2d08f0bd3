// Fourier transforms of contiguous rows, in double precision.

#include <array>
#include <bit>
#include <numbers>
#include <vector>

#include "standalone/parts.h"

namespace nf::standalone {
namespace {

using Row = std::vector<Complex128>;

/// Without the checks for infinities that `*` makes.
Complex128 times(Complex128 a, Complex128 b) {
  return {(a.real() * b.real()) - (a.imag() * b.imag()),
          (a.real() * b.imag()) + (a.imag() * b.real())};
}

Complex128 turn(size_t parts, size_t whole) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(parts) / static_cast<double>(whole));
}

bool hasSmallFactors(size_t length) {
  for (const size_t factor : {2, 3, 5}) {
    while (length % factor == 0 && length > 0) length /= factor;
  }
  return length <= 1;
}

/// Stockham's transform for a length with small factors, and otherwise Bluestein's convolution.
class Transform {
 public:
  explicit Transform(size_t length)
      : row(hasSmallFactors(length) ? length : std::bit_ceil(2 * length)), other_(row.size()) {
    for (size_t k = 0; k < row.size(); ++k) twiddles_.push_back(turn(k, row.size()));
    if (row.size() == length) return;
    for (size_t k = 0, square = 0; k < length; square = (square + (2 * k++) + 1) % (2 * length)) {
      chirp_.push_back(turn(square, 2 * length));
      row[k] = row[(row.size() - k) % row.size()] =
          std::conj(chirp_.back()) / static_cast<double>(row.size());
    }
    byFactors();
    filter_ = row;
  }

  /// The first `length` of these are transformed in place.
  Row row;

  void forward() {
    if (chirp_.empty()) return byFactors();
    for (size_t k = 0; k < row.size(); ++k)
      row[k] = k < chirp_.size() ? times(row[k], chirp_[k]) : 0;
    byFactors();
    for (size_t k = 0; k < row.size(); ++k) row[k] = std::conj(times(row[k], filter_[k]));
    byFactors();
    for (size_t k = 0; k < chirp_.size(); ++k) row[k] = times(std::conj(row[k]), chirp_[k]);
  }

 private:
  void byFactors() {
    size_t run = 1;
    passes<4>(run);
    passes<2>(run);
    passes<3>(run);
    passes<5>(run);
  }

  /// `run` is the product of the factors that have had their passes.
  template <size_t Factor>
  void passes(size_t& run) {
    const size_t part = row.size() / Factor;
    for (; part > 0 && row.size() / run % Factor == 0; run *= Factor, row.swap(other_)) {
      for (size_t first = 0; first < part; first += run) {
        for (size_t k = first; k < first + run; ++k) {
          const auto results = butterfly<Factor>(&row[k], part);
          Complex128* to = &other_[((Factor - 1) * first) + k];
          to[0] = results[0];
#pragma GCC unroll 4
          for (size_t j = 1; j < Factor; ++j) to[j * run] = times(results[j], twiddles_[j * first]);
        }
      }
    }
  }

  /// Results `j` and `Factor - j` share the sums and the differences of such pairs of terms.
  template <size_t Factor>
  std::array<Complex128, Factor> butterfly(const Complex128* terms, size_t part) const {
    const Complex128 middle = Factor % 2 == 0 ? terms[Factor / 2 * part] : 0;
    std::array<Complex128, Factor> results;
#pragma GCC unroll 4
    for (size_t j = 0; 2 * j <= Factor; ++j) {
      Complex128 even = j % 2 == 0 ? terms[0] + middle : terms[0] - middle;
      Complex128 odd = 0;
#pragma GCC unroll 4
      for (size_t q = 1; 2 * q < Factor; ++q) {
        const Complex128 root = twiddles_[j * q % Factor * part];
        const Complex128 a = terms[q * part];
        const Complex128 b = terms[(Factor - q) * part];
        even += j == 0 ? a + b : (a + b) * root.real();
        if (j > 0 && 2 * j < Factor)
          odd += Complex128(b.imag() - a.imag(), a.real() - b.real()) * root.imag();
      }
      results[(Factor - j) % Factor] = even - odd;
      results[j] = even + odd;
    }
    return results;
  }

  Row other_;
  Row twiddles_;
  Row chirp_;
  Row filter_;
};

/// The input is cut short or padded with zeros. The inverse is that of the conjugates.
template <class In, class Out, bool IsInverse>
void transformRows(Operands operands, Numbers extents, Numbers strides) {
  using Real = decltype(std::real(In()));
  const intptr_t length = std::is_same_v<In, Real> ? extents[1] : extents[2];
  Transform transform(length);
  for (intptr_t index = 0; index < extents[0]; ++index) {
    const Strided<In> in(operands, strides, 0, index, strides[3]);
    const Strided<Out> out(operands, strides, 2, index, strides[4]);
    const double scale = Strided<Real>(operands, strides, 1, index, 0)(0);
    for (intptr_t k = 0; k < length; ++k) {
      const bool isMirrored = std::is_same_v<Out, Real> && 2 * k > length;
      const intptr_t source = isMirrored ? length - k : k;
      const Complex128 value = source < extents[1] ? Complex128(in(source)) : 0;
      transform.row[k] = IsInverse != isMirrored ? std::conj(value) : value;
    }
    transform.forward();
    for (intptr_t k = 0; k < extents[2]; ++k) {
      const Complex128 value = (IsInverse ? std::conj(transform.row[k]) : transform.row[k]) * scale;
      if constexpr (std::is_same_v<Out, Real>) {
        out(k) = static_cast<Real>(value.real());
      } else {
        out(k) = Out(value);
      }
    }
  }
}

template <class T>
constexpr auto kForward = transformRows<T, T, false>;
template <class T>
constexpr auto kInverse = transformRows<T, T, true>;
template <class T>
constexpr auto kFromReal = transformRows<T, std::complex<T>, false>;
template <class T>
constexpr auto kToReal = transformRows<T, typename T::value_type, true>;

}  // namespace

NF_COMPLEX_LOOPS(fft, kForward)
NF_COMPLEX_LOOPS(ifft, kInverse)
NF_FLOAT_LOOPS(rfft, kFromReal)
NF_COMPLEX_LOOPS(irfft, kToReal)

}  // namespace nf::standalone
