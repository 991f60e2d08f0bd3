// Matrix products, by the routines that the embedding program supplies.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/abi.h"
#include "support/dtype.h"

namespace nf {

/// The inner loop of a NumPy generalised ufunc with the signature (m,k),(k,n)->(m,n). NumPy's own
/// loops call its BLAS, so numfuse gets NumPy's bits and the process keeps one BLAS thread pool.
struct MatmulLoop {
  void (*run)(char** operands, const intptr_t* extents, const intptr_t* strides, void* data);
  void* data;
};

inline std::array<MatmulLoop, kDTypeCount> matmulLoops{};

/// `constants` holds the `batchRank` batch extents, then m, k and n, and then for each of the
/// three operands its offset and its `batchRank + 2` strides.
void multiplyMatrices(DType dtype, int batchRank, const int64_t* constants,
                      const abi::Binding* buffers) noexcept;

/// The work of that call, as in the table of elementwise operations.
double matmulWork(int batchRank, const int64_t* constants);

}  // namespace nf
