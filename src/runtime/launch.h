// Running one array kernel on the CPU.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/abi.h"
#include "support/operations.h"

namespace nf {

/// Below this much work, handing half of it to another core saves less than it costs.
inline constexpr double kParallelWork = 200'000;

/// What the launcher needs to know about a kernel, whatever the tier of its code.
struct KernelShape {
  Nest nest = Nest::Map;
  int32_t stateParts = 0;  ///< Tiles of local memory for each workgroup.
  int32_t cost = 1;        ///< Work for each point, as in the table of elementwise operations.
  bool ordered = false;    ///< The reduced loops are never cut.
};

inline bool isReduced(Nest nest, int rank, int reducedLoops, int loop) {
  return nest == Nest::Columns ? loop < reducedLoops : loop >= rank - reducedLoops;
}

struct KernelCode {
  abi::Entry run = nullptr;
  abi::Entry finish = nullptr;  ///< Only if it reduces.
};

/// How one launch is cut into workgroups.
class Grid {
 public:
  /// `kept` and `reduced` are the numbers of points in those loops. The cuts along the reduced
  /// loops decide the order of a reduction, so they depend on these two numbers alone.
  Grid(const KernelShape& shape, int64_t kept, int64_t reduced);

  /// Up to here a grid neither uses the threads nor cuts a reduction.
  static int64_t mostPointsInOneWorkgroup(const KernelShape& shape);

  double work() const { return work_; }
  bool isLarge() const { return work_ >= kParallelWork; }
  int64_t kept() const { return kept_; }
  int64_t scratchBytes() const;
  /// `scratch` has `scratchBytes()`, aligned to a cache line.
  void launch(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
              char* scratch) const noexcept;
  /// Whether `launchPoints` gives the same results.
  bool canBeCutAnywhere() const { return count_[1] == 1 && stateParts_ <= kMostStateParts; }
  /// Runs some consecutive points of the kept loops, on this thread.
  void launchPoints(const KernelCode& code, const int64_t* constants, const abi::Binding* buffers,
                    int64_t first, int64_t count) const noexcept;

 private:
  static constexpr int64_t kMostStateParts = 32;

  std::array<int64_t, 3> size_{1, 1, 1};
  std::array<int64_t, 3> count_{1, 1, 1};
  int64_t localBytes_ = 0;
  int64_t stateParts_;
  int64_t kept_;
  double work_;
  bool parallel_;
};

}  // namespace nf
