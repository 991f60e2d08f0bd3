// Matrix products by cuBLAS.
#pragma once

#include "runtime/cuda/library.h"
#include "runtime/routine.h"

namespace nf::cuda {

/// The device's context must be current for all of these.
class Blas {
 public:
  /// Null if the library is not installed.
  static std::unique_ptr<Blas> open();
  /// Whether the call is a product of floats whose layout the library can follow.
  static bool takes(const RoutineCall& call);
  void multiply(const RoutineCall& call, const abi::Binding* buffers) const;

 private:
  explicit Blas(void* library);

  using Gemm = Function<void*, int, int, int64_t, int64_t, int64_t, const void*, const void*,
                        int64_t, int64_t, const void*, int64_t, int64_t, const void*, void*,
                        int64_t, int64_t, int64_t>;
  std::array<Gemm, 4> gemms_;
  void* handle_ = nullptr;
};

}  // namespace nf::cuda
