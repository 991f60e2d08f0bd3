// Running one array kernel on the CPU.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/abi.h"
#include "support/operations.h"

namespace nf {

/// Below this much work, handing half of it to another core saves less than it costs.
inline constexpr double kParallelWork = 200'000;

/// Unless the data is in the other cores' caches anyway, and they are awake.
inline constexpr double kParallelWorkWhenShared = kParallelWork / 5;

/// What the launcher needs to know about a kernel, whatever the tier of its code.
struct KernelShape {
  Nest nest = Nest::Map;
  int32_t stateParts = 0;  ///< Tiles of local memory for each workgroup.
  int32_t cost = 1;        ///< Work for each point, as in the table of elementwise operations.
  bool ordered = false;    ///< The reduced loops are never cut.
  bool across = false;     ///< As in `nf.kernel`.
  int32_t rank = 0;
  int32_t reducedLoops = 0;
  int32_t partsOfRow = 1;  ///< If the order of its terms matters.
};

inline bool isReduced(Nest nest, int rank, int reducedLoops, int loop) {
  return nest == Nest::Columns ? loop < reducedLoops : loop >= rank - reducedLoops;
}

struct KernelCode {
  abi::Entry run = nullptr;
  abi::Entry finish = nullptr;  ///< Only if it reduces.
};

/// How one launch is cut into workgroups: the kept points into tiles, the reduced into chunks.
class Grid {
 public:
  /// `kept` and `reduced` are the numbers of points in those loops. The chunks decide the order of
  /// a reduction, so they depend on `reduced` alone.
  Grid(const KernelShape& shape, int64_t kept, int64_t reduced);
  /// From the `shape` that a host program launches with.
  static Grid of(const int64_t* shape);

  /// Up to here a grid does not use the threads.
  static int64_t mostPointsOnOneThread(const KernelShape& shape);
  static int64_t mostTermsInOneChunk(const KernelShape& shape);

  double work() const { return work_; }
  bool isLarge() const { return work_ >= kParallelWork; }
  bool usesThreads() const;
  bool reduces() const { return nest_ != Nest::Map; }
  bool reducesColumns() const { return nest_ == Nest::Columns; }
  int64_t kept() const { return kept_; }
  int64_t reduced() const { return reduced_; }
  int64_t chunks() const { return chunks_; }
  int64_t scratchBytes() const;
  /// `scratch` has `scratchBytes()`, aligned to a cache line.
  void launch(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
              char* scratch) const noexcept;

  /// Gives each thread one part of a kernel that does not reduce, however small it is.
  void launchOnAllThreads(const KernelCode& code, const int64_t* constants,
                          const abi::Binding* buffers) const noexcept;

  /// Whether `launchPoints` gives the same results.
  bool canBeCutAnywhere() const { return chunks_ == 1 && stateParts_ <= kMostStateParts; }
  /// Runs some consecutive points of the kept loops, on this thread.
  void launchPoints(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                    int64_t first, int64_t count) const noexcept;

  // A reduction of columns in several chunks can also be run a few rows at a time.

  int64_t startOfChunk(int64_t chunk) const;
  /// The one that has `row`, or after the last row the number of chunks.
  int64_t chunkAt(int64_t row) const { return (((row + 1) * chunks_) - 1) / reduced_; }
  /// On this thread. The rows of one chunk must come in order.
  void launchRows(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                  char* scratch, int64_t first, int64_t end) const noexcept;
  void mergeChunks(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                   char* scratch) const noexcept;

 private:
  static constexpr int64_t kMostStateParts = 32;

  abi::Workgroup groupAt(int64_t tile, int64_t chunk, char* scratch) const;
  template <class Body>
  void forEach(int64_t count, Body body) const;

  Nest nest_;
  int64_t stateParts_;
  int64_t kept_;
  int64_t reduced_;
  double work_;
  bool parallel_;
  int64_t tile_;
  int64_t tiles_ = 1;
  int64_t chunks_ = 1;
  int64_t localBytes_ = 0;
};

}  // namespace nf
