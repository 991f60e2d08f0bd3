#include "runtime/mpi/failures.h"

#include <array>
#include <cstdio>
#include <vector>

#include "runtime/driver.h"
#include "runtime/storage.h"

namespace nf::mpi {
namespace {

enum class Outcome : uint8_t { Success, NoMemory, Other };

}  // namespace

void Failures::compareNotes() {
  Outcome outcome = Outcome::Success;
  std::array<char, 512> text{};
  const auto describe = [&](Outcome kind, const char* cause) {
    outcome = kind;
    std::snprintf(text.data(), text.size(), "%s", cause);
  };
  try {
    if (own_) std::rethrow_exception(std::exchange(own_, nullptr));
  } catch (const OutOfMemory& error) {
    describe(Outcome::NoMemory, error.what());
  } catch (const std::bad_alloc&) {
    describe(Outcome::NoMemory, "unable to allocate memory for an array");
  } catch (const std::exception& error) {
    describe(Outcome::Other, error.what());
  }
  if (!std::exchange(hasNovelty_, false)) {
    if (outcome != Outcome::Success) network_.abort(text.data());
    return;
  }
  std::vector<Outcome> all(network_.ranks);
  network_.gatherToAll(bytesIn(std::span(&outcome, 1)), bytesIn(std::span(all)).data());
  for (int rank = 0; rank < network_.ranks; ++rank) {
    if (all[rank] == Outcome::Success) continue;
    network_.broadcast(rank, text);
    hasAgreed_ = true;
    const std::string message = "on rank " + std::to_string(rank) + ": " + text.data();
    if (all[rank] == Outcome::NoMemory) throw OutOfMemory(message);
    throw DeviceError(message);
  }
}

}  // namespace nf::mpi
