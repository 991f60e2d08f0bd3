// The ways of dividing a launch that are worth weighing.
#pragma once

#include "runtime/mpi/division.h"

namespace nf::mpi {

struct Candidate {
  /// For each loop, where its parts start, and its extent.
  std::vector<std::vector<int64_t>> cuts;
  /// The rank for each cell of that grid in C order, or nothing if every rank does the one cell.
  std::vector<int> ranks;

  bool divides(size_t loop) const { return cuts[loop].size() > 2; }
  std::vector<std::optional<Box>> boxes(int rankCount) const;
};

Candidate replicated(const Task& task);
Candidate alone(const Task& task, int rank);
/// Equal blocks along each loop that may be divided, and along each pair of one kind.
std::vector<Candidate> evenCandidates(const Task& task, int ranks);

/// The rank that has written a box's first element of the buffer, if any has.
std::optional<int> ownerOf(const Task& task, size_t buffer, const Box& box);
/// Each rank takes the points whose elements it has written, if those are one box.
std::optional<Candidate> byOwners(const Task& task, size_t buffer, int ranks);

}  // namespace nf::mpi
