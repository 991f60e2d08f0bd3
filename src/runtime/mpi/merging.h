// Putting together what the ranks have worked out apart. Each of these is for all of them.
#pragma once

#include "runtime/mpi/shards.h"

namespace nf::mpi {

/// The `members` have a part of a reduction in `values`, and then every rank has the whole. They
/// are merged in pairs, in an order that depends on nothing else.
Traffic mergeResults(Network& network, std::span<const int> members, Elementwise op, DType dtype,
                     std::span<char> values);

/// Adds ranges of each rank's `part` to the same ranges of another's `whole`, or of its own.
void addParts(Network& network, std::span<const Transfer> sums, DType dtype, const char* part,
              char* whole);

}  // namespace nf::mpi
