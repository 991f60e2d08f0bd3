#include "runtime/cuda/blas.h"

namespace nf::cuda {
namespace {

constexpr int kLower = 0;
constexpr int kOnHost = 0;
constexpr int kOnDevice = 1;
alignas(16) constexpr std::array<float, 2> kSingleOne{1};
alignas(16) constexpr std::array<double, 2> kDoubleOne{1};
alignas(16) constexpr std::array<double, 2> kZero{};

void check(int status) { cuda::check("cuBLAS", 3, status); }

const void* oneOf(DType dtype) {
  return realOf(dtype) == DType::Float32 ? static_cast<const void*>(&kSingleOne) : &kDoubleOne;
}

}  // namespace

std::optional<Matrix> Matrix::of(DType dtype, Axis rows, Axis columns, char* data) {
  const int64_t bytes = bytesOf(dtype);
  for (const bool isByColumns : {false, true}) {
    const auto [length, step] = isByColumns ? rows : columns;
    const auto [count, pitch] = isByColumns ? columns : rows;
    if (length < 1 || count < 1 || (length > 1 && step != bytes)) continue;
    if (count == 1 || (pitch >= length * bytes && pitch % bytes == 0)) {
      return Matrix{
          dtype, rows.first, columns.first, isByColumns, count == 1 ? length : pitch / bytes, data};
    }
  }
  return std::nullopt;
}

std::optional<Matrix> Matrix::of(const RoutineCall& call, size_t operand, char* data) {
  const auto& [dtype, core] = call.routine().operands[operand];
  return of(dtype, call.coreAxis(operand, 0),
            core.size() > 1 ? call.coreAxis(operand, 1) : Axis(1, 0), data);
}

Blas::Blas(void* library)
    : gemm_(library, "gemmStridedBatched_64"),
      geam_(library, "geam_64"),
      pack_(library, "trttp"),
      unpack_(library, "tpttr"),
      setPointerMode_(library, "cublasSetPointerMode_v2") {
  check(Function<void**>(library, "cublasCreate_v2")(&handle_));
}

bool Blas::takes(const RoutineCall& call) {
  if (call.name() != "matmul") return false;
  const int bytes = bytesOf(call.routine().operands.back().dtype);
  for (size_t i = 0; i < 3; ++i) {
    if (!Matrix::of(call, i) || call.batchStride(i) % bytes != 0 || call.batchStride(i) < 0)
      return false;
  }
  return true;
}

/// A result by rows is the transpose of one by columns, so the factors then change places.
void Blas::multiply(const RoutineCall& call, const abi::Binding* buffers) const {
  const DType dtype = call.routine().operands.back().dtype;
  const auto matrix = [&](size_t i) { return Matrix::of(call, i).value_or(Matrix{}); };
  const bool isByColumns = matrix(2).isByColumns;
  const size_t a = isByColumns ? 0 : 1;
  const size_t b = 1 - a;
  const auto operation = [&](size_t i) { return matrix(i).isByColumns == isByColumns ? 0 : 1; };
  const auto stride = [&](size_t i) { return call.batchStride(i) / bytesOf(dtype); };
  for (int64_t row = 0; row < call.batchRows(); ++row) {
    const RoutineCall::Pointers at = call.operandsAt(buffers, row, 0);
    check(gemm_[positionOf(dtype)](
        handle_, operation(a), operation(b), call.coreAxis(2, a).first, call.coreAxis(2, b).first,
        call.coreAxis(0, 1).first, oneOf(dtype), at[a], matrix(a).pitch, stride(a), at[b],
        matrix(b).pitch, stride(b), &kZero, at[2], matrix(2).pitch, stride(2), call.batchLength()));
  }
}

void Blas::combine(const Matrix& to, const Matrix& from, Input scale, Input zero) const {
  const auto [length, count] =
      to.isByColumns ? std::pair(to.rows, to.columns) : std::pair(to.columns, to.rows);
  check(geam_[positionOf(to.dtype)](handle_, from.isByColumns == to.isByColumns ? 0 : 1, 0, length,
                                    count, scale, from.data, from.pitch, zero, to.data, to.pitch,
                                    to.data, to.pitch));
}

void Blas::copy(const Matrix& to, const Matrix& from, const char* scale) const {
  if (scale == nullptr) return combine(to, from, oneOf(to.dtype), &kZero);
  const auto restore = [&](const void*) { setPointerMode_(handle_, kOnHost); };
  const std::unique_ptr<const void, decltype(restore)> mode(this, restore);
  check(setPointerMode_(handle_, kOnDevice));
  combine(to, from, scale, scale + bytesOf(to.dtype));
}

void Blas::clear(const Matrix& matrix) const { combine(matrix, matrix, &kZero, &kZero); }

void Blas::clearAboveDiagonal(const Matrix& matrix, char* room) const {
  const auto side = static_cast<int>(matrix.rows);
  check(pack_[positionOf(matrix.dtype)](handle_, kLower, side, matrix.data, side, room));
  clear(matrix);
  check(unpack_[positionOf(matrix.dtype)](handle_, kLower, side, room, matrix.data, side));
}

}  // namespace nf::cuda
