#pragma once

namespace nf {

/// The bytes that this process can still take: the least that the machine, its control groups (a
/// container's or a batch job's limit) and its own limit on addresses leave.
double availableMemory();

}  // namespace nf
