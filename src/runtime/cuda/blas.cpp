#include "runtime/cuda/blas.h"

#include <algorithm>

#include "support/settings.h"

namespace nf::cuda {
namespace {

constexpr std::array kTypes = {DType::Float32, DType::Float64, DType::Complex64, DType::Complex128};
constexpr int kAllocationFailed = 3;

/// As cuBLAS sees an operand: by columns, or else transposed.
struct Matrix {
  bool isByColumns;
  int64_t pitch;
};

std::optional<Matrix> matrixOf(const RoutineCall& call, size_t operand) {
  const int64_t bytes = bytesOf(call.routine().operands[operand].dtype);
  const std::array axes = {call.coreAxis(operand, 0), call.coreAxis(operand, 1)};
  for (const int dense : {1, 0}) {
    const auto [length, step] = axes[dense];
    const auto [count, pitch] = axes[1 - dense];
    if (length < 1 || count < 1 || (length > 1 && step != bytes)) continue;
    if (count == 1) return Matrix{dense == 0, length};
    if (pitch >= length * bytes && pitch % bytes == 0) return Matrix{dense == 0, pitch / bytes};
  }
  return std::nullopt;
}

void check(int status) {
  if (status == kAllocationFailed) throw std::bad_alloc();
  if (status != 0) throw DeviceError("cuBLAS failed with status " + std::to_string(status));
}

}  // namespace

std::unique_ptr<Blas> Blas::open() {
  const std::string path = settings.findCudaFile("cublas");
  void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW);
  return std::unique_ptr<Blas>(library != nullptr ? new Blas(library) : nullptr);
}

Blas::Blas(void* library)
    : gemms_{Gemm(library, "cublasSgemmStridedBatched_64"),
             Gemm(library, "cublasDgemmStridedBatched_64"),
             Gemm(library, "cublasCgemmStridedBatched_64"),
             Gemm(library, "cublasZgemmStridedBatched_64")} {
  check(Function<void**>(library, "cublasCreate_v2")(&handle_));
}

bool Blas::takes(const RoutineCall& call) {
  const DType dtype = call.routine().operands.back().dtype;
  if (call.name() != "matmul" || std::ranges::count(kTypes, dtype) == 0) return false;
  const auto isWhole = [&](int64_t bytes) { return bytes % bytesOf(dtype) == 0; };
  for (size_t i = 0; i < 3; ++i) {
    if (!matrixOf(call, i) || !isWhole(call.batchStride(i)) || call.batchStride(i) < 0)
      return false;
  }
  return true;
}

/// A result by rows is the transpose of one by columns, so the factors then change places.
void Blas::multiply(const RoutineCall& call, const abi::Binding* buffers) const {
  const DType dtype = call.routine().operands.back().dtype;
  const auto matrix = [&](size_t i) { return matrixOf(call, i).value_or(Matrix{}); };
  const bool isByColumns = matrix(2).isByColumns;
  const size_t a = isByColumns ? 0 : 1;
  const size_t b = 1 - a;
  const auto operation = [&](size_t i) { return matrix(i).isByColumns == isByColumns ? 0 : 1; };
  const auto stride = [&](size_t i) { return call.batchStride(i) / bytesOf(dtype); };
  alignas(16) static constexpr std::array<float, 2> kSingleOne{1};
  alignas(16) static constexpr std::array<double, 2> kDoubleOne{1};
  alignas(16) static constexpr std::array<double, 2> kZero{};
  const void* one =
      realOf(dtype) == DType::Float32 ? static_cast<const void*>(&kSingleOne) : &kDoubleOne;
  const Gemm& gemm = gemms_[std::ranges::find(kTypes, dtype) - kTypes.begin()];
  for (int64_t row = 0; row < call.batchRows(); ++row) {
    const RoutineCall::Pointers at = call.operandsAt(buffers, row, 0);
    check(gemm(handle_, operation(a), operation(b), call.coreAxis(2, a).first,
               call.coreAxis(2, b).first, call.coreAxis(0, 1).first, one, at[a], matrix(a).pitch,
               stride(a), at[b], matrix(b).pitch, stride(b), &kZero, at[2], matrix(2).pitch,
               stride(2), call.batchLength()));
  }
}

}  // namespace nf::cuda
