#include "runtime/launch_queue.h"

#include <bit>
#include <string_view>
#include <utility>

#include "support/settings.h"

namespace nf {
namespace {

/// A larger launch keeps a GPU busy for longer than the next one takes to submit.
constexpr int64_t kMostBlocks = 2048;
constexpr size_t kLeastInGraph = 4;
/// From here on a sequence ends before its first launch comes again, so that the next is the same.
constexpr size_t kUsualInGraph = 32;
constexpr size_t kMostInGraph = 256;
/// Making a graph costs as much as running its launches several times.
constexpr int kRunsBeforeGraph = 4;
constexpr size_t kMostSequences = 64;

std::vector<BlockLaunch> launchesIn(std::span<const int64_t> words) {
  std::vector<BlockLaunch> launches;
  for (; !words.empty(); words = words.subspan(3 + words[2])) {
    launches.push_back({std::bit_cast<void*>(words[0]), words[1], words.subspan(3, words[2])});
  }
  return launches;
}

}  // namespace

void LaunchQueue::add(Driver& driver, const BlockLaunch& launch) {
  const auto& [entry, blocks, words] = launch;
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  const size_t hash = std::hash<std::string_view>()(bytes) ^ std::hash<void*>()(entry);
  size_t& first = recent_[hash % recent_.size()];
  size_t& second = recent_[(hash >> 32) % recent_.size()];
  const bool isRepeated = first == hash || second == hash;
  first = second = hash;
  if (!isRepeated || blocks > kMostBlocks) {
    flush(driver);
    return driver.launch(launch);
  }
  if (count_ >= (hash == firstHash_ ? kUsualInGraph : kMostInGraph)) flush(driver);
  if (count_ == 0) firstHash_ = hash;
  waiting_.insert(waiting_.end(), {std::bit_cast<int64_t>(entry), blocks, std::ssize(words)});
  waiting_.insert(waiting_.end(), words.begin(), words.end());
  ++count_;
}

void LaunchQueue::flush(Driver& driver) {
  if (count_ == 0) return;
  const std::vector<int64_t> words = std::exchange(waiting_, {});
  if (std::exchange(count_, 0) >= kLeastInGraph) {
    if (sequences_.size() >= kMostSequences) forgetGraphs();
    auto& [lasting, sequence] = *sequences_.try_emplace(words).first;
    if (!sequence.graph && ++sequence.runs >= kRunsBeforeGraph)
      sequence.graph = driver.makeGraph(launchesIn(lasting));
    if (sequence.graph) {
      ++stats.graphsLaunched;
      return sequence.graph();
    }
  }
  for (const BlockLaunch& launch : launchesIn(words)) driver.launch(launch);
}

}  // namespace nf
