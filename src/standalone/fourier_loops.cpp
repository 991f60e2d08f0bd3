// Fourier transforms of contiguous rows, in double precision.

#include <algorithm>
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

/// Stockham's transform for a power of two, and for other lengths Bluestein's convolution by that.
class Transform {
 public:
  explicit Transform(size_t length)
      : row(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)), other_(row.size()) {
    for (size_t k = 0; k < row.size() / 2; ++k) twiddles_.push_back(turn(k, row.size()));
    if (row.size() == length) return;
    for (size_t k = 0, square = 0; k < length; square = (square + (2 * k++) + 1) % (2 * length)) {
      chirp_.push_back(turn(square, 2 * length));
      row[k] = row[(row.size() - k) % row.size()] =
          std::conj(chirp_.back()) / static_cast<double>(row.size());
    }
    inHalves();
    filter_ = row;
  }

  /// The first `length` of these are transformed in place.
  Row row;

  void forward() {
    if (chirp_.empty()) return inHalves();
    for (size_t k = 0; k < row.size(); ++k)
      row[k] = k < chirp_.size() ? times(row[k], chirp_[k]) : 0;
    inHalves();
    for (size_t k = 0; k < row.size(); ++k) row[k] = std::conj(times(row[k], filter_[k]));
    inHalves();
    for (size_t k = 0; k < chirp_.size(); ++k) row[k] = times(std::conj(row[k]), chirp_[k]);
  }

 private:
  void inHalves() {
    const size_t half = row.size() / 2;
    for (size_t run = 1; run <= half; run *= 2) {
      for (size_t first = 0; first < half; first += run) {
        for (size_t k = first; k < first + run; ++k) {
          other_[first + k] = row[k] + row[k + half];
          other_[first + k + run] = times(row[k] - row[k + half], twiddles_[first]);
        }
      }
      row.swap(other_);
    }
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
