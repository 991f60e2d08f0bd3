// Linear systems, inverses and Cholesky factors by cuSOLVER.
#pragma once

#include "runtime/cuda/blas.h"

namespace nf::cuda {

class Solver {
 public:
  Solver(void* library, Driver& driver, const Blas& blas);

  static bool takes(const RoutineCall& call);
  /// As NumPy's loops do, it fills the result with NaN if a matrix has no factors.
  void solve(const RoutineCall& call, const abi::Binding* buffers) const;

 private:
  void solveOne(const RoutineCall& call, const RoutineCall::Pointers& at) const;
  /// In place. Without `pivots` it is Cholesky's. Gives whether it could.
  bool factorize(const Matrix& matrix, char* pivots, char* outcome) const;
  void fill(const Matrix& matrix, double value) const;

  Driver& driver_;
  const Blas& blas_;
  Function<void*, void*, int64_t, int64_t, int, const void*, int64_t, int, size_t*, size_t*>
      measureLu_;
  Function<void*, void*, int64_t, int64_t, int, void*, int64_t, void*, int, void*, size_t, void*,
           size_t, void*>
      lu_;
  Function<void*, void*, int, int64_t, int64_t, int, const void*, int64_t, const void*, int, void*,
           int64_t, void*>
      substitute_;
  Function<void*, void*, int, int64_t, int, const void*, int64_t, int, size_t*, size_t*>
      measureCholesky_;
  Function<void*, void*, int, int64_t, int, void*, int64_t, int, void*, size_t, void*, size_t,
           void*>
      cholesky_;
  void* handle_ = nullptr;
  void* options_ = nullptr;
};

}  // namespace nf::cuda
