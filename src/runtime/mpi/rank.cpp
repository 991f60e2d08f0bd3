#include "runtime/mpi/rank.h"

#include <algorithm>

#include "support/profile.h"

namespace nf::mpi {
namespace {

/// Most batches fit in one broadcast of this many words, whose first is their count.
constexpr size_t kFirstWords = 128;

const char* textIn(std::span<const int64_t> words) {
  return reinterpret_cast<const char*>(words.data());
}
Range rangeAt(int64_t place, int64_t bytes) {
  return {place % kBufferSpan, (place % kBufferSpan) + bytes};
}

}  // namespace

Rank::Rank(Cluster cluster)
    : cluster_(std::move(cluster)),
      network_(*cluster_.network),
      failures_(network_),
      processor_(network_, cluster_.gpu),
      shards_(network_, processor_),
      sharing_(network_, processor_, shards_, failures_, cluster_.findKernel) {
  shards_.leastBytes = cluster_.leastBytes;
}

Command Rank::runBatch(std::vector<int64_t> batch, char* host) {
  const profile::Span span("batch", "commands", line);
  Command last = Command::Check;
  try {
    batch.insert(batch.begin(), std::ssize(batch) + 1);
    batch.resize(std::max(batch.size(), kFirstWords));
    network_.broadcast(0, bytesIn(std::span(batch).first(kFirstWords)), true);
    batch.resize(batch[0]);
    if (batch.size() > kFirstWords)
      network_.broadcast(0, bytesIn(std::span(batch).subspan(kFirstWords)));
    for (auto rest = std::span(batch).subspan(1); !rest.empty(); rest = rest.subspan(2 + rest[1])) {
      run(last = static_cast<Command>(rest[0]), rest.subspan(2, rest[1]), host);
      sharing_.trim();
    }
    failures_.attempt([&] { processor_.flush(); });
    failures_.compareNotes();
  } catch (const std::exception& error) {
    if (failures_.takeAgreement()) throw;
    network_.abort(error.what());
  }
  return last;
}

void Rank::run(Command command, std::span<const int64_t> words, char* host) {
  switch (command) {
    case Command::Allocate:
      // The last in its batch may fail. After another, the rank would have nowhere to receive.
      return words[2] != 0 ? failures_.attempt([&] { shards_.allocate(words[0], words[1]); })
                           : shards_.allocate(words[0], words[1]);
    case Command::Free: return shards_.free(words[0]);
    case Command::Kernel:
      if (kernels_.contains(words[0])) sharing_.forgetPlans();
      kernels_[words[0]] = cluster_.findKernel(textIn(words.subspan(1)));
      return;
    case Command::Routine: {
      std::vector<DType> dtypes;
      for (const int64_t dtype : words.subspan(2, words[1]))
        dtypes.push_back(static_cast<DType>(dtype));
      routines_[words[0]] = findRoutine(textIn(words.subspan(2 + words[1])), dtypes);
      return;
    }
    case Command::Launch:
      return sharing_.launch(*kernels_[words[0]], words.subspan(2 + words[1]),
                             words.subspan(2, words[1]));
    case Command::Call: {
      std::vector<int64_t> constants(words.begin() + 2 + words[1], words.end());
      constants[0] = routines_[words[0]];
      return sharing_.call(std::move(constants), words.subspan(2, words[1]));
    }
    case Command::Write:
      return shards_.write(shards_.at(words[0]), rangeAt(words[0], words[1]),
                           textIn(words.subspan(2)));
    case Command::Scatter:
      return shards_.scatter(shards_.at(words[0]), rangeAt(words[0], words[1]), host);
    case Command::Gather:
      return shards_.gather(shards_.at(words[0]), rangeAt(words[0], words[1]), host);
    case Command::Lend: return lend(words);
    case Command::Line: line = static_cast<int32_t>(words[0]); return;
    case Command::Check: failures_.noteNovelty(); [[fallthrough]];
    case Command::Return:
    case Command::Stop: return processor_.finish();
  }
}

void Rank::lend(std::span<const int64_t> words) {
  Shard& shard = shards_.at(words[0]);
  std::vector<Range> blocks(network_.ranks);
  for (size_t rank = 0; rank < blocks.size(); ++rank)
    blocks[rank] = rangeAt(words[0] + words[2 + rank], words[3 + rank] - words[2 + rank]);
  shards_.arrange(shard, blocks, words[1] != 0);
  const Range& own = blocks[network_.rank];
  blocks_.push_back({{shard.data, shard.data.get() + own.first}, own.count()});
}

const char* Rank::ifAtHand(int64_t place, int64_t bytes) {
  const Shard& shard = shards_.at(place);
  const auto isHere = [](const Directory::Segment& held) { return held.isHeldBy(0); };
  if (!std::ranges::all_of(shard.directory->within(rangeAt(place, bytes)), isHere)) return nullptr;
  processor_.finish();
  return shard.data.get() + (place % kBufferSpan);
}

}  // namespace nf::mpi
