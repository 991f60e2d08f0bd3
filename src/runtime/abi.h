// The one calling convention of kernels. A kernel is a function that runs one workgroup.
#pragma once

#include <array>
#include <cstdint>

namespace nf::abi {

struct Binding {
  char* data;
  int64_t offset;  ///< Bytes from `data` to what the kernel calls address 0.
  int64_t length;  ///< Bytes from there to the end.
};

/// How compiled code fails, since it never unwinds, and how it is asked to stop.
struct Status {
  int32_t error;
  int32_t line;
  std::array<int64_t, 2> values;
  int32_t cancelled;
};

/// What all the workgroups of one launch share.
struct Dispatch {
  const int64_t* constants;
  const Binding* buffers;
  std::array<int64_t, 3> size;   ///< Points in a workgroup, along each axis.
  std::array<int64_t, 3> count;  ///< Workgroups along each axis.
  Status* status;
  int64_t first;  ///< The point at which workgroup 0 starts along axis 0.
};

struct Workgroup {
  std::array<int64_t, 3> id;
  char* local;
};

using Entry = void (*)(const Dispatch*, const Workgroup*);

// Array kernels flatten the loops they keep into axis 0 and the loops they reduce into axis 1.
// A kernel that reduces leaves its running states in local memory, as one tile for each part of
// each state. Its second entry then merges the `count[1]` consecutive sets of tiles that start at
// `local`, and stores the results.

/// Where a kernel goes in one of its buffers. Index `i` of its outermost loop, from `firstRow` up
/// to `endRow`, touches at most the bytes from `low + i * stride` up to `high + i * stride`.
struct Reach {
  int64_t buffer;
  int64_t writes;
  int64_t low;
  int64_t high;
  int64_t stride;
  int64_t firstRow;
  int64_t endRow;
};

/// A tile has room for `size[0]` states, rounded up to a multiple of this.
inline constexpr int64_t kTilePadding = 64;
inline constexpr int64_t kStateBytes = 8;

/// A row reduction's `size[1]` is a multiple of this, or covers the whole row.
inline constexpr int64_t kChunkMultiple = 1024;

}  // namespace nf::abi
