#include "runtime/mpi/merging.h"

#include <algorithm>

namespace nf::mpi {
namespace {

void combine(Elementwise op, DType dtype, std::span<char> values, const char* others) {
  const Routine& routine = routineAt(findRoutine(infoOf(op).name, std::array{dtype, dtype, dtype}));
  const intptr_t bytes = bytesOf(dtype);
  const intptr_t count = std::ssize(values) / bytes;
  std::array operands = {values.data(), const_cast<char*>(others), values.data()};
  routine.loop(operands.data(), &count, std::array{bytes, bytes, bytes}.data(), routine.data);
}

}  // namespace

Traffic mergeResults(Network& network, std::span<const int> members, Elementwise op, DType dtype,
                     std::span<char> values) {
  // MPI may be unable to reach a GPU's memory.
  const Storage room(2 * values.size());
  const std::span merged(room.data(), values.size());
  const std::span others(room.data() + values.size(), values.size());
  const size_t own = std::ranges::find(members, network.rank) - members.begin();
  if (own < members.size()) std::ranges::copy(values, merged.begin());
  for (size_t step = 1; step < members.size() && own < members.size(); step *= 2) {
    if (own % (2 * step) != 0) {
      network.send(members[own - step], merged);
      network.wait();
      break;
    }
    if (own + step >= members.size()) continue;
    network.receive(members[own + step], others);
    network.wait();
    combine(op, dtype, merged, others.data());
  }
  network.broadcast(members.front(), merged);
  std::ranges::copy(merged, values.begin());
  const int64_t messages = std::ssize(members) + network.ranks - 2;
  return {messages, messages * std::ssize(values)};
}

/// One peer at a time, so that a rank needs room for only one of their parts.
void addParts(Network& network, std::span<const Transfer> sums, DType dtype, const char* part,
              char* whole) {
  std::map<int, std::vector<Transfer>> byDistance;
  for (const Transfer& sum : sums)
    byDistance[(sum.to - sum.from + network.ranks) % network.ranks].push_back(sum);
  Storage room;
  for (const auto& [distance, transfers] : byDistance) {
    size_t sent = 0;
    size_t received = 0;
    for (const auto& [from, to, buffer, bytes] : transfers)
      (to == network.rank ? received : sent) += bytes.count();
    char* const start = room.atLeast(received + sent);
    const char* incoming = start;
    if (distance > 0) {
      char* next = start + received;
      for (const auto& [from, to, buffer, bytes] : transfers) {
        if (from == network.rank) next = std::copy_n(part + bytes.first, bytes.count(), next);
      }
      network.receive((network.rank + network.ranks - distance) % network.ranks, {start, received});
      network.send((network.rank + distance) % network.ranks, {start + received, sent});
      network.wait();
    }
    for (const auto& [from, to, buffer, bytes] : transfers) {
      if (to != network.rank) continue;
      combine(Elementwise::Add, dtype, {whole + bytes.first, whole + bytes.end},
              distance > 0 ? incoming : part + bytes.first);
      incoming += bytes.count();
    }
  }
}

}  // namespace nf::mpi
