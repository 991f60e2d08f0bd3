#include "runtime/launch.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/thread_pool.h"
#include "support/settings.h"

namespace nf {
namespace {

/// More workgroups than threads, so that a thread that is held up can be helped.
constexpr int64_t kGroupsPerThread = 8;
/// The states of this many results stay in the first-level cache.
constexpr int64_t kMaxTile = 2048;
constexpr int64_t kLeastRowChunk = 32768;
constexpr int64_t kMaxRowChunks = 256;
constexpr int64_t kRowChunkMultiple = 1024;
constexpr int64_t kLeastColumnChunk = 256;
constexpr int64_t kMaxColumnChunks = 64;

int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t roundUp(int64_t a, int64_t multiple) { return ceilDivide(a, multiple) * multiple; }

int64_t rowChunkLength(int64_t reduced) {
  return std::max(kLeastRowChunk, roundUp(ceilDivide(reduced, kMaxRowChunks), kRowChunkMultiple));
}

int64_t countChunks(const KernelShape& shape, int64_t reduced) {
  if (reduced <= Grid::mostTermsInOneChunk(shape)) return 1;
  if (shape.nest == Nest::Rows) return ceilDivide(reduced, rowChunkLength(reduced));
  // A power of two, so that they end where the threads' bands of rows usually do.
  return std::min(static_cast<int64_t>(std::bit_floor<uint64_t>(reduced / kLeastColumnChunk)),
                  kMaxColumnChunks);
}

/// Tiles hold whole vectors, if vectors run along them.
int64_t tileMultiple(const KernelShape& shape) {
  if (shape.across) return shape.nest == Nest::Rows ? 32 : 16;
  if (shape.nest == Nest::Rows) return shape.cost <= kCheapKernel ? kRowsAtOnce : 1;
  return abi::kTilePadding;
}

}  // namespace

Grid::Grid(const KernelShape& shape, int64_t kept, int64_t reduced)
    : nest_(shape.nest),
      stateParts_(shape.stateParts),
      kept_(kept),
      reduced_(reduced),
      work_(static_cast<double>(kept) * static_cast<double>(reduced) * shape.cost),
      parallel_(settings.threads > 1 && work_ >= kParallelWork),
      tile_(kept) {
  if (kept == 0) {
    tiles_ = 0;
    return;
  }
  chunks_ = countChunks(shape, reduced);
  if (parallel_ || (nest_ != Nest::Map && kept > kMaxTile)) {
    // A narrow tile of columns would read only a little of each row.
    const int64_t perThread = nest_ == Nest::Columns ? 1 : kGroupsPerThread;
    int64_t groups = parallel_ ? ceilDivide(settings.threads * perThread, chunks_) : 1;
    if (nest_ != Nest::Map) groups = roundUp(ceilDivide(kept, kMaxTile), groups);
    tile_ = roundUp(ceilDivide(kept, groups), tileMultiple(shape));
    tiles_ = ceilDivide(kept, tile_);
  }
  localBytes_ = stateParts_ * roundUp(tile_, abi::kTilePadding) * abi::kStateBytes;
}

Grid Grid::of(const int64_t* shape) {
  const KernelShape kernel{static_cast<Nest>(shape[0]), static_cast<int32_t>(shape[1]),
                           static_cast<int32_t>(shape[2]), shape[3] != 0, shape[4] != 0};
  return {kernel, shape[5], shape[6]};
}

int64_t Grid::mostPointsOnOneThread(const KernelShape& shape) {
  const double work = shape.nest == Nest::Map ? kParallelWorkWhenShared : kParallelWork;
  return static_cast<int64_t>(work / shape.cost) - 1;
}

int64_t Grid::mostTermsInOneChunk(const KernelShape& shape) {
  if (shape.ordered) return std::numeric_limits<int64_t>::max();
  return shape.nest == Nest::Columns ? (2 * kLeastColumnChunk) - 1 : kLeastRowChunk;
}

bool Grid::usesThreads() const { return parallel_ && repaysSharing(work_ / kParallelWork); }

int64_t Grid::scratchBytes() const {
  return localBytes_ * (chunks_ > 1 ? tiles_ * chunks_ : settings.threads);
}

int64_t Grid::startOfChunk(int64_t chunk) const {
  if (chunk == 0 || chunk == chunks_) return chunk == 0 ? 0 : reduced_;
  return reducesColumns() ? reduced_ * chunk / chunks_ : chunk * rowChunkLength(reduced_);
}

abi::Workgroup Grid::groupAt(int64_t tile, int64_t chunk, char* scratch) const {
  return {{tile * tile_, startOfChunk(chunk)},
          {std::min((tile + 1) * tile_, kept_), startOfChunk(chunk + 1)},
          scratch + (((tile * chunks_) + chunk) * localBytes_)};
}

template <class Body>
void Grid::forEach(int64_t count, Body body) const {
  if (count > 1 && usesThreads()) return parallelFor(count, body);
  for (int64_t index = 0; index < count; ++index) body(index, 0);
}

void Grid::launchPoints(const KernelCode& code, const int64_t* constants,
                        const abi::Binding* buffers, int64_t first, int64_t count) const noexcept {
  alignas(64) std::array<char, kMostStateParts * abi::kTilePadding * abi::kStateBytes> local;
  abi::Status status{};
  const int64_t tile = stateParts_ == 0 ? count : kMostStateParts / stateParts_ * abi::kTilePadding;
  const abi::Dispatch dispatch{constants, buffers, tile, 1, &status};
  for (const int64_t end = first + count; first < end; first += tile) {
    const abi::Workgroup group{{first, 0}, {std::min(first + tile, end), reduced_}, local.data()};
    code.run(&dispatch, &group);
    if (code.finish != nullptr) code.finish(&dispatch, &group);
  }
}

void Grid::launchOnAllThreads(const KernelCode& code, const int64_t* constants,
                              const abi::Binding* buffers) const noexcept {
  const int64_t share = ceilDivide(kept_, settings.threads);
  parallelFor(settings.threads, [&](int64_t part, int) {
    launchPoints(code, constants, buffers, part * share, std::min(share, kept_ - (part * share)));
  });
}

void Grid::launchRows(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                      char* scratch, int64_t first, int64_t end) const noexcept {
  abi::Status status{};
  const abi::Dispatch dispatch{constants, buffers, tile_, chunks_, &status};
  for (int64_t chunk = chunkAt(first); startOfChunk(chunk) < end; ++chunk) {
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      abi::Workgroup group = groupAt(tile, chunk, scratch);
      group.resumes = first > group.first[1] ? 1 : 0;
      group.first[1] = std::max(group.first[1], first);
      group.end[1] = std::min(group.end[1], end);
      code.run(&dispatch, &group);
    }
  }
}

void Grid::mergeChunks(const KernelCode& code, const int64_t* constants,
                       const abi::Binding* buffers, char* scratch) const noexcept {
  abi::Status status{};
  const abi::Dispatch dispatch{constants, buffers, tile_, chunks_, &status};
  forEach(tiles_, [&](int64_t tile, int) {
    const abi::Workgroup group = groupAt(tile, 0, scratch);
    code.finish(&dispatch, &group);
  });
}

void Grid::launch(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                  char* scratch) const noexcept {
  abi::Status status{};
  const abi::Dispatch dispatch{constants, buffers, tile_, chunks_, &status};
  if (chunks_ == 1) {
    return forEach(tiles_, [&](int64_t tile, int thread) {
      const abi::Workgroup group{{tile * tile_, 0},
                                 {std::min((tile + 1) * tile_, kept_), reduced_},
                                 scratch + (thread * localBytes_)};
      code.run(&dispatch, &group);
      if (code.finish != nullptr) code.finish(&dispatch, &group);
    });
  }
  forEach(tiles_ * chunks_, [&](int64_t index, int) {
    const abi::Workgroup group = groupAt(index % tiles_, index / tiles_, scratch);
    code.run(&dispatch, &group);
  });
  mergeChunks(code, constants, buffers, scratch);
}

}  // namespace nf
