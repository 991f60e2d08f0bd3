// Runs consecutive kernels a strip at a time, so that each finds in the cache what the last one
// left. In a time loop that is tiling across the steps.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/launch.h"
#include "runtime/storage.h"

namespace nf {

/// A kernel's rows are the indexes of its outermost loop. A launch says which bytes each row
/// touches, and the chain compares addresses, so it needs to know nothing about aliases or loops.
///
/// Each thread takes a band of rows and sweeps it once, with every launch as far along as the
/// earlier ones allow. What depends on another band is left out, which narrows the band from launch
/// to launch, and is done afterwards in the usual order. A reduction of columns takes part with
/// whole chunks, whose states wait in scratch memory.
class Chain {
 public:
  struct Launch {
    KernelCode code;
    std::span<const int64_t> constants;
    std::span<const abi::Binding> buffers;
    /// `abi::Reach` records, or nothing if the kernel cannot be cut into rows.
    std::span<const int64_t> reach;
  };

  /// Takes all the memory that `add` will need for this grid.
  void reserve(const Grid& grid);
  /// Memory that is free for other uses while the chain is empty.
  char* scratch(int64_t bytes);

  bool isEmpty() const { return links_.empty(); }
  /// Runs the launch now or later, and always as if after those before it.
  void add(const Grid& grid, const Launch& launch) noexcept;
  /// Some bytes of a buffer.
  struct Span {
    const char* buffer;
    abi::Use use;
    int64_t first;
    int64_t end;
  };
  /// The same for other work, such as a halo's exchange. It is all gap, so the rows that do not
  /// depend on it come first. Gives whether nothing is before it.
  bool putOff(std::function<void()> work, std::span<const Span> touched);
  void finish() noexcept;

 private:
  struct Rows {
    int64_t first = 0;
    int64_t end = 0;
    int64_t count() const { return end - first; }
  };
  /// Row `i` of `rows` touches the addresses from `low + i * stride` up to `high + i * stride`.
  struct Access {
    const char* buffer;
    abi::Use use;
    int64_t low;
    int64_t high;
    int64_t stride;
    Rows rows;

    int64_t bytes() const { return high - low + ((rows.count() - 1) * stride); }
    /// Those of its rows that meet `theirs` of `other`.
    Rows meeting(const Access& other, Rows theirs) const;
  };
  /// One of the two is a write.
  struct Conflict {
    const Access* own;
    const Access* earlier;
    size_t link;  ///< Of the earlier one.
  };
  struct Link {
    Grid grid;
    KernelCode code;
    const int64_t* constants;
    const abi::Binding* buffers;
    std::span<const Access> accesses;
    std::span<const Conflict> conflicts;
    int64_t rows;
    char* states;
    std::function<void()> other;  ///< In place of a launch.

    void run(Rows part) const;
    /// The nearest rows, no later and no earlier, at which one thread may take over from another.
    int64_t cutBefore(int64_t row) const;
    int64_t cutAfter(int64_t row) const;
  };

  void makeRoom();
  void clear();
  bool canJoin(const Grid& grid, const Launch& launch) const;
  bool hasRoomFor(const Grid& grid, const Launch& launch) const;
  Link linkFor(const Grid& grid, const Launch& launch);
  bool findConflicts(Link& link);
  /// Gives the rows that the bands have in all.
  int64_t chooseBands(const Link& link);
  int64_t bytesInUse() const;
  Rows shareOf(const Link& link, int64_t band) const;
  Rows& bandOf(size_t link, int64_t band) { return bands_[(link * bandCount_) + band]; }
  void sweep(int64_t band, int64_t strips);
  void fillGaps(size_t link);

  int64_t bandCount_ = 0;
  double work_ = 0;
  int64_t sinceLarge_ = 1 << 30;
  Storage scratch_;
  int64_t scratchInUse_ = 0;
  // These never grow beyond their first capacity, so what points into them stays valid.
  std::vector<Link> links_;
  std::vector<int64_t> constants_;
  std::vector<abi::Binding> buffers_;
  std::vector<Access> accesses_;
  std::vector<Conflict> conflicts_;
  std::vector<Rows> bands_;
};

}  // namespace nf
