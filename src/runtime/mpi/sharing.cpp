#include "runtime/mpi/sharing.h"

#include <algorithm>
#include <cstring>

#include "runtime/available_memory.h"
#include "runtime/mpi/merging.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf::mpi {
namespace {

/// Of all the plans, and of the segments of their directories. That is some tens of megabytes.
constexpr size_t kMostPlanWords = 1 << 21;
constexpr size_t kMostSegments = 1 << 18;
constexpr size_t kWordsInPlan = 256;
/// So few indexes are inspected one by one, and more in at least so many pieces for each rank.
constexpr int64_t kExactIndexes = 4096;
constexpr int64_t kLeastPieces = 64;

}  // namespace

void Sharing::forgetPlans() {
  processor_.finish();
  plans_.clear();
  planWords_ = 0;
  inspectors_.clear();
  shards_.forgetDirectories();
}

void Sharing::trim() {
  if (planWords_ > kMostPlanWords ||
      shards_.segmentCount() > kMostSegments * static_cast<size_t>(1 + (network_.ranks / 64)))
    forgetPlans();
}

Sharing::Operands Sharing::operandsAt(std::span<const int64_t> places) {
  Operands operands;
  auto& [shards, starts, numbers, bindings] = operands;
  for (const int64_t place : places) {
    Shard& shard = shards_.at(place);
    numbers.push_back(static_cast<int32_t>(std::ranges::find(shards, &shard) - shards.begin()));
    if (numbers.back() == std::ssize(shards)) {
      shards.push_back(&shard);
      starts.push_back(shard.data.get());
    }
    bindings.push_back({shard.data.get(), place % kBufferSpan});
  }
  return operands;
}

const Sharing::Plan& Sharing::planFor(const Work& work, const Operands& operands) {
  std::vector<int64_t> key;
  for (size_t i = 0; i < operands.numbers.size(); ++i) {
    const Shard& shard = *operands.shards[operands.numbers[i]];
    key.insert(key.end(), {operands.numbers[i], operands.bindings[i].offset, shard.bytes,
                           reinterpret_cast<int64_t>(shard.directory.get())});
  }
  work.addToKey(key);
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  planWords_ += key.size() + kWordsInPlan;
  return plans_.emplace(std::move(key), makePlan(work, operands)).first->second;
}

Sharing::Plan Sharing::makePlan(const Work& work, const Operands& operands) {
  Task task = work.describe();
  for (auto* touches : {&task.touches, &task.results}) {
    *touches = [&, ofOperands = *touches](const Box& box) {
      std::vector<Touch> all = ofOperands(box);
      for (Touch& touch : all) {
        touch.address += operands.bindings[touch.buffer].offset;
        touch.buffer = operands.numbers[touch.buffer];
      }
      return all;
    };
  }
  for (const Shard* shard : operands.shards)
    task.buffers.push_back({shard->bytes, shard->directory.get()});
  Division division = divide(task, network_.ranks, shards_.leastBytes);
  // It must be the same on all the ranks, so that they forget together.
  planWords_ += 4 * division.transfers.size() / network_.ranks;

  Plan plan{.box = division.boxes[network_.rank],
            .transfers = std::move(division.transfers),
            .sums = std::move(division.sums),
            .isGathered = division.isGathered};
  for (int rank = 0; rank < network_.ranks && division.isReduced; ++rank) {
    if (division.boxes[rank]) plan.members.push_back(rank);
  }
  std::ranges::sort(plan.members, {}, [&](int rank) { return division.boxes[rank]; });
  for (int32_t i = 0; i < std::ssize(operands.shards); ++i) {
    const Shard& shard = *operands.shards[i];
    plan.changes.push_back(
        shards_.changeTo(shard, shard.directory->after(plan.transfers, i, division.writes[i])));
  }
  if (plan.box && !task.isEven) plan.reach = work.reachOf(*plan.box);
  std::vector<double> incoming(network_.ranks);
  for (const Transfer& transfer : plan.transfers)
    incoming[transfer.to] += static_cast<double>(transfer.bytes.count());
  plan.traffic.take(plan.transfers, network_.rank);
  if (plan.sums) plan.traffic.take(*plan.sums, network_.rank);

  failures_.noteNovelty();
  if (std::ranges::max(incoming) >= kWorthChecking) {
    processor_.finish();
    failures_.attempt([&] {
      requireMemory(incoming[network_.rank],
                    "for copies of other ranks' blocks, which this operation reads");
    });
    failures_.compareNotes();
    failures_.noteNovelty();
  }
  return plan;
}

void Sharing::follow(const Plan& plan, const Operands& operands,
                     const std::function<void()>& work) {
  for (size_t i = 0; i < plan.changes.size(); ++i)
    shards_.begin(*operands.shards[i], plan.changes[i]);
  processor_.move(plan.transfers, operands.starts);
  work();
  for (size_t i = 0; i < plan.changes.size(); ++i)
    shards_.end(*operands.shards[i], plan.changes[i]);
  plan.traffic.addToStats();
  stats.gathers += plan.isGathered ? 1 : 0;
}

void Sharing::runPart(const Work& work, const Plan& plan, std::span<const abi::Binding> bindings) {
  if (!plan.box) return;
  const profile::Span span("part", "this rank's part", line);
  failures_.attempt([&] { work.run(*plan.box, bindings, plan.reach, processor_); });
  if (profile::isOn()) processor_.finish();
}

void Sharing::runAndSum(const Work& work, const Plan& plan, const Operands& operands,
                        const Addressing::Scatter& scatter) {
  const Shard& target = *operands.shards[operands.numbers[scatter.buffer]];
  const std::shared_ptr<char> own = processor_.reserve(target.bytes);
  const std::span sums = *plan.sums;  // NOLINT(bugprone-unchecked-optional-access)
  for (const auto& [from, to, buffer, bytes] : sums) {
    if (from == network_.rank) std::memset(own.get() + bytes.first, 0, bytes.count());
  }
  std::vector bindings = operands.bindings;
  bindings[scatter.buffer].data = own.get();
  runPart(work, plan, bindings);
  processor_.finish();
  addParts(network_, sums, scatter.dtype, own.get(), target.data.get());
}

/// Each rank goes on from the states of the one before, so the bits are those of one process.
void Sharing::relay(Kernel& kernel, std::span<const int64_t> constants, const Plan& plan,
                    const Operands& operands) {
  processor_.finish();
  const Storage room(kernel.shape.stateParts * abi::kTilePadding * abi::kStateBytes);
  const std::span states(room.data(), room.bytes());
  const auto own = std::ranges::find(plan.members, network_.rank);
  const Grid grid = kernel.gridFor(constants.data());
  failures_.attempt([&] { Processor::prepare(kernel, constants); });
  abi::Status status{};
  const abi::Dispatch dispatch{constants.data(), operands.bindings.data(), 1, 1, &status};
  abi::Workgroup group{{0, 0}, {1, 0}, states.data()};
  if (plan.box) {
    const int64_t inner = grid.reduced() / constants.front();
    group.first[1] = plan.box->front().first * inner;
    group.end[1] = plan.box->front().end * inner;
    if (own != plan.members.begin()) network_.receive(own[-1], states);
    network_.wait();
    if (kernel.code.run != nullptr) kernel.code.run(&dispatch, &group);
    if (own + 1 != plan.members.end()) network_.send(own[1], states);
    network_.wait();
  }
  int64_t messages = std::ssize(plan.members) - 1;
  if (!kernel.addressing().results.empty()) {
    network_.broadcast(plan.members.back(), states);
    messages += network_.ranks - 1;
    if (kernel.code.finish != nullptr) kernel.code.finish(&dispatch, &group);
  }
  Traffic{messages, messages * std::ssize(states)}.addToStats();
}

void Sharing::launch(Kernel& kernel, std::span<const int64_t> constants,
                     std::span<const int64_t> places) {
  const Operands operands = operandsAt(places);
  const Addressing& addressing = kernel.addressing();
  const KernelWork work(kernel, constants, inspect(kernel, constants, operands));
  const Plan& plan = planFor(work, operands);
  follow(plan, operands, [&] {
    if (kernel.shape.ordered && !plan.members.empty())
      return relay(kernel, constants, plan, operands);
    if (plan.sums && addressing.scatter) {
      runAndSum(work, plan, operands, *addressing.scatter);
    } else {
      runPart(work, plan, operands.bindings);
    }
    if (plan.members.empty()) return;
    processor_.finish();
    const profile::Span span("exchange", "merge results", line);
    for (const auto& [buffer, dtype, kind] : addressing.results) {
      char* values = operands.bindings[buffer].data + operands.bindings[buffer].offset;
      mergeResults(network_, plan.members, infoOf(kind).combine, dtype,
                   {values, values + (kernel.gridFor(constants.data()).kept() * bytesOf(dtype))})
          .addToStats();
    }
  });
}

bool Sharing::needsInspection(const Addressing& addressing, const Operands& operands) const {
  const auto isEverywhere = [&](const Directory::Segment& held) {
    return std::ssize(held.holders) == network_.ranks;
  };
  return network_.ranks > 1 &&
         std::ranges::any_of(addressing.accesses, [&](const Addressing::Access& access) {
           const Shard& shard = *operands.shards[operands.numbers[access.buffer]];
           return access.lookup != Addressing::kNone && shard.bytes >= shards_.leastBytes &&
                  (access.writes || !std::ranges::all_of(shard.directory->segments, isEverywhere));
         });
}

std::optional<Inspection> Sharing::inspect(Kernel& kernel, std::span<const int64_t> constants,
                                           const Operands& operands) {
  const Addressing& addressing = kernel.addressing();
  const std::span extents = constants.first(kernel.shape.rank);
  if (!needsInspection(addressing, operands) || std::ranges::contains(extents, 0))
    return std::nullopt;
  std::shared_ptr<Kernel>& known = inspectors_[&kernel];
  if (!known) known = find_(addressing.inspector.c_str());
  Kernel& inspector = *known;

  std::vector<int64_t> words(inspector.shape.rank, 1);
  for (const size_t loop : addressing.loopsOfOffsets) words[loop] = extents[loop];
  Inspection found{static_cast<size_t>(std::ranges::max_element(words) - words.begin())};
  const int64_t extent = words[found.loop];
  words.append_range(constants.subspan(kernel.shape.rank));
  KernelWork work(inspector, words, inspect(inspector, words, operands));
  work.inspectedLoop = found.loop;
  follow(planFor(work, operands), operands, [] {});
  processor_.finish();

  const int64_t pieces = std::min(std::max(kExactIndexes / network_.ranks, kLeastPieces),
                                  (extent + network_.ranks - 1) / network_.ranks);
  const auto pieceOf = [&](int64_t number) {
    const Range block = shareOf(extent, number / pieces, network_.ranks);
    const Range part = shareOf(block.count(), number % pieces, pieces);
    return Range{block.first + part.first, block.first + part.end};
  };
  const int64_t width = 2 * addressing.lookups;
  std::vector<int64_t> own(pieces * width);
  std::vector bindings = operands.bindings;
  Box box = wholeOf(std::span(words).first(inspector.shape.rank));
  for (int64_t piece = 0; piece < pieces; ++piece) {
    if (box[found.loop] = pieceOf((network_.rank * pieces) + piece); pointsIn(box) == 0) continue;
    bindings.resize(kernel.uses.size());
    for (int64_t& bound : std::span(own).subspan(piece * width, width))
      bindings.push_back({reinterpret_cast<char*>(&bound)});
    failures_.attempt([&] {
      processor_.launchOnHost(inspector, inspector.addressing().narrowed(words, box), bindings);
    });
  }
  std::vector<int64_t> all(own.size() * network_.ranks);
  network_.gatherToAll(bytesIn(std::span(own)), bytesIn(std::span(all)).data());
  for (int64_t number = 0; number < pieces * network_.ranks; ++number) {
    if (pieceOf(number).count() == 0) continue;
    found.pieces.push_back(pieceOf(number));
    found.bounds.append_range(std::span(all).subspan(number * width, width));
  }
  if (!extents.empty()) found.pieces.back().end = extents[found.loop];
  return found;
}

void Sharing::call(std::vector<int64_t> constants, std::span<const int64_t> places) {
  const Operands operands = operandsAt(places);
  const Routine& routine = routineAt(static_cast<int32_t>(constants[0]));
  if (routine.name == kPositionsRoutine && constants[4] == 1 &&
      constants[3] >= shards_.leastBytes / 8)
    return findPositions(std::move(constants), operands);
  const RoutineWork work(std::move(constants));
  const Plan& plan = planFor(work, operands);
  follow(plan, operands, [&] { runPart(work, plan, operands.bindings); });
}

/// Each rank lists those in its block of a contiguous mask, after those of the ranks before it.
void Sharing::findPositions(std::vector<int64_t> constants, const Operands& operands) {
  auto& [maskOffset, length, step, listOffset, count, stride] =
      *reinterpret_cast<std::array<int64_t, 6>*>(&constants[2]);
  stride = sizeof(int64_t);  // That of a single element may be anything.
  const abi::Binding& mask = operands.bindings[0];
  const abi::Binding& list = operands.bindings[1];
  std::vector<Range> blocks;
  for (int rank = 0; rank < network_.ranks; ++rank) {
    const auto [first, end] = shareOf(length, rank, network_.ranks);
    blocks.push_back({mask.offset + maskOffset + first, mask.offset + maskOffset + end});
  }
  shards_.arrange(*operands.shards.front(), blocks, false);
  const Range own = blocks[network_.rank];
  int64_t found = own.count() - std::count(mask.data + own.first, mask.data + own.end, 0);
  std::vector<int64_t> counts(network_.ranks);
  network_.gatherToAll(bytesIn(std::span(&found, 1)), bytesIn(std::span(counts)).data());
  const int64_t end = list.offset + listOffset + (count * stride);
  for (int64_t rank = 0, next = list.offset + listOffset; rank < network_.ranks;
       next = blocks[rank++].end) {
    blocks[rank] = {
        next, rank + 1 == network_.ranks ? end : std::min(next + (counts[rank] * stride), end)};
  }

  const int64_t first = own.first - mask.offset - maskOffset;
  maskOffset += first;
  length = own.count();
  listOffset = blocks[network_.rank].first - list.offset;
  count = blocks[network_.rank].count() / stride;
  RoutineCall(constants.data()).launch(operands.bindings.data(), nullptr);
  for (int64_t& position :
       std::span(reinterpret_cast<int64_t*>(list.data + list.offset + listOffset), count))
    position += first;
  shards_.noteWritten(*operands.shards.back(), blocks);
}

}  // namespace nf::mpi
