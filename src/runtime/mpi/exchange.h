// One rank's part in some transfers, with one message for each peer and direction.
#pragma once

#include <map>

#include "runtime/mpi/directory.h"
#include "runtime/mpi/network.h"
#include "runtime/storage.h"

namespace nf::mpi {

class Exchange {
 public:
  /// `starts` has the address of each buffer. MPI may be unable to reach a GPU's memory.
  Exchange(Network& network, std::span<const Transfer> transfers, std::span<char* const> starts,
           bool isOnGpu);

  /// No other exchange may be under way.
  void start() noexcept;
  void finish() noexcept;

 private:
  struct Parcel {
    std::vector<std::span<char>> parts;
    size_t bytes = 0;
    char* packed = nullptr;
  };

  Network& network_;
  bool isOnGpu_;
  bool hasStarted_ = false;
  std::map<int, Parcel> sent_;
  std::map<int, Parcel> received_;
  Storage packed_;
};

}  // namespace nf::mpi
