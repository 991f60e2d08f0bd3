// Matrix products and factorisations, by the caller's BLAS and LAPACK.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "standalone/parts.h"

// Fortran takes everything by address, and then the length of each string.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Gemm = void(const char*, const char*, const int*, const int*, const int*, const void*,
                  const void*, const int*, const void*, const int*, const void*, void*, const int*,
                  size_t, size_t);
using Gemv = void(const char*, const int*, const int*, const void*, const void*, const int*,
                  const void*, const int*, const void*, void*, const int*, size_t);
using Gesv = void(const int*, const int*, void*, const int*, int*, void*, const int*, int*);
using Getrf = void(const int*, const int*, void*, const int*, int*, int*);
using Potrf = void(const char*, const int*, void*, const int*, int*, size_t);
Gemm sgemm_, dgemm_, cgemm_, zgemm_;
Gemv sgemv_, dgemv_, cgemv_, zgemv_;
Gesv dgesv_, zgesv_;
Getrf dgetrf_, zgetrf_;
Potrf dpotrf_, zpotrf_;
}
// NOLINTEND(readability-identifier-naming)

namespace nf::standalone {
namespace {

constexpr intptr_t kMostInt = std::numeric_limits<int>::max();

template <class T>
void multiplyPlainly(const Strided<T>& a, const Strided<T>& b, const Strided<T>& c,
                     Numbers extents) {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (intptr_t i = 0; i < extents[1]; ++i) {
    for (intptr_t j = 0; j < extents[3]; ++j) c(i, j) = T();
    for (intptr_t k = 0; k < extents[2]; ++k) {
      for (intptr_t j = 0; j < extents[3]; ++j)
        c(i, j) = static_cast<T>(static_cast<Wide>(c(i, j)) +
                                 (static_cast<Wide>(a(i, k)) * static_cast<Wide>(b(k, j))));
    }
  }
}

struct ForBlas {
  char isTransposed;
  int pitch;
};

/// BLAS sees a matrix in C order as its transpose.
template <class T>
std::optional<ForBlas> forBlas(const Strided<T>& matrix, intptr_t rows, intptr_t columns) {
  constexpr intptr_t kBytes = sizeof(T);
  const auto fits = [](intptr_t lines, intptr_t between, intptr_t length,
                       intptr_t along) -> std::optional<int> {
    const intptr_t pitch = lines == 1 ? length : between / kBytes;
    if ((length > 1 && along != kBytes) || between % kBytes != 0 || pitch < length ||
        std::max(pitch, lines) > kMostInt)
      return std::nullopt;
    return pitch;
  };
  if (const std::optional<int> pitch = fits(rows, matrix.down, columns, matrix.across))
    return ForBlas{'N', *pitch};
  if (const std::optional<int> pitch = fits(columns, matrix.across, rows, matrix.down))
    return ForBlas{'T', *pitch};
  return std::nullopt;
}

template <class T, Gemm* Library = nullptr, Gemv* ByVector = nullptr>
void matmul(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t index = 0; index < extents[0]; ++index) {
    const Strided<T> a(operands, strides, 0, index, strides[3], strides[4]);
    const Strided<T> b(operands, strides, 1, index, strides[5], strides[6]);
    const Strided<T> c(operands, strides, 2, index, strides[7], strides[8]);
    if constexpr (!std::is_integral_v<T>) {
      const auto left = forBlas(a, extents[1], extents[2]);
      const auto right = forBlas(b, extents[2], extents[3]);
      const auto result = forBlas(c, extents[1], extents[3]);
      if (left && right && result && result->isTransposed == 'N' &&
          std::min({extents[1], extents[2], extents[3]}) > 0) {
        const auto [rows, terms, columns] =
            std::array{static_cast<int>(extents[1]), static_cast<int>(extents[2]),
                       static_cast<int>(extents[3])};
        const T one = 1;
        const T zero = 0;
        if (columns == 1) {  // The reference library's `gemm` would have loops of one step.
          const bool isByRows = left->isTransposed == 'N';
          const int step = right->isTransposed == 'N' ? right->pitch : 1;
          ByVector(isByRows ? "T" : "N", isByRows ? &terms : &rows, isByRows ? &rows : &terms, &one,
                   a.first, &left->pitch, b.first, &step, &zero, c.first, &result->pitch, 1);
          continue;
        }
        Library(&right->isTransposed, &left->isTransposed, &columns, &rows, &terms, &one, b.first,
                &right->pitch, a.first, &left->pitch, &zero, c.first, &result->pitch, 1, 1);
        continue;
      }
    }
    multiplyPlainly(a, b, c, extents);
  }
}

/// A copy in Fortran order.
template <class T>
struct Packed {
  Packed(intptr_t rowCount, intptr_t columnCount)
      : rows(static_cast<int>(rowCount)),
        columns(static_cast<int>(columnCount)),
        pitch(std::max(rows, 1)),
        values(rowCount * columnCount) {
    if (std::max(rowCount, columnCount) > kMostInt) throw std::bad_alloc();
  }
  Packed(const Strided<T>& from, intptr_t rowCount, intptr_t columnCount)
      : Packed(rowCount, columnCount) {
    forEach([&](int row, int column, T& value) { value = from(row, column); });
  }

  void forEach(auto visit) {
    T* next = values.data();
    for (int column = 0; column < columns; ++column) {
      for (int row = 0; row < rows; ++row) visit(row, column, *next++);
    }
  }
  /// As in NumPy, a failure gives NaN.
  void copyTo(const Strided<T>& to, int failure) {
    forEach([&](int row, int column, const T& value) {
      to(row, column) = failure != 0 ? T(std::numeric_limits<double>::quiet_NaN()) : value;
    });
  }

  int rows;
  int columns;
  int pitch;
  std::vector<T> values;
};

template <class T, Gesv* Library>
void solveInto(const Strided<T>& result, Packed<T> matrix, Packed<T> right) {
  std::vector<int> pivots(matrix.pitch);
  int failure = 0;
  Library(&matrix.rows, &right.columns, matrix.values.data(), &matrix.pitch, pivots.data(),
          right.values.data(), &right.pitch, &failure);
  right.copyTo(result, failure);
}

template <class T, Gesv* Library>
void solve(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t i = 0; i < extents[0]; ++i) {
    solveInto<T, Library>(
        {operands, strides, 2, i, strides[7], strides[8]},
        {{operands, strides, 0, i, strides[3], strides[4]}, extents[1], extents[1]},
        {{operands, strides, 1, i, strides[5], strides[6]}, extents[1], extents[2]});
  }
}

template <class T, Gesv* Library>
void solveForVector(Operands operands, Numbers extents, Numbers strides) {
  const std::array<intptr_t, 9> asMatrices = {
      strides[0], strides[1], strides[2], strides[3], strides[4], strides[5], 0, strides[6], 0};
  solve<T, Library>(operands, std::array<intptr_t, 3>{extents[0], extents[1], 1}.data(),
                    asMatrices.data());
}

template <class T, Gesv* Library>
void invert(Operands operands, Numbers extents, Numbers strides) {
  Packed<T> identity(extents[1], extents[1]);
  identity.forEach([](int row, int column, T& value) { value = row == column ? 1 : 0; });
  for (intptr_t i = 0; i < extents[0]; ++i) {
    solveInto<T, Library>(
        {operands, strides, 1, i, strides[4], strides[5]},
        {{operands, strides, 0, i, strides[2], strides[3]}, extents[1], extents[1]}, identity);
  }
}

template <class T, Potrf* Library>
void cholesky(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t i = 0; i < extents[0]; ++i) {
    Packed<T> matrix({operands, strides, 0, i, strides[2], strides[3]}, extents[1], extents[1]);
    int failure = 0;
    Library("L", &matrix.rows, matrix.values.data(), &matrix.pitch, &failure, 1);
    matrix.forEach([](int row, int column, T& value) { value = row < column ? T() : value; });
    matrix.copyTo({operands, strides, 1, i, strides[4], strides[5]}, failure);
  }
}

template <class T, Getrf* Library>
void determinant(Operands operands, Numbers extents, Numbers strides) {
  for (intptr_t i = 0; i < extents[0]; ++i) {
    Packed<T> matrix({operands, strides, 0, i, strides[2], strides[3]}, extents[1], extents[1]);
    std::vector<int> pivots(matrix.pitch);
    int failure = 0;
    Library(&matrix.rows, &matrix.rows, matrix.values.data(), &matrix.pitch, pivots.data(),
            &failure);
    // By logarithms, so that nothing overflows on the way.
    T sign = 1;
    double logarithm = 0;
    matrix.forEach([&](int row, int column, const T& value) {
      if (row != column) return;
      sign *= (pivots[row] == row + 1 ? value : -value) / std::abs(value);
      logarithm += std::log(std::abs(value));
    });
    Strided<T>(operands, strides, 1, i, 0)(0) = failure != 0 ? T() : sign * std::exp(logarithm);
  }
}

}  // namespace

NF_INTEGER_LOOPS(matmul, matmul)
NF_LOOP(matmul, float32, matmul<float, sgemm_, sgemv_>)
NF_LOOP(matmul, float64, matmul<double, dgemm_, dgemv_>)
NF_LOOP(matmul, complex64, matmul<Complex64, cgemm_, cgemv_>)
NF_LOOP(matmul, complex128, matmul<Complex128, zgemm_, zgemv_>)

#define NF_LAPACK_LOOPS(name, loop, routine)          \
  NF_LOOP(name, float64, loop<double, d##routine##_>) \
  NF_LOOP(name, complex128, loop<Complex128, z##routine##_>)
NF_LAPACK_LOOPS(solve, solve, gesv)
NF_LAPACK_LOOPS(solve1, solveForVector, gesv)
NF_LAPACK_LOOPS(inv, invert, gesv)
NF_LAPACK_LOOPS(cholesky_lo, cholesky, potrf)
NF_LAPACK_LOOPS(det, determinant, getrf)

}  // namespace nf::standalone
