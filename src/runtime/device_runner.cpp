#include "runtime/device_runner.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/block_abi.h"

namespace nf {
namespace {

/// One of a GPU's threads takes about as long for a step as a core takes for this many.
constexpr int64_t kLeastSequences = 64;
/// Fewer steps take less time than the copies to the host and back.
constexpr int64_t kLeastStepsOnHost = 512;

constexpr int64_t kLeastTermsInLane = 8;
constexpr int64_t kMostChunks = 2048;
/// Threads for neighbouring columns read neighbouring memory, so a column has few lanes.
constexpr int64_t kMostLanesInColumn = 8;
constexpr int64_t kTermsInLane = 32;

int64_t ceilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The lanes and chunks decide the order of a reduction, so they do not depend on `kept`.
abi::BlockHeader cut(const KernelShape& shape, int64_t kept, int64_t reduced, bool mayChunk) {
  abi::BlockHeader header{kept, reduced, 0, 1, std::max<int64_t>(reduced, 1)};
  if (shape.ordered || shape.nest == Nest::Map) return header;
  const int64_t most = shape.nest == Nest::Columns ? kMostLanesInColumn : abi::kBlockThreads;
  // A short row is added as it would be if its length were a constant, and the sum unrolled.
  const int64_t least = shape.nest == Nest::Rows && reduced > 2 ? shape.partsOfRow : 1;
  const int64_t lanes = std::clamp(reduced / kLeastTermsInLane, least, most);
  header.laneBits = std::bit_width<uint64_t>(lanes) - 1;
  if (mayChunk && reduced > most * kTermsInLane) {
    header.chunkLength = most * std::max(kTermsInLane, ceilDivide(reduced, most * kMostChunks));
    header.chunks = ceilDivide(reduced, header.chunkLength);
  }
  return header;
}

bool isWide(const KernelShape& shape, const Grid& grid) {
  return !shape.ordered || grid.kept() >= kLeastSequences || grid.reduced() < kLeastStepsOnHost;
}

}  // namespace

bool DeviceRunner::launchIfWide(Device& device, Kernel& kernel, std::span<const int64_t> constants,
                                std::span<const abi::Binding> buffers) {
  const Grid grid = kernel.gridFor(constants.data());
  if (!isWide(kernel.shape, grid)) return false;
  bindings_.assign(buffers.begin(), buffers.end());
  if (grid.kept() > 0) launchBlocks(device, {&kernel, constants}, grid, true);
  return true;
}

void DeviceRunner::visit(Device& device, const Step& step, bool runs) {
  if (step.kernel == nullptr) {
    const RoutineCall call(step.constants.data());
    const bool isTaken = device.driver().takes(call);
    bind(isTaken ? &device : nullptr, step, runs);
    char* scratch = hostScratch_.atLeast(isTaken ? 0 : call.scratchBytes());
    if (runs)
      isTaken ? device.driver().call(call, step.constants, bindings_)
              : call.launch(bindings_.data(), scratch);
    return;
  }
  Kernel& kernel = *step.kernel;
  const Grid grid = kernel.gridFor(step.constants.data());
  if (grid.kept() <= 0) return;
  if (device.dividesKernels()) {
    bind(&device, step, runs);
    if (runs) device.driver().run(kernel, step.constants, bindings_);
    return;
  }
  if (isWide(kernel.shape, grid)) {
    bind(&device, step, runs);
    return launchBlocks(device, step, grid, runs);
  }
  if (!runs || kernel.code.run == nullptr) kernel.workUntilImproved -= grid.work();
  if (kernel.workUntilImproved < 0) kernel.improve();
  bind(nullptr, step, runs);
  char* scratch = hostScratch_.atLeast(grid.scratchBytes());
  if (runs) grid.launch(kernel.code, step.constants.data(), bindings_.data(), scratch);
}

void DeviceRunner::bind(Device* place, const Step& step, bool runs) {
  bindings_.clear();
  for (const auto& [storage, offset] : step.buffers) {
    const size_t i = bindings_.size();
    const bool writes =
        step.kernel != nullptr ? step.kernel->uses[i] == 'w' : i + 1 == step.buffers.size();
    const Access access = writes ? Access::Write : Access::Read;
    bindings_.push_back({storage->at(place, runs ? access : Access::Reserve), offset});
  }
}

void DeviceRunner::addArguments(const Step& step) {
  words_.insert(words_.end(), step.constants.begin(), step.constants.end());
  for (const abi::Binding& one : bindings_)
    words_.push_back(reinterpret_cast<int64_t>(one.data + one.offset));
}

abi::Status DeviceRunner::runThreads(Device& device, const Step& step,
                                     const std::function<void()>& checkInterrupts) {
  const DeviceCode& code = step.kernel->codeFor(device);
  bind(device.dividesKernels() ? nullptr : &device, step, true);
  words_.clear();
  addArguments(step);
  return device.driver().launchThreads(
      code.run, words_, step.kernel->kind == KernelKind::CheckedThreads, checkInterrupts);
}

void DeviceRunner::launchBlocks(Device& device, const Step& step, const Grid& grid, bool runs) {
  const KernelShape& shape = step.kernel->shape;
  const DeviceCode& code = step.kernel->codeFor(device);
  abi::BlockHeader header = cut(shape, grid.kept(), grid.reduced(), true);
  if (header.chunks > 1) {
    const size_t bytes = header.kept * header.chunks * shape.stateParts * abi::kStateBytes;
    if (bytes > deviceScratch_.bytes()) deviceScratch_ = Storage::unplaced(bytes);
    header.scratch = deviceScratch_.at(&device, Access::Write);
  }
  if (!runs) return;

  words_.resize(sizeof header / sizeof(int64_t));
  for (const int64_t extent : step.constants.first(shape.rank))
    words_.push_back(abi::reciprocal(extent));
  addArguments(step);
  const auto launch = [&](void* entry, const abi::BlockHeader& own) {
    const int64_t points = grid.reduces()
                               ? abi::kBlockThreads >> own.laneBits
                               : abi::kBlockThreads * abi::pointsForEachThread(shape.cost);
    std::memcpy(words_.data(), &own, sizeof own);
    device.launch({entry, ceilDivide(own.kept, points) * own.chunks, words_});
  };
  launch(code.run, header);
  if (header.chunks == 1) return;
  abi::BlockHeader last = cut(shape, header.kept, header.chunks, false);
  last.scratch = header.scratch;
  launch(code.finish, last);
}

}  // namespace nf
