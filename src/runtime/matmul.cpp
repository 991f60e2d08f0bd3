#include "runtime/matmul.h"

namespace nf {

void multiplyMatrices(DType dtype, int batchRank, const int64_t* constants,
                      const abi::Binding* buffers) noexcept {
  const int64_t* sizes = constants + batchRank;
  // The loop itself runs over the innermost batch axis.
  const int inner = batchRank - 1;
  const std::array<intptr_t, 4> extents = {inner < 0 ? 1 : constants[inner], sizes[0], sizes[1],
                                           sizes[2]};
  std::array<intptr_t, 9> strides{};
  std::array<const int64_t*, 3> layouts{};
  for (ptrdiff_t i = 0; i < 3; ++i) {
    layouts[i] = sizes + 3 + (i * (batchRank + 3));
    const int64_t* own = layouts[i] + 1;
    strides[i] = inner < 0 ? 0 : own[inner];
    strides[3 + (2 * i)] = own[batchRank];
    strides[4 + (2 * i)] = own[batchRank + 1];
  }
  int64_t outerCount = 1;
  for (int axis = 0; axis < inner; ++axis) outerCount *= constants[axis];

  const MatmulLoop& loop = matmulLoops[static_cast<size_t>(dtype)];
  for (int64_t outer = 0; outer < outerCount; ++outer) {
    std::array<char*, 3> operands{};
    for (int i = 0; i < 3; ++i) operands[i] = buffers[i].data + buffers[i].offset + layouts[i][0];
    int64_t rest = outer;
    for (int axis = inner - 1; axis >= 0; --axis) {
      for (int i = 0; i < 3; ++i) operands[i] += rest % constants[axis] * layouts[i][1 + axis];
      rest /= constants[axis];
    }
    loop.run(operands.data(), extents.data(), strides.data(), loop.data);
  }
}

double matmulWork(int batchRank, const int64_t* constants) {
  double work = 1;
  for (int i = 0; i < batchRank + 3; ++i) work *= static_cast<double>(constants[i]);
  return work;
}

}  // namespace nf
