// FFTs by cuFFT.
#pragma once

#include <map>

#include "runtime/cuda/blas.h"

namespace nf::cuda {

class Fourier {
 public:
  Fourier(void* library, Driver& driver, const Blas& blas);

  static bool takes(const RoutineCall& call);
  void transform(const RoutineCall& call, const abi::Binding* buffers);

 private:
  /// For dense rows.
  int planFor(int type, int64_t length, int64_t rows);

  Driver& driver_;
  const Blas& blas_;
  Function<int*> create_;
  Function<int> destroy_;
  Function<int, int, int64_t*, int64_t*, int64_t, int64_t, int64_t*, int64_t, int64_t, int, int64_t,
           size_t*>
      makePlan_;
  Function<int, void*, void*, int> execute_;
  std::map<std::array<int64_t, 3>, int> plans_;
};

}  // namespace nf::cuda
