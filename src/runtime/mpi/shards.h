// One rank's part of the arrays.
#pragma once

#include <map>
#include <memory>

#include "runtime/mpi/processor.h"

namespace nf::mpi {

/// A place is a buffer's number times this, plus an offset.
inline constexpr int64_t kBufferSpan = int64_t{1} << 44;

/// A rank reserves addresses for the whole of a buffer, and has memory for the pages that it
/// touches. So a kernel runs on any part of its nest unchanged.
struct Shard {
  std::shared_ptr<char> data;
  int64_t bytes = 0;
  std::shared_ptr<const Directory> directory;
};

/// A step from one directory to another, as it bears on this rank's memory.
struct Change {
  /// Kept so that its address, by which plans are found, stays its own.
  std::shared_ptr<const Directory> before;
  std::shared_ptr<const Directory> after;
  Ranges gained;  ///< Only the large ones.
  Ranges lost;
};

class Shards {
 public:
  Shards(Network& network, Processor& processor) : network_(network), processor_(processor) {}

  Shard& at(int64_t place) { return shards_.at(place / kBufferSpan); }
  /// An existing buffer keeps its memory, and forgets what is in it.
  void allocate(int64_t place, int64_t bytes);
  void free(int64_t place);

  /// Equal directories become one object, until `forgetDirectories`.
  Change changeTo(const Shard& shard, std::optional<Directory> directory);
  size_t segmentCount() const { return segments_; }
  void forgetDirectories();
  /// Around the transfers and the work that make the change.
  void begin(const Shard& shard, const Change& change) const;
  void end(Shard& shard, const Change& change);

  /// A few bytes that every rank has been told.
  void write(Shard& shard, Range bytes, const char* values);
  // These two have the bytes in `host` on rank 0.
  void scatter(Shard& shard, Range bytes, char* host);
  void gather(Shard& shard, Range bytes, char* host);
  /// Gives each rank its block, and if it `writes` leaves no other copy.
  void arrange(Shard& shard, std::span<const Range> blocks, bool writes);
  /// Notes that each rank has written its block.
  void noteWritten(Shard& shard, std::span<const Range> blocks);

  int64_t leastBytes = 0;  ///< As `divide` takes it.

 private:
  std::shared_ptr<const Directory> intern(Directory directory);
  Ranges heldOnlyIn(const Directory& one, const Directory& other) const;
  void moveNow(std::vector<Transfer> transfers, char* start);

  Network& network_;
  Processor& processor_;
  std::map<int64_t, Shard> shards_;
  std::map<Directory, std::shared_ptr<const Directory>> directories_;
  size_t segments_ = 0;
};

/// Those of all the ranks.
struct Traffic {
  int64_t messages = 0;
  int64_t bytes = 0;

  /// Counts the transfers, and leaves only those of `rank`.
  void take(std::vector<Transfer>& transfers, int rank);
  void addToStats() const;
};

}  // namespace nf::mpi
