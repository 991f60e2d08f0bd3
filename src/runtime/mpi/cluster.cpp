#include "runtime/mpi/cluster.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>

#include "runtime/available_memory.h"
#include "runtime/shared_loop.h"
#include "support/profile.h"

namespace nf::mpi {
namespace {

/// A time loop sends its launches in batches, in which they can be tiled but not interrupted.
constexpr size_t kMostWordsInBatch = 8192;
constexpr double kMostWorkOfRank = 4e9;
constexpr size_t kMostKernels = 4096;
constexpr int64_t kMostBuffers = std::numeric_limits<int64_t>::max() / kBufferSpan;
/// So much goes in a batch even if arrays of that size are divided.
constexpr size_t kMostBytesInCommand = 16;
/// Rank 0 waits to hear whether so much could be had.
constexpr size_t kLargeBytes = 1 << 20;
/// As for one process: what stays idle when other sizes are wanted.
constexpr size_t kIdleAllowance = size_t{256} << 20;
constexpr size_t kMostIdle = 64;

int64_t placeOf(const char* address) { return std::bit_cast<int64_t>(address); }

}  // namespace

ClusterDriver::ClusterDriver(Rank& rank) : rank_(rank), process_(getpid()) {}

void ClusterDriver::requireRanks() const {
  if (failure_) std::rethrow_exception(failure_);
  if (isPaused_)
    throw DeviceError(
        "distributed arrays cannot be used while the ranks are busy with another call");
  if (getpid() != process_)
    throw DeviceError("distributed arrays cannot be used in a child process");
}

char* ClusterDriver::allocate(size_t bytes) {
  if (isPaused_ || failure_) requireRanks();
  const auto count = static_cast<int64_t>(bytes);
  if (const auto same = std::ranges::find(idle_ | std::views::reverse, bytes,
                                          [&](int64_t one) { return sizes_[one]; });
      same.base() != idle_.begin()) {
    const int64_t place = *same;
    idle_.erase(std::prev(same.base()));
    idleBytes_ -= bytes;
    add(Command::Allocate, {place, count, 0});
    return std::bit_cast<char*>(place);
  }
  const bool isLarge = bytes >= kLargeBytes;
  if (isLarge) {
    trimIdle(kIdleAllowance);
    flush();
  }
  if (count >= kBufferSpan || (unused_.empty() && buffers_ + 1 == kMostBuffers))
    throw std::bad_alloc();
  if (static_cast<double>(bytes) >= kWorthChecking)
    requireMemory(static_cast<double>(bytes) / rank_.cluster().hosts, "on each host for an array");
  const int64_t place =
      unused_.empty() ? ++buffers_ * kBufferSpan : unused_.extract(unused_.begin()).value();
  allBytes_ += sizes_[place] = bytes;
  add(Command::Allocate, {place, count, isLarge ? 1 : 0});
  try {
    if (isLarge) synchronize();
  } catch (const OutOfMemory&) {
    failure_ = nullptr;  // The batch had nothing else in it.
    discard(place);
    throw;
  }
  return std::bit_cast<char*>(place);
}

void ClusterDriver::free(char* data) noexcept {
  if (sizes_[placeOf(data)] < kLargeBytes) return discard(placeOf(data));
  idle_.push_back(placeOf(data));
  idleBytes_ += sizes_[placeOf(data)];
  trimIdle(kIdleAllowance + allBytes_ - idleBytes_);
}

void ClusterDriver::trimIdle(size_t limit) {
  for (; idleBytes_ > limit || idle_.size() > kMostIdle; idle_.erase(idle_.begin())) {
    idleBytes_ -= sizes_[idle_.front()];
    discard(idle_.front());
  }
}

void ClusterDriver::discard(int64_t place) {
  allBytes_ -= sizes_[place];
  unused_.insert(place);
  add(Command::Free, {place});
}

double ClusterDriver::availableMemory() { return nf::availableMemory() * rank_.cluster().hosts; }

void ClusterDriver::upload(char* to, const char* from, size_t bytes) {
  const auto count = static_cast<int64_t>(bytes);
  if (count == 0) return;
  if (bytes <= kMostBytesInCommand ||
      std::cmp_less(sizes_[placeOf(to) / kBufferSpan * kBufferSpan], rank_.cluster().leastBytes)) {
    add(Command::Write, {placeOf(to), count}, {from, bytes});
    if (batch_.size() >= kMostWordsInBatch) flush();
    return;
  }
  requireRanks();
  add(Command::Scatter, {placeOf(to), count});
  send(const_cast<char*>(from));
}

void ClusterDriver::download(char* to, const char* from, size_t bytes) {
  requireRanks();
  flush();
  if (const char* own = rank_.ifAtHand(placeOf(from), static_cast<int64_t>(bytes)))
    return void(std::memcpy(to, own, bytes));
  add(Command::Gather, {placeOf(from), static_cast<int64_t>(bytes)});
  send(to);
}

void ClusterDriver::run(Kernel& kernel, std::span<const int64_t> constants,
                        std::span<const abi::Binding> buffers) {
  if (kernels_.size() >= kMostKernels && !kernels_.contains(kernel.name())) kernels_.clear();
  const auto [known, isNew] = kernels_.try_emplace(kernel.name(), kernels_.size());
  if (isNew) add(Command::Kernel, {known->second}, kernel.text());
  submit(Command::Launch, known->second, buffers, constants,
         kernel.gridFor(constants.data()).work());
}

/// One large FFT, sort or factorisation is the host's, which refuses in good time if it cannot fit.
bool ClusterDriver::takes(const RoutineCall& routine) {
  return RoutineWork::canBeDivided(routine) || routine.name() == kPositionsRoutine;
}

void ClusterDriver::call(const RoutineCall& routine, std::span<const int64_t> constants,
                         std::span<const abi::Binding> buffers) {
  if (routines_.insert(constants[0]).second) {
    std::vector<int64_t> words = {constants[0], std::ssize(buffers)};
    for (const Routine::Operand& operand : routine.routine().operands)
      words.push_back(static_cast<int64_t>(operand.dtype));
    add(Command::Routine, words, routine.name());
  }
  submit(Command::Call, constants[0], buffers, constants, routine.work());
}

abi::Status ClusterDriver::launchThreads(void* entry, std::span<const int64_t> words, bool,
                                         const std::function<void()>& checkInterrupts) {
  return runBlocksOnHost(entry, words, checkInterrupts);
}

void ClusterDriver::flush() {
  if (!batch_.empty()) send();
}

void ClusterDriver::synchronize() {
  if (isPaused_ || (isSettled_ && !failure_) || getpid() != process_) return;
  add(Command::Check, {});
  send();
  isSettled_ = true;
}

void ClusterDriver::lend(const char* data, bool writes, std::span<const int64_t> starts) {
  requireRanks();
  std::vector<int64_t> words = {placeOf(data), writes ? 1 : 0};
  words.append_range(starts);
  add(Command::Lend, words);
}

std::vector<Block> ClusterDriver::pause() {
  requireRanks();
  add(Command::Return, {});
  send();
  isPaused_ = true;
  return rank_.takeBlocks();
}

void ClusterDriver::stop() {
  if (getpid() != process_) return;
  if (isPaused_)
    rank_.cluster().network->abort("the script has ended while a function ran on blocks");
  rank_.runBatch({static_cast<int64_t>(Command::Stop), 0});
}

void ClusterDriver::add(Command command, const std::vector<int64_t>& words, std::string_view text) {
  isSettled_ = false;
  const size_t textWords = text.empty() ? 0 : (text.size() / sizeof(int64_t)) + 1;
  batch_.insert(batch_.end(),
                {static_cast<int64_t>(command), static_cast<int64_t>(words.size() + textWords)});
  batch_.append_range(words);
  batch_.resize(batch_.size() + textWords);
  std::ranges::copy(text, reinterpret_cast<char*>(batch_.data() + batch_.size() - textWords));
}

void ClusterDriver::submit(Command command, int64_t number, std::span<const abi::Binding> buffers,
                           std::span<const int64_t> constants, double work) {
  if (isPaused_ || failure_) requireRanks();
  if (profile::isOn()) add(Command::Line, {profile::inheritedLine()});
  std::vector<int64_t> words = {number, std::ssize(buffers)};
  for (const abi::Binding& one : buffers) words.push_back(placeOf(one.data) + one.offset);
  words.append_range(constants);
  add(command, words);
  work_ += work / rank_.cluster().network->ranks;
  if (batch_.size() >= kMostWordsInBatch || work_ >= kMostWorkOfRank) flush();
}

void ClusterDriver::send(char* host) {
  requireRanks();
  work_ = 0;
  isPaused_ = true;  // Finding a GPU's library runs Python, and so perhaps another thread.
  try {
    rank_.runBatch(std::exchange(batch_, {}), host);
    isPaused_ = false;
  } catch (...) {
    isPaused_ = false;
    failure_ = std::current_exception();
    throw;
  }
}

}  // namespace nf::mpi
