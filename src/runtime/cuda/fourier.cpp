#include "runtime/cuda/fourier.h"

#include <utility>

namespace nf::cuda {
namespace {

// cuFFT's kinds of transform, in single precision.
constexpr int kComplexToComplex = 0x29;
constexpr int kRealToComplex = 0x2a;
constexpr int kComplexToReal = 0x2c;
constexpr int kInDoublePrecision = 0x40;
/// Each holds memory as large as its data.
constexpr size_t kMostPlans = 8;

void check(int status) { cuda::check("cuFFT", 2, status); }

/// The operands are the input, the scale and the result.
std::optional<Matrix> rowsOf(const RoutineCall& call, size_t operand, char* data = nullptr) {
  return Matrix::of(call.routine().operands[operand].dtype,
                    {call.batchLength(), call.batchStride(operand)}, call.coreAxis(operand, 0),
                    data);
}

}  // namespace

Fourier::Fourier(void* library, Driver& driver, const Blas& blas)
    : driver_(driver),
      blas_(blas),
      create_(library, "cufftCreate"),
      destroy_(library, "cufftDestroy"),
      makePlan_(library, "cufftMakePlanMany64"),
      execute_(library, "cufftXtExec") {}

bool Fourier::takes(const RoutineCall& call) {
  const std::string& name = call.name();
  return (name == "fft" || name == "ifft" || name == "rfft" || name == "irfft") &&
         rowsOf(call, 0) && rowsOf(call, 2) && call.batchStride(1) == 0 &&
         call.coreAxis(2, 0).first > 2;
}

int Fourier::planFor(int type, int64_t length, int64_t rows) {
  if (const auto known = plans_.find({type, length, rows}); known != plans_.end())
    return known->second;
  if (plans_.size() >= kMostPlans) {
    driver_.synchronize();
    for (const auto& [key, plan] : std::exchange(plans_, {})) destroy_(plan);
  }
  int plan = 0;
  size_t bytes = 0;
  check(create_(&plan));
  const int status = makePlan_(plan, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type, rows, &bytes);
  if (status != 0) destroy_(plan);
  check(status);
  return plans_[{type, length, rows}] = plan;
}

/// The library works between two dense copies, since it pads and scales nothing, wants more
/// alignment than an array has, and may overwrite its input.
void Fourier::transform(const RoutineCall& call, const abi::Binding* buffers) {
  const Matrix input = rowsOf(call, 0).value_or(Matrix{});
  const Matrix result = rowsOf(call, 2).value_or(Matrix{});
  const DType real = realOf(result.dtype);
  const int64_t rows = call.batchLength();
  const int64_t length = isComplex(input.dtype) ? result.columns : input.columns;
  const int64_t needed = isComplex(result.dtype) ? length : (length / 2) + 1;
  int type = isComplex(input.dtype) ? kComplexToComplex : kRealToComplex;
  if (!isComplex(result.dtype)) type = kComplexToReal;
  const int plan = planFor(type + (real == DType::Float64 ? kInDoublePrecision : 0), length, rows);

  const Scratch before(driver_, rows * needed * bytesOf(input.dtype));
  const Scratch after(driver_, rows * result.columns * bytesOf(result.dtype));
  const Scratch scale(driver_, size_t{4} * bytesOf(real));
  blas_.clear(Matrix::byColumns(real, 4, 1, scale.data()));
  for (int64_t row = 0; row < call.batchRows(); ++row) {
    const RoutineCall::Pointers at = call.operandsAt(buffers, row, 0);
    Matrix signal{input.dtype, rows, needed, false, needed, before.data()};
    if (input.columns < needed) blas_.clear(signal);
    signal.columns = std::min(needed, input.columns);
    blas_.copy(signal, rowsOf(call, 0, at[0]).value_or(input));
    // NumPy ignores the imaginary parts that a real signal cannot have, and cuFFT does not.
    for (const int64_t frequency : {int64_t{0}, length % 2 == 0 ? length / 2 : 0}) {
      if (type == kComplexToReal)
        blas_.clear({real, rows, 1, false, 2 * needed,
                     before.data() + (((2 * frequency) + 1) * bytesOf(real))});
    }
    check(execute_(plan, before.data(), after.data(), call.name().starts_with('i') ? 1 : -1));
    blas_.copy(Matrix::byColumns(real, 1, 1, scale.data()), Matrix::byColumns(real, 1, 1, at[1]));
    blas_.copy(rowsOf(call, 2, at[2]).value_or(result),
               {result.dtype, rows, result.columns, false, result.columns, after.data()},
               scale.data());
  }
}

}  // namespace nf::cuda
