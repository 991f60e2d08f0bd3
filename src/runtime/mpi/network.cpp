#include "runtime/mpi/network.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

namespace nf::mpi {
namespace {

/// MPI counts in 32 bits.
constexpr size_t kLongestMessage = size_t{1} << 30;
constexpr std::chrono::milliseconds kTimeAwake{2};
constexpr std::chrono::nanoseconds kLongestNap = std::chrono::milliseconds(5);

/// The library is called directly, because mpi4py would let other threads into numfuse meanwhile.
template <class Handle>
class MpiNetwork final : public Network {
 public:
  explicit MpiNetwork(const Handles& handles)
      : library_(dlopen(handles.user.c_str(), RTLD_NOW | RTLD_NOLOAD)),
        all_(static_cast<Handle>(handles.communicator)),
        byte_(static_cast<Handle>(handles.byteType)) {
    find<Handle, int*>("MPI_Comm_rank")(all_, &rank);
    find<Handle, int*>("MPI_Comm_size")(all_, &ranks);
  }

  void send(int peer, std::span<const char> bytes) override {
    inParts(bytes, [&](const char* data, int count) {
      send_(data, count, byte_, peer, 0, all_, &requests_.emplace_back());
    });
  }
  void receive(int peer, std::span<char> bytes) override {
    inParts(bytes, [&](char* data, int count) {
      receive_(data, count, byte_, peer, 0, all_, &requests_.emplace_back());
    });
  }
  void wait() override { finish(false); }

  void broadcast(int root, std::span<char> bytes, bool mayTakeLong) override {
    inParts(bytes, [&](char* data, int count) {
      broadcast_(data, count, byte_, root, all_, &requests_.emplace_back());
    });
    finish(mayTakeLong);
  }
  void gatherToAll(std::span<const char> own, char* all) override {
    const auto count = static_cast<int>(own.size());
    gatherToAll_(own.data(), count, byte_, all, count, byte_, all_, &requests_.emplace_back());
    finish(false);
  }

  [[noreturn]] void abort(const char* reason) override {
    std::fprintf(stderr, "numfuse: rank %d cannot go on: %s\n", rank, reason);
    find<Handle, int>("MPI_Abort")(all_, 1);
    std::abort();
  }

 private:
  template <class... Parameters>
  using Function = int (*)(Parameters...);

  template <class... Parameters>
  Function<Parameters...> find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr)
      throw std::runtime_error(std::string("the MPI library has no ") + name);
    return reinterpret_cast<Function<Parameters...>>(function);
  }

  static void inParts(auto bytes, auto start) {
    for (size_t first = 0; first < bytes.size(); first += kLongestMessage)
      start(bytes.data() + first,
            static_cast<int>(std::min(bytes.size() - first, kLongestMessage)));
  }

  /// MPI's own waits would keep a core from the rank that is being waited for.
  void finish(bool mayNap) {
    const auto start = std::chrono::steady_clock::now();
    std::array<int64_t, 8> status{};
    for (Handle& request : requests_) {
      for (int isDone = 0; test_(&request, &isDone, status.data()), isDone == 0;) {
        const auto waited = std::chrono::steady_clock::now() - start;
        if (mayNap && waited > kTimeAwake) {
          std::this_thread::sleep_for(std::min(waited / 100, kLongestNap));
        } else {
          std::this_thread::yield();
        }
      }
    }
    requests_.clear();
  }

  void* library_;
  Handle all_;
  Handle byte_;
  std::vector<Handle> requests_;

  using Transmit = Function<const void*, int, Handle, int, int, Handle, Handle*>;
  Transmit send_ = find<const void*, int, Handle, int, int, Handle, Handle*>("MPI_Isend");
  Transmit receive_ = find<const void*, int, Handle, int, int, Handle, Handle*>("MPI_Irecv");
  Function<void*, int, Handle, int, Handle, Handle*> broadcast_ =
      find<void*, int, Handle, int, Handle, Handle*>("MPI_Ibcast");
  Function<const void*, int, Handle, void*, int, Handle, Handle, Handle*> gatherToAll_ =
      find<const void*, int, Handle, void*, int, Handle, Handle, Handle*>("MPI_Iallgather");
  Function<Handle*, int*, void*> test_ = find<Handle*, int*, void*>("MPI_Test");
};

}  // namespace

std::unique_ptr<Network> openNetwork(const Handles& handles) {
  if (handles.bytes == sizeof(uint32_t)) return std::make_unique<MpiNetwork<uint32_t>>(handles);
  return std::make_unique<MpiNetwork<uintptr_t>>(handles);
}

}  // namespace nf::mpi
