// What every rank does with the commands of rank 0.
#pragma once

#include "runtime/mpi/sharing.h"

namespace nf::mpi {

/// In a batch each is followed by the count of its words, and by those. Places are as in shards.h.
enum class Command : uint8_t {
  Allocate,  ///< The place, the bytes, and whether `Check` follows.
  Free,      ///< The place.
  Kernel,    ///< Its number and its text, which ends with a zero byte.
  Routine,   ///< Its number, the count of its operands, their dtypes, and its name.
  Launch,    ///< The kernel, the count of its buffers, their places, and its constants.
  Call,      ///< The same for a routine.
  Write,     ///< A place, a count of bytes, and those.
  Scatter,   ///< A place and a count of bytes, which only rank 0 has.
  Gather,    ///< The same for bytes that it wants.
  Lend,  ///< A place, whether it is written, and the offsets from it where each rank's block starts
         ///< and the last ends.
  Line,  ///< The profile's number for the line that the next commands come from.
  Check,   ///< The ranks wait for each other, and tell of failures.
  Return,  ///< To the embedding program, with the blocks that have been lent.
  Stop,
};

struct Cluster {
  std::unique_ptr<Network> network;
  KernelFinder findKernel;
  Device* gpu;
  int64_t leastBytes;  ///< As `divide` takes it.
  int hosts;
};

struct Block {
  std::shared_ptr<char> data;
  int64_t bytes;
};

class Rank {
 public:
  explicit Rank(Cluster cluster);

  const Cluster& cluster() const { return cluster_; }
  /// Rank 0 gives the batch, and the host's memory for a scatter or a gather in it. The others get
  /// it. Gives its last command. If any rank fails, all throw.
  Command runBatch(std::vector<int64_t> batch, char* host = nullptr);
  std::vector<Block> takeBlocks() { return std::exchange(blocks_, {}); }
  /// Rank 0's own copy of some bytes, if it has one.
  const char* ifAtHand(int64_t place, int64_t bytes);

 private:
  void run(Command command, std::span<const int64_t> words, char* host);
  void lend(std::span<const int64_t> words);

  Cluster cluster_;
  Network& network_;
  Failures failures_;
  Processor processor_;
  Shards shards_;
  Sharing sharing_;
  std::map<int64_t, std::shared_ptr<Kernel>> kernels_;
  std::map<int64_t, int32_t> routines_;
  std::vector<Block> blocks_;
};

}  // namespace nf::mpi
