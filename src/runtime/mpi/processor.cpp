#include "runtime/mpi/processor.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/profile.h"

namespace nf::mpi {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kLeastMapped = 64 << 10;
/// What a launch counts for towards better code, however few points it has.
constexpr double kLaunchWork = 2000;
/// More than halos have, and so many that no interior would be left.
constexpr size_t kMostRangesInChain = 64;

void advise(char* data, int64_t bytes, int64_t page, int advice) {
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data) % page);
  if (bytes - skipped >= page) madvise(data + skipped, (bytes - skipped) / page * page, advice);
}

}  // namespace

std::shared_ptr<char> Processor::reserve(int64_t bytes) {
  if (gpu_ != nullptr) {
    if (std::shared_ptr<char> shared = gpu_->driver().reserve(bytes)) return shared;
  }
  if (bytes < kLeastMapped)
    return {static_cast<char*>(operator new(bytes)), [](char* data) { operator delete(data); }};
  const size_t length = bytes + kPage;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  madvise(block, length, MADV_NOHUGEPAGE);
  // Arrays that all start on a page boundary would compete for the same cache sets.
  return {static_cast<char*>(block) + (++reservations_ * 11 * 64 % kPage),
          [=](char*) { munmap(block, length); }};
}

void Processor::expect(char* data, int64_t bytes) const {
  if (gpu_ == nullptr) advise(data, bytes, kHugePage, MADV_HUGEPAGE);
}

void Processor::release(char* data, int64_t bytes) {
  if (gpu_ != nullptr) return;  // Its driver moves idle pages out.
  finish();
  // The system rounds a length up to its own pages, which may be larger than `kPage`.
  static const int64_t page = sysconf(_SC_PAGESIZE);
  advise(data, bytes, page, MADV_NOHUGEPAGE);
  advise(data, bytes, page, MADV_DONTNEED);
}

Grid Processor::prepare(Kernel& kernel, std::span<const int64_t> constants) {
  const Grid grid = kernel.gridFor(constants.data());
  kernel.workUntilImproved -= grid.work() + kLaunchWork;
  if (kernel.workUntilImproved < 0) kernel.improve();
  return grid;
}

void Processor::launch(Kernel& kernel, std::span<const int64_t> constants,
                       std::span<const abi::Binding> buffers, std::span<const int64_t> reach) {
  if (gpu_ != nullptr) {
    if (gpuRunner_.launchIfWide(*gpu_, kernel, constants, buffers)) return;
    finish();
    return launchOnHost(kernel, constants, buffers);
  }
  const Grid grid = prepare(kernel, constants);
  chain_.reserve(grid);
  chain_.add(grid, {kernel.code, constants, buffers, reach});
}

void Processor::launchOnHost(Kernel& kernel, std::span<const int64_t> constants,
                             std::span<const abi::Binding> buffers) {
  const Grid grid = prepare(kernel, constants);
  grid.launch(kernel.code, constants.data(), buffers.data(), chain_.scratch(grid.scratchBytes()));
}

void Processor::call(std::span<const int64_t> constants, std::span<const abi::Binding> buffers) {
  const RoutineCall routine(constants.data());
  if (gpu_ != nullptr && gpu_->driver().takes(routine))
    return gpu_->driver().call(routine, constants, buffers);
  finish();
  routine.launch(buffers.data(), chain_.scratch(routine.scratchBytes()));
}

void Processor::move(std::span<const Transfer> transfers, std::span<char* const> starts) {
  if (transfers.empty()) return;
  const profile::Span span("exchange", "exchange", line);
  if (chain_.isEmpty()) exchanges_.clear();
  Exchange& exchange = exchanges_.emplace_back(network_, transfers, starts, gpu_ != nullptr);
  if (gpu_ != nullptr || transfers.size() > kMostRangesInChain || profile::isOn()) {
    finish();
    return exchange.finish();
  }
  std::vector<Chain::Span> touched;
  for (const auto& [from, to, buffer, bytes] : transfers) {
    touched.push_back({starts[buffer], to == network_.rank ? abi::Use::Writes : abi::Use::Reads,
                       bytes.first, bytes.end});
  }
  if (chain_.putOff([&exchange] { exchange.finish(); }, touched)) exchange.start();
}

void Processor::finish() { gpu_ != nullptr ? gpu_->driver().synchronize() : chain_.finish(); }

}  // namespace nf::mpi
