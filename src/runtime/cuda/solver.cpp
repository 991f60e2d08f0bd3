#include "runtime/cuda/solver.h"

#include <limits>

namespace nf::cuda {
namespace {

/// Smaller matrices go to the host, since each takes several launches and a wait.
constexpr int64_t kLeastSide = 64;
constexpr int kLower = 0;

void check(int status) { cuda::check("cuSOLVER", 2, status); }

/// As CUDA numbers them. NumPy computes in double precision.
int typeOf(const Matrix& matrix) { return isComplex(matrix.dtype) ? 5 : 1; }

}  // namespace

Solver::Solver(void* library, Driver& driver, const Blas& blas)
    : driver_(driver),
      blas_(blas),
      measureLu_(library, "cusolverDnXgetrf_bufferSize"),
      lu_(library, "cusolverDnXgetrf"),
      substitute_(library, "cusolverDnXgetrs"),
      measureCholesky_(library, "cusolverDnXpotrf_bufferSize"),
      cholesky_(library, "cusolverDnXpotrf") {
  check(Function<void**>(library, "cusolverDnCreate")(&handle_));
  check(Function<void**>(library, "cusolverDnCreateParams")(&options_));
}

bool Solver::takes(const RoutineCall& call) {
  const std::string& name = call.name();
  if (name != "solve" && name != "solve1" && name != "inv" && name != "cholesky_lo") return false;
  for (size_t i = 0; i < call.routine().operands.size(); ++i) {
    if (!Matrix::of(call, i) || realOf(call.routine().operands[i].dtype) != DType::Float64)
      return false;
  }
  return call.coreAxis(0, 0).first >= kLeastSide;
}

void Solver::solve(const RoutineCall& call, const abi::Binding* buffers) const {
  for (int64_t row = 0; row < call.batchRows(); ++row) {
    for (int64_t index = 0; index < call.batchLength(); ++index)
      solveOne(call, call.operandsAt(buffers, row, index));
  }
}

void Solver::fill(const Matrix& matrix, double value) const {
  const size_t parts = isComplex(matrix.dtype) ? 2 : 1;
  std::vector<double> values(matrix.rows * matrix.columns * parts);
  for (size_t i = 0; i < values.size(); i += parts) values[i] = value;
  const Scratch dense(driver_, values.size() * sizeof(double));
  driver_.upload(dense.data(), reinterpret_cast<const char*>(values.data()),
                 values.size() * sizeof(double));
  blas_.copy(matrix, Matrix::byColumns(matrix.dtype, matrix.rows, matrix.columns, dense.data()));
}

bool Solver::factorize(const Matrix& matrix, char* pivots, char* outcome) const {
  const int type = typeOf(matrix);
  const int64_t side = matrix.rows;
  size_t deviceBytes = 0;
  size_t hostBytes = 0;
  check(pivots != nullptr ? measureLu_(handle_, options_, side, side, type, matrix.data, side, type,
                                       &deviceBytes, &hostBytes)
                          : measureCholesky_(handle_, options_, kLower, side, type, matrix.data,
                                             side, type, &deviceBytes, &hostBytes));
  const Scratch onDevice(driver_, deviceBytes);
  std::vector<char> onHost(hostBytes);
  check(pivots != nullptr
            ? lu_(handle_, options_, side, side, type, matrix.data, side, pivots, type,
                  onDevice.data(), deviceBytes, onHost.data(), hostBytes, outcome)
            : cholesky_(handle_, options_, kLower, side, type, matrix.data, side, type,
                        onDevice.data(), deviceBytes, onHost.data(), hostBytes, outcome));
  int failure = 0;
  driver_.download(reinterpret_cast<char*>(&failure), outcome, sizeof failure);
  return failure == 0;
}

void Solver::solveOne(const RoutineCall& call, const RoutineCall::Pointers& at) const {
  const auto operand = [&](size_t i) { return Matrix::of(call, i, at[i]).value_or(Matrix{}); };
  const Matrix result = operand(call.routine().operands.size() - 1);
  const int64_t side = result.rows;
  const int bytes = bytesOf(result.dtype);
  const Scratch left(driver_, side * side * bytes);
  const Scratch right(driver_, side * result.columns * bytes);
  const Scratch pivots(driver_, side * sizeof(int64_t));
  const Scratch outcome(driver_, sizeof(int));
  const Matrix factors = Matrix::byColumns(result.dtype, side, side, left.data());
  const Matrix solution = Matrix::byColumns(result.dtype, side, result.columns, right.data());
  const bool isCholesky = call.name() == "cholesky_lo";

  blas_.copy(factors, operand(0));
  if (!factorize(factors, isCholesky ? nullptr : pivots.data(), outcome.data()))
    return fill(result, std::numeric_limits<double>::quiet_NaN());
  if (isCholesky) {
    blas_.clearAboveDiagonal(factors, right.data());
    return blas_.copy(result, factors);
  }
  if (call.name() == "inv") {
    blas_.clear(solution);
    fill({result.dtype, 1, side, true, side + 1, right.data()}, 1);
  } else {
    blas_.copy(solution, operand(1));
  }
  check(substitute_(handle_, options_, 0, side, result.columns, typeOf(factors), factors.data, side,
                    pivots.data(), typeOf(solution), solution.data, side, outcome.data()));
  blas_.copy(result, solution);
}

}  // namespace nf::cuda
