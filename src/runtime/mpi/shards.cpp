#include "runtime/mpi/shards.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "support/settings.h"

namespace nf::mpi {
namespace {

constexpr int64_t kLeastAdvised = 1 << 20;
/// No element straddles a multiple of this.
constexpr int64_t kWidestElement = 16;

std::vector<Directory::Segment> ownedSegments(std::span<const Range> blocks) {
  std::vector<Directory::Segment> all;
  for (int rank = 0; rank < std::ssize(blocks); ++rank) {
    if (blocks[rank].count() > 0) all.push_back({blocks[rank], {rank}});
  }
  return all;
}

}  // namespace

void Traffic::take(std::vector<Transfer>& transfers, int rank) {
  std::set<std::pair<int, int>> pairs;
  for (const Transfer& transfer : transfers) {
    if (transfer.from == transfer.to) continue;
    pairs.emplace(transfer.from, transfer.to);
    bytes += transfer.bytes.count();
  }
  messages += std::ssize(pairs);
  std::erase_if(transfers, [&](const Transfer& one) { return one.from != rank && one.to != rank; });
}

void Traffic::addToStats() const {
  stats.messagesSent += messages;
  stats.bytesSent += bytes;
}

void Shards::allocate(int64_t place, int64_t bytes) {
  Shard& shard = shards_[place / kBufferSpan];
  shard.bytes = bytes;
  shard.directory = intern({});
  if (!shard.data) shard.data = processor_.reserve(bytes);
}

void Shards::free(int64_t place) {
  processor_.finish();
  shards_.erase(place / kBufferSpan);
}

std::shared_ptr<const Directory> Shards::intern(Directory directory) {
  auto& [key, known] = *directories_.try_emplace(std::move(directory)).first;
  if (!known) {
    known = std::make_shared<Directory>(key);
    segments_ += key.segments.size() + 1;
  }
  return known;
}

void Shards::forgetDirectories() {
  directories_.clear();
  segments_ = 0;
}

Ranges Shards::heldOnlyIn(const Directory& one, const Directory& other) const {
  Ranges all;
  for (const Directory::Segment& held : one.segments) {
    if (!held.isHeldBy(network_.rank)) continue;
    all.push_back(held.bytes);
    for (const Directory::Segment& too : other.within(held.bytes)) {
      if (!too.isHeldBy(network_.rank)) continue;
      all.back().end = too.bytes.first;
      all.push_back({too.bytes.end, held.bytes.end});
    }
  }
  unite(all);
  return all;
}

Change Shards::changeTo(const Shard& shard, std::optional<Directory> directory) {
  Change change{shard.directory, directory ? intern(std::move(*directory)) : shard.directory};
  if (!directory || shard.bytes < kLeastAdvised) return change;
  change.gained = heldOnlyIn(*change.after, *change.before);
  std::erase_if(change.gained, [](const Range& range) { return range.count() < kLeastAdvised; });
  // A halo will be wanted again.
  change.lost = heldOnlyIn(*change.before, *change.after);
  const int64_t least = std::max(kLeastAdvised, shard.bytes / network_.ranks / 8);
  std::erase_if(change.lost, [&](const Range& range) { return range.count() < least; });
  return change;
}

void Shards::begin(const Shard& shard, const Change& change) const {
  for (const Range& range : change.gained)
    processor_.expect(shard.data.get() + range.first, range.count());
}

void Shards::end(Shard& shard, const Change& change) {
  for (const Range& range : change.lost)
    processor_.release(shard.data.get() + range.first, range.count());
  shard.directory = change.after;
}

void Shards::moveNow(std::vector<Transfer> transfers, char* start) {
  Traffic traffic;
  traffic.take(transfers, network_.rank);
  traffic.addToStats();
  processor_.move(transfers, std::array{start});
  processor_.finish();
}

/// In a large array they change where they are.
void Shards::write(Shard& shard, Range bytes, const char* values) {
  const std::vector<Directory::Segment> held = shard.directory->within(bytes);
  const bool stays = shard.bytes >= leastBytes && held.size() == 1 && held[0].bytes == bytes;
  if (stays && !held[0].isHeldBy(network_.rank)) return;
  processor_.finish();
  std::memcpy(shard.data.get() + bytes.first, values, bytes.count());
  if (!stays)
    end(shard,
        changeTo(shard, shard.directory->after({}, 0, {{bytes, everyRank(network_.ranks)}})));
}

/// The bytes go where they would if the whole buffer were dealt out.
void Shards::scatter(Shard& shard, Range bytes, char* host) {
  processor_.finish();
  std::vector<Transfer> transfers;
  std::vector<Range> blocks;
  for (int rank = 0; rank < network_.ranks; ++rank) {
    const auto [first, end] = shareOf((shard.bytes / kWidestElement) + 1, rank, network_.ranks);
    if (rank == network_.rank)
      processor_.expect(shard.data.get() + (first * kWidestElement),
                        (end - first - 1) * kWidestElement);
    const Range& block = blocks.emplace_back(Range{std::max(first * kWidestElement, bytes.first),
                                                   std::min(end * kWidestElement, bytes.end)});
    if (block.count() > 0 && rank > 0) transfers.push_back({0, rank, 0, block});
  }
  if (network_.rank == 0 && blocks[0].count() > 0)
    std::memcpy(shard.data.get() + bytes.first, host, blocks[0].count());
  moveNow(std::move(transfers), network_.rank == 0 ? host - bytes.first : shard.data.get());
  noteWritten(shard, blocks);
}

void Shards::gather(Shard& shard, Range bytes, char* host) {
  processor_.finish();
  std::vector<Transfer> transfers;
  for (const Directory::Segment& held : shard.directory->within(bytes)) {
    if (!held.isHeldBy(0)) {
      transfers.push_back({held.holders[0], 0, 0, held.bytes});
    } else if (network_.rank == 0) {
      std::memcpy(host + (held.bytes.first - bytes.first), shard.data.get() + held.bytes.first,
                  held.bytes.count());
    }
  }
  stats.gathers +=
      bytes.count() > std::max(leastBytes, kWidestElement) && !transfers.empty() ? 1 : 0;
  moveNow(std::move(transfers), network_.rank == 0 ? host - bytes.first : shard.data.get());
}

void Shards::arrange(Shard& shard, std::span<const Range> blocks, bool writes) {
  std::vector<Ranges> wanted;
  for (const Range& block : blocks) wanted.push_back(block.count() > 0 ? Ranges{block} : Ranges());
  std::vector<Transfer> transfers;
  shard.directory->findMissing(wanted, 0, transfers);
  const Change change =
      changeTo(shard, shard.directory->after(
                          transfers, 0, ownedSegments(blocks.first(writes ? blocks.size() : 0))));
  begin(shard, change);
  moveNow(std::move(transfers), shard.data.get());
  end(shard, change);
}

void Shards::noteWritten(Shard& shard, std::span<const Range> blocks) {
  end(shard, changeTo(shard, shard.directory->after({}, 0, ownedSegments(blocks))));
}

}  // namespace nf::mpi
