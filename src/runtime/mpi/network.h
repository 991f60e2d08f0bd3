// How the ranks reach each other.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace nf::mpi {

/// MPI ends all the ranks if any of these fails.
class Network {
 public:
  virtual ~Network() = default;

  // These two only start a message, which `wait` finishes.
  virtual void send(int peer, std::span<const char> bytes) = 0;
  virtual void receive(int peer, std::span<char> bytes) = 0;
  virtual void wait() = 0;

  /// If it `mayTakeLong`, the waiting ranks leave their cores to others.
  virtual void broadcast(int root, std::span<char> bytes, bool mayTakeLong = false) = 0;
  /// `all` has as many bytes for each rank as `own` has.
  virtual void gatherToAll(std::span<const char> own, char* all) = 0;
  /// Ends every rank.
  [[noreturn]] virtual void abort(const char* reason) = 0;

  int rank = 0;
  int ranks = 1;
};

/// From an MPI library that is running already.
struct Handles {
  std::string user;  ///< The path of a loaded library that uses it.
  size_t bytes;      ///< Of a handle, which is an `int` in MPICH and a pointer in Open MPI.
  uintptr_t communicator;
  uintptr_t byteType;
};

std::unique_ptr<Network> openNetwork(const Handles& handles);

template <class T, size_t Count>
std::span<char> bytesIn(std::span<T, Count> items) {
  return {reinterpret_cast<char*>(items.data()), items.size_bytes()};
}

}  // namespace nf::mpi
