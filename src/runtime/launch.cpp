#include "runtime/launch.h"

#include <algorithm>

#include "runtime/thread_pool.h"
#include "support/settings.h"

namespace nf {
namespace {

/// More workgroups than threads, so that a thread that is held up can be helped.
constexpr int64_t kGroupsPerThread = 8;
/// The states of this many results stay in the first-level cache.
constexpr int64_t kMaxTile = 2048;
constexpr int64_t kMinChunkPoints = 32768;
constexpr int64_t kMaxRowChunks = 256;
constexpr int64_t kMaxColumnChunks = 64;
/// With this many results there is enough to share out without cutting any of them.
constexpr int64_t kManyRows = 64;
constexpr int64_t kManyColumns = 65536;

int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t roundUp(int64_t a, int64_t multiple) { return ceilDivide(a, multiple) * multiple; }

int64_t chunkLength(Nest nest, int64_t kept, int64_t reduced) {
  if (nest == Nest::Rows) {
    if (kept >= kManyRows) return reduced;
    return std::max(kMinChunkPoints,
                    roundUp(ceilDivide(reduced, kMaxRowChunks), abi::kChunkMultiple));
  }
  const int64_t chunks = std::clamp<int64_t>(kManyColumns / kept, 1, kMaxColumnChunks);
  return std::max({ceilDivide(reduced, chunks), ceilDivide(kMinChunkPoints, kept), int64_t{32}});
}

}  // namespace

Grid::Grid(const KernelShape& shape, int64_t kept, int64_t reduced)
    : stateParts_(shape.stateParts),
      kept_(kept),
      work_(static_cast<double>(kept) * static_cast<double>(reduced) * shape.cost),
      parallel_(settings.threads > 1 && work_ >= kParallelWork) {
  if (kept == 0) {
    count_[0] = 0;
    return;
  }
  if (shape.nest != Nest::Map && reduced > 0) {
    size_[1] = shape.ordered ? reduced : chunkLength(shape.nest, kept, reduced);
    count_[1] = reduced <= size_[1] ? 1 : ceilDivide(reduced, size_[1]);
  }
  size_[0] = kept;
  if (parallel_ || (shape.nest != Nest::Map && kept > kMaxTile)) {
    const int64_t perThread = shape.nest == Nest::Columns ? 2 : kGroupsPerThread;
    int64_t groups = parallel_ ? ceilDivide(settings.threads * perThread, count_[1]) : 1;
    if (shape.nest != Nest::Map) groups = std::max(groups, ceilDivide(kept, kMaxTile));
    size_[0] = roundUp(ceilDivide(kept, groups), shape.nest == Nest::Rows ? 1 : abi::kTilePadding);
    count_[0] = ceilDivide(kept, size_[0]);
  }
  localBytes_ = shape.stateParts * roundUp(size_[0], abi::kTilePadding) * abi::kStateBytes;
}

int64_t Grid::mostPointsInOneWorkgroup(const KernelShape& shape) {
  return std::min(static_cast<int64_t>(kParallelWork / shape.cost) - 1, kMinChunkPoints);
}

int64_t Grid::scratchBytes() const {
  return localBytes_ * (count_[1] > 1 ? count_[0] * count_[1] : settings.threads);
}

void Grid::launchPoints(const KernelCode& code, const int64_t* constants,
                        const abi::Binding* buffers, int64_t first, int64_t count) const noexcept {
  alignas(64) std::array<char, kMostStateParts * abi::kTilePadding * abi::kStateBytes> local;
  abi::Status status{};
  const abi::Workgroup group{{}, local.data()};
  const int64_t tile = stateParts_ == 0 ? count : kMostStateParts / stateParts_ * abi::kTilePadding;
  for (int64_t done = 0; done < count; done += tile) {
    const abi::Dispatch dispatch{constants, buffers, {std::min(tile, count - done), size_[1], 1},
                                 {1, 1, 1}, &status, first + done};
    code.run(&dispatch, &group);
    if (code.finish != nullptr) code.finish(&dispatch, &group);
  }
}

void Grid::launch(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                  char* scratch) const noexcept {
  abi::Status status{};
  const abi::Dispatch dispatch{constants, buffers, size_, count_, &status};
  const auto forEach = [&](int64_t count, auto body) {
    if (parallel_ && count > 1) return parallelFor(count, body);
    for (int64_t index = 0; index < count; ++index) body(index, 0);
  };
  if (count_[1] == 1) {
    forEach(count_[0], [&](int64_t x, int thread) {
      const abi::Workgroup group{{x, 0, 0}, scratch + (thread * localBytes_)};
      code.run(&dispatch, &group);
      if (code.finish != nullptr) code.finish(&dispatch, &group);
    });
    return;
  }
  const auto groupAt = [&](int64_t x, int64_t y) {
    return abi::Workgroup{{x, y, 0}, scratch + (((x * count_[1]) + y) * localBytes_)};
  };
  forEach(count_[0] * count_[1], [&](int64_t index, int) {
    const abi::Workgroup group = groupAt(index % count_[0], index / count_[0]);
    code.run(&dispatch, &group);
  });
  forEach(count_[0], [&](int64_t x, int) {
    const abi::Workgroup group = groupAt(x, 0);
    code.finish(&dispatch, &group);
  });
}

}  // namespace nf
