#include "codegen/sliding_window.h"

#include "llvm/ADT/MapVector.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::codegen {

using namespace mlir;
using namespace ir;

namespace {

constexpr int kCacheLine = 64;

}  // namespace

std::pair<Value, int64_t> splitAddress(Value address) {
  auto sum = address.getDefiningOp<arith::AddIOp>();
  auto bytes = sum ? sum.getRhs().getDefiningOp<arith::ConstantIndexOp>() : nullptr;
  if (!bytes) return {address, 0};
  return {sum.getLhs(), bytes.value()};
}

std::vector<SlidingWindow> SlidingWindow::allIn(Block& block, int lanes) {
  llvm::MapVector<std::tuple<Value, Value, Type>, SmallVector<LoadOp>> neighbours;
  for (LoadOp load : block.getOps<LoadOp>()) {
    const DType dtype = dtypeOf(load.getType());
    if (bytesOf(dtype) * lanes == kCacheLine && dtype != DType::Bool && !isComplex(dtype)) {
      neighbours[{load.getBuffer(), splitAddress(load.getAddress()).first, load.getType()}]
          .push_back(load);
    }
  }
  const auto placeOf = [](LoadOp load) { return splitAddress(load.getAddress()).second; };
  const int bytes = kCacheLine / lanes;
  std::vector<SlidingWindow> windows;
  for (auto& [key, loads] : neighbours) {
    std::ranges::sort(loads, {}, placeOf);
    int64_t first = 0;
    for (const LoadOp& load : loads) {
      const int64_t distance = placeOf(load) - first;
      if (&load == loads.begin() || distance > kCacheLine || distance % bytes != 0) {
        first = placeOf(load);
        windows.emplace_back();
      }
      windows.back().loads_.push_back(load);
      windows.back().shifts_.push_back(static_cast<int>((placeOf(load) - first) / bytes));
    }
  }
  std::erase_if(windows, [](const SlidingWindow& window) { return window.loads_.size() < 2; });
  return windows;
}

void SlidingWindow::start(const Num& lowest) {
  previous_ = Pointer::onStack(lowest.builder(), kCacheLine);
  SmallVector<int32_t> picks;
  for (int lane = 0; lane < lowest.lanes(); ++lane) {
    picks.push_back(std::max(lane - (lowest.lanes() - shifts_.back()), 0));
  }
  previous_.storeRun(lowest.shuffle(picks));
}

Nums SlidingWindow::advance(const Num& highest) const {
  const int lanes = highest.lanes();
  const Num before = previous_.loadRun(highest.dtype(), lanes);
  previous_.storeRun(highest);
  Nums values;
  for (const int shift : shifts_) {
    const int first = lanes - (shifts_.back() - shift);
    values.push_back(before.shuffle(llvm::to_vector(llvm::seq(first, first + lanes)), highest));
  }
  return values;
}

}  // namespace nf::codegen
