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
  /// For the message. A thread of a user's kernel adds the index of its block, and its own.
  std::array<int64_t, 8> values;
  int32_t cancelled;
};

/// What all the workgroups of one launch share.
struct Dispatch {
  const int64_t* constants;
  const Binding* buffers;
  int64_t tile;    ///< The most kept points that a workgroup has.
  int64_t chunks;  ///< How many workgroups share the reduced points of each.
  Status* status;
};

/// Array kernels flatten the loops they keep into axis 0 and the loops they reduce into axis 1.
/// A kernel that reduces leaves its running states in local memory, as one tile for each part of
/// each state. Its second entry then merges the `chunks` consecutive sets of tiles that start at
/// `local`, and stores the results. An ordered one without kept loops goes on from the states that
/// are there, unless it starts at its first point.
struct Workgroup {
  std::array<int64_t, 2> first;
  std::array<int64_t, 2> end;
  char* local;
  /// For a kernel that reduces columns: `local` has the states after the rows before `first[1]`.
  int64_t resumes;
};

using Entry = void (*)(const Dispatch*, const Workgroup*);

/// A kernel that reduces columns writes its results only after its last row.
enum class Use : int64_t { Reads, Writes, WritesAtEnd };

/// Where a kernel goes in one of its buffers. Index `i` of its outermost loop, from `firstRow` up
/// to `endRow`, touches at most the bytes from `low + i * stride` up to `high + i * stride`.
struct Reach {
  int64_t buffer;
  Use use;
  int64_t low;
  int64_t high;
  int64_t stride;
  int64_t firstRow;
  int64_t endRow;
};

/// A tile has room for `Dispatch::tile` states, rounded up to a multiple of this.
inline constexpr int64_t kTilePadding = 64;
inline constexpr int64_t kStateBytes = 8;

}  // namespace nf::abi
