// The CPU or GPU of one rank.
#pragma once

#include <deque>

#include "runtime/chain.h"
#include "runtime/device_runner.h"
#include "runtime/mpi/exchange.h"

namespace nf::mpi {

/// The profile's number for the line that the work comes from. Asking Python for it would let other
/// threads in.
inline int32_t line = 0;

/// Work and transfers happen in the order given, as far as anyone can tell, and may wait until
/// `finish`. What they point to must last until then.
class Processor {
 public:
  Processor(Network& network, Device* gpu) : network_(network), gpu_(gpu) {}

  /// Addresses for the host and the GPU, whose pages get memory when they are touched. Throws
  /// `std::bad_alloc`.
  std::shared_ptr<char> reserve(int64_t bytes);
  /// For the whole pages in a part of those: they will be used, or their contents can go.
  void expect(char* data, int64_t bytes) const;
  void release(char* data, int64_t bytes);

  /// `reach` as `Chain` takes it.
  void launch(Kernel& kernel, std::span<const int64_t> constants,
              std::span<const abi::Binding> buffers, std::span<const int64_t> reach);
  /// At once. All else must be finished.
  void launchOnHost(Kernel& kernel, std::span<const int64_t> constants,
                    std::span<const abi::Binding> buffers);
  void call(std::span<const int64_t> constants, std::span<const abi::Binding> buffers);
  /// The transfers must be this rank's own. `starts` has the address of each buffer.
  void move(std::span<const Transfer> transfers, std::span<char* const> starts);
  void finish();
  /// As that, but a GPU may still be at work.
  void flush() { gpu_ != nullptr ? gpu_->flush() : finish(); }

  /// Gives the kernel the CPU code that such a launch deserves.
  static Grid prepare(Kernel& kernel, std::span<const int64_t> constants);

 private:
  Network& network_;
  Device* gpu_;
  DeviceRunner gpuRunner_;
  Chain chain_;
  std::deque<Exchange> exchanges_;  ///< Those in the chain.
  int64_t reservations_ = 0;
};

}  // namespace nf::mpi
