#include "runtime/mpi/exchange.h"

#include <algorithm>
#include <utility>

namespace nf::mpi {

Exchange::Exchange(Network& network, std::span<const Transfer> transfers,
                   std::span<char* const> starts, bool isOnGpu)
    : network_(network), isOnGpu_(isOnGpu) {
  for (const auto& [from, to, buffer, bytes] : transfers) {
    if (from != network.rank && to != network.rank) continue;
    Parcel& parcel = from == network.rank ? sent_[to] : received_[from];
    char* first = starts[buffer] + bytes.first;
    if (parcel.parts.empty() || std::to_address(parcel.parts.back().end()) != first)
      parcel.parts.emplace_back(first, 0);
    parcel.parts.back() = {parcel.parts.back().data(), first + bytes.count()};
    parcel.bytes += bytes.count();
  }
}

void Exchange::start() noexcept try {
  if (std::exchange(hasStarted_, true)) return;
  std::vector<Parcel*> packed;
  size_t room = 0;
  for (auto* parcels : {&sent_, &received_}) {
    for (auto& [peer, parcel] : *parcels) {
      if (parcel.parts.size() > 1 || isOnGpu_) room += packed.emplace_back(&parcel)->bytes;
    }
  }
  char* next = packed_.atLeast(room);
  for (Parcel* parcel : packed) parcel->packed = std::exchange(next, next + parcel->bytes);
  const auto messageOf = [](const Parcel& parcel) {
    return parcel.packed != nullptr ? std::span(parcel.packed, parcel.bytes) : parcel.parts.front();
  };
  for (const auto& [peer, parcel] : received_) network_.receive(peer, messageOf(parcel));
  for (const auto& [peer, parcel] : sent_) {
    if (char* to = parcel.packed) {
      for (const std::span<char> part : parcel.parts) to = std::ranges::copy(part, to).out;
    }
    network_.send(peer, messageOf(parcel));
  }
} catch (const std::bad_alloc&) {
  network_.abort("it has no memory for a message");
}

void Exchange::finish() noexcept {
  start();
  network_.wait();
  for (const auto& [peer, parcel] : received_) {
    if (const char* from = parcel.packed) {
      for (const std::span<char> part : parcel.parts)
        from = std::ranges::copy_n(from, std::ssize(part), part.begin()).in;
    }
  }
  packed_ = {};
}

}  // namespace nf::mpi
