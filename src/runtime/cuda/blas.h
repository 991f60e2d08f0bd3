// Matrix products by cuBLAS, and the copies that the other libraries need.
#pragma once

#include <optional>

#include "runtime/cuda/library.h"
#include "runtime/routine.h"

namespace nf::cuda {

/// As cuBLAS sees one: by columns, or else transposed.
struct Matrix {
  using Axis = std::pair<int64_t, int64_t>;
  /// From the extent and the stride in bytes of each axis. Nothing if the library cannot follow
  /// them.
  static std::optional<Matrix> of(DType dtype, Axis rows, Axis columns, char* data = nullptr);
  /// An operand of one or two core axes.
  static std::optional<Matrix> of(const RoutineCall& call, size_t operand, char* data = nullptr);
  static Matrix byColumns(DType dtype, int64_t rows, int64_t columns, char* data) {
    return {dtype, rows, columns, true, rows, data};
  }

  DType dtype;
  int64_t rows;
  int64_t columns;
  bool isByColumns;
  int64_t pitch;  ///< In elements.
  char* data;
};

class Blas {
 public:
  explicit Blas(void* library);

  /// Whether the call is a product whose layout the library can follow.
  static bool takes(const RoutineCall& call);
  void multiply(const RoutineCall& call, const abi::Binding* buffers) const;

  /// `scale` is on the device, and is followed by a zero.
  void copy(const Matrix& to, const Matrix& from, const char* scale = nullptr) const;
  void clear(const Matrix& matrix) const;
  /// Of a square matrix by columns. `room` is as large as that.
  void clearAboveDiagonal(const Matrix& matrix, char* room) const;

 private:
  /// One function for each of `kTypes`.
  template <class... Parameters>
  struct Family : std::vector<Function<void*, Parameters...>> {
    Family(void* library, const std::string& name) {
      for (const char* letter : {"S", "D", "C", "Z"})
        this->emplace_back(library, "cublas" + (letter + name));
    }
  };
  using Input = const void*;

  void combine(const Matrix& to, const Matrix& from, Input scale, Input zero) const;

  Family<int, int, int64_t, int64_t, int64_t, Input, Input, int64_t, int64_t, Input, int64_t,
         int64_t, Input, void*, int64_t, int64_t, int64_t>
      gemm_;
  Family<int, int, int64_t, int64_t, Input, Input, int64_t, Input, Input, int64_t, void*, int64_t>
      geam_;
  Family<int, int, Input, int, void*> pack_;
  Family<int, int, Input, void*, int> unpack_;
  Function<void*, int> setPointerMode_;
  void* handle_ = nullptr;
};

}  // namespace nf::cuda
