#pragma once

namespace nf {

/// The bytes that this process can still take: the least that the machine, its control groups (a
/// container's or a batch job's limit) and its own limit on addresses leave.
double availableMemory();
inline constexpr double kWorthChecking = 64 << 20;
/// Throws `OutOfMemory` if so much, which is needed `purpose`, is certain not to fit.
void requireMemory(double bytes, const char* purpose);

}  // namespace nf
