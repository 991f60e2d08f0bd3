#include "runtime/routine.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <numeric>
#include <tuple>

#include "runtime/launch.h"
#include "runtime/thread_pool.h"
#include "support/settings.h"

namespace nf {
namespace {

/// A block has at least this much work and this many rows, which repays an FFT's planning and uses
/// the whole of each cache line that a column touches.
constexpr double kBlockWork = 100'000;
constexpr int64_t kBlockRows = 16;
constexpr int64_t kMaxBlockElements = int64_t{1} << 17;
/// OpenBLAS keeps a product of at most this many multiplications on one thread.
constexpr int64_t kSmallProduct = 1 << 18;
/// Fewer rows do not repay packing the other factor again.
constexpr int64_t kLeastPiece = 64;
/// Keeps staged rows whose length is a power of two out of each other's cache sets.
constexpr int64_t kRowPadding = 64;

std::mutex routinesMutex;

std::deque<Routine>& routines() {
  static auto& all = *new std::deque<Routine>;
  return all;
}

/// Elements along a row, and from one row to the next.
struct Rows {
  char* first;
  int64_t along;
  int64_t across;
};

template <size_t Bytes>
void copyColumns(const Rows& to, const Rows& from, int64_t count, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    for (int64_t row = 0; row < count; ++row) {
      std::memcpy(to.first + (row * to.across) + (i * to.along),
                  from.first + (row * from.across) + (i * from.along), Bytes);
    }
  }
}

void copyRows(DType dtype, const Rows& to, const Rows& from, int64_t count, int64_t length) {
  switch (bytesOf(dtype)) {
    case 1: return copyColumns<1>(to, from, count, length);
    case 2: return copyColumns<2>(to, from, count, length);
    case 4: return copyColumns<4>(to, from, count, length);
    case 8: return copyColumns<8>(to, from, count, length);
    default: return copyColumns<16>(to, from, count, length);
  }
}

}  // namespace

int32_t addRoutine(Routine routine) {
  const std::scoped_lock lock(routinesMutex);
  routines().push_back(std::move(routine));
  return static_cast<int32_t>(routines().size() - 1);
}

const Routine& routineAt(int32_t number) {
  const std::scoped_lock lock(routinesMutex);
  return routines()[number];
}

RoutineCall::RoutineCall(const int64_t* constants)
    : routine_(routineAt(static_cast<int32_t>(constants[0]))),
      axes_(static_cast<int>(constants[1]), {}) {
  const bool takesRows = routine_.kind == Routine::Kind::Rows;
  const int64_t* next = constants + 2;
  int64_t largest = 1;
  for (size_t i = 0; i < routine_.operands.size(); ++i) {
    const auto& [dtype, core] = routine_.operands[i];
    offsets_[i] = *next++;
    for (Axis& axis : axes_) {
      axis.extent = *next++;
      axis.strides[i] = *next++;
    }
    int64_t size = 1;
    for (const int dimension : core) {
      size *= coreExtents_[dimension] = *next++;
      coreStrides_.push_back(*next++);
    }
    if (takesRows && size > 1 && coreStrides_.back() != bytesOf(dtype)) {
      stagedBytes_[i] = (size * bytesOf(dtype)) + kRowPadding;
    }
    largest = std::max(largest, size);
  }
  mergeAxes();
  work_ = static_cast<double>(largest) * routine_.cost;
  if (takesRows) {
    block_ = std::max(static_cast<int64_t>(kBlockWork / work_),
                      std::clamp<int64_t>(kMaxBlockElements / largest, 1, kBlockRows));
  } else {
    block_ = axes_.back().extent;
    work_ *= static_cast<double>(std::ranges::max(coreExtents_));
  }
  block_ = std::max<int64_t>(std::min(block_, axes_.back().extent), 1);
  for (const Axis& axis : axes_) work_ *= static_cast<double>(axis.extent);
}

void RoutineCall::mergeAxes() {
  const size_t result = routine_.operands.size() - 1;
  std::ranges::sort(axes_, std::greater(),
                    [&](const Axis& axis) { return std::abs(axis.strides[result]); });
  PerAxis<Axis> merged = {{1, {}}};
  for (const Axis& axis : axes_) {
    if (axis.extent == 1) continue;
    Axis& outer = merged[merged.size() - 1];
    const bool follows = std::ranges::equal(outer.strides, axis.strides, {}, {},
                                            [&](int64_t stride) { return stride * axis.extent; });
    if (follows || outer.extent == 1) {
      outer = {outer.extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  axes_ = merged;
}

int64_t RoutineCall::scratchBytes() const {
  return std::reduce(stagedBytes_.begin(), stagedBytes_.end()) * block_ * settings.threads;
}

void RoutineCall::runBlock(Pointers operands, int64_t count, const Extents& sizes,
                           char* scratch) const {
  const size_t operandCount = routine_.operands.size();
  std::array<intptr_t, 5> extents = {count};
  std::ranges::copy(sizes, extents.begin() + 1);
  std::array<intptr_t, Routine::kMaxOperands + kMaxRank> strides{};
  std::ranges::copy(axes_.back().strides, strides.begin());
  std::ranges::copy(coreStrides_, strides.begin() + operandCount);
  Rows own{};
  Rows staged{};
  intptr_t* along = &strides[operandCount];
  for (size_t i = 0; i < operandCount; along += routine_.operands[i++].core.size()) {
    if (stagedBytes_[i] == 0) continue;
    const auto& [dtype, core] = routine_.operands[i];
    own = {operands[i], *along, strides[i]};
    staged = {scratch, bytesOf(dtype), stagedBytes_[i]};
    if (i + 1 < operandCount) copyRows(dtype, staged, own, count, coreExtents_[core.front()]);
    std::tie(operands[i], *along, strides[i]) = std::tie(scratch, staged.along, staged.across);
    scratch += stagedBytes_[i] * block_;
  }
  routine_.loop(operands.data(), extents.data(), strides.data(), routine_.data);
  if (stagedBytes_[operandCount - 1] != 0) {
    const auto& [dtype, core] = routine_.operands.back();
    copyRows(dtype, own, staged, count, coreExtents_[core.front()]);
  }
}

int64_t RoutineCall::batchRows() const {
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < axes_.size(); ++axis) rows *= axes_[axis].extent;
  return rows;
}

RoutineCall::Pointers RoutineCall::operandsAt(const abi::Binding* buffers, int64_t row,
                                              int64_t index) const {
  Pointers operands{};
  for (size_t i = 0; i < routine_.operands.size(); ++i) {
    operands[i] = buffers[i].data + buffers[i].offset + offsets_[i] + (index * batchStride(i));
    int64_t rest = row;
    for (int axis = axes_.size() - 2; axis >= 0; rest /= axes_[axis--].extent) {
      operands[i] += rest % axes_[axis].extent * axes_[axis].strides[i];
    }
  }
  return operands;
}

std::pair<int64_t, int64_t> RoutineCall::coreAxis(size_t operand, size_t axis) const {
  size_t before = 0;
  for (size_t i = 0; i < operand; ++i) before += routine_.operands[i].core.size();
  return {coreExtents_[routine_.operands[operand].core[axis]],
          coreStrides_[static_cast<int>(before + axis)]};
}

/// BLAS's threads spin for long after a call, on the cores that the next kernels need. So a product
/// that can be cut into small ones, which BLAS does on the calling thread, uses numfuse's.
bool RoutineCall::launchSmallProducts(const abi::Binding* buffers) const noexcept {
  if (routine_.name != "matmul" || work_ < kSmallProduct) return false;
  const auto [rows, terms, columns, unused] = coreExtents_;
  // Beside a square matrix times a vector, the next kernels are too short to need the cores.
  const bool isThin = std::min(terms, rows * columns) < kLeastPiece;
  if (std::min(rows, columns) == 1 && batchRows() * batchLength() == 1 && !isThin) return false;
  const bool cutsRows = rows >= columns;
  const int64_t length = cutsRows ? rows : columns;
  const int64_t weight = isComplex(routine_.operands[0].dtype) ? 8 : 1;
  const int64_t piece = std::min(
      kSmallProduct / std::max<int64_t>(weight * terms * (cutsRows ? columns : rows), 1), length);
  if (piece < std::min(length, kLeastPiece)) return false;
  const int64_t pieces = (length + piece - 1) / piece;
  const int64_t inRow = axes_.back().extent;
  // Whole products go several at a time.
  const int64_t together =
      std::max<int64_t>(kSmallProduct / std::max<int64_t>(rows * terms * columns, 1), 1);
  const int64_t blocksInRow = (inRow + together - 1) / together;
  parallelFor(batchRows() * blocksInRow * pieces, [&](int64_t index, int) {
    const int64_t block = index / pieces;
    const int64_t start = index % pieces * piece;
    const int64_t first = block % blocksInRow * together;
    Pointers operands = operandsAt(buffers, block / blocksInRow, first);
    const size_t axis = cutsRows ? 0 : 1;
    for (const size_t operand : {axis, size_t{2}})
      operands[operand] += start * coreAxis(operand, axis).second;
    auto extents = coreExtents_;
    extents[2 * axis] = std::min(piece, length - start);
    runBlock(operands, std::min(together, inRow - first), extents, nullptr);
  });
  return true;
}

void RoutineCall::launch(const abi::Binding* buffers, char* scratch) const noexcept {
  if (launchSmallProducts(buffers)) return;
  const int64_t length = axes_.back().extent;
  const int64_t blocksInRow = (length + block_ - 1) / block_;
  const int64_t blocks = blocksInRow * batchRows();
  const auto run = [&](int64_t block, int thread) {
    const int64_t first = block % blocksInRow * block_;
    runBlock(operandsAt(buffers, block / blocksInRow, first), std::min(block_, length - first),
             coreExtents_, scratch + (scratchBytes() / settings.threads * thread));
  };
  if (routine_.kind == Routine::Kind::Rows && blocks > 1 && work_ >= kParallelWork) {
    return parallelFor(blocks, run);
  }
  for (int64_t block = 0; block < blocks; ++block) run(block, 0);
}

}  // namespace nf
