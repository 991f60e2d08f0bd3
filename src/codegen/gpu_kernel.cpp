#include "codegen/gpu_kernel.h"

#include <cstddef>

#include "codegen/block.h"
#include "codegen/control_flow.h"
#include "codegen/cpu_kernel.h"
#include "codegen/point_writer.h"
#include "codegen/reduction_states.h"
#include "runtime/block_abi.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;
using abi::BlockHeader;
using abi::kBlockThreads;

/// A lane adds this many terms plainly before the result goes into a compensated sum.
constexpr int64_t kTermsInStrip = 16;
/// The last additions round most, so the second entry compensates those of this many lanes.
constexpr int64_t kCompensatedLanes = 16;

/// One of a kernel's two entries, while it is being written.
class EntryWriter {
 public:
  EntryWriter(OpBuilder& builder, KernelOp kernel, const std::string& name, bool isEmulated)
      : builder_(builder),
        kernel_(kernel),
        block_(builder, name, (sizeof(BlockHeader) / 8) + PointWriter::wordCount(kernel),
               isEmulated),
        points_(builder, kernel, block_.words() + int64_t{sizeof(BlockHeader)}),
        states_(kernel),
        kept_(field(offsetof(BlockHeader, kept))),
        reduced_(field(offsetof(BlockHeader, reduced))) {}

  void write(bool isSecond) {
    if (kernel_.getNest() == Nest::Map) {
      writeMap();
    } else if (kernel_.getOrdered()) {
      writeSequences();
    } else {
      writeReduction(isSecond);
    }
    block_.finish();
  }

 private:
  using Reduced = ReductionStates::Reduced;

  Num field(size_t offset) const {
    return (block_.words() + static_cast<int64_t>(offset)).load(DType::Int64);
  }

  void moveToKept(const Num& position) {
    const size_t loops = kernel_.getLoops();
    points_.moveTo(kernel_.getLeading() ? loops : 0, kernel_.getRank() - loops, position);
  }

  /// Neighbouring threads have neighbouring points, or runs of them. All of a thread's loads come
  /// before its stores.
  void writeMap() {
    const int count = abi::pointsForEachThread(shapeOf(kernel_).cost);
    const Num start = block_.number() * (count * kBlockThreads);
    block_.eachThread([&](const Num& thread) {
      const auto run = [&](const Num& first, int points) {
        std::vector<PointWriter::Values> all;
        for (int point = 0; point < points; ++point) {
          moveToKept(first + (point * kBlockThreads));
          all.push_back(points_.compute());
        }
        for (const PointWriter::Values& values : all) points_.store(values);
        return Nums{};
      };
      const auto oneByOne = [&] {
        const Num end = minimum(start + (count * kBlockThreads), kept_);
        forLoop(start + thread, end, kBlockThreads, {},
                [&](const Num& first, const Nums&) { return run(first, 1); });
        return Nums{};
      };
      if (count == 1 || kernel_.getRank() == 0) return void(oneByOne());
      const auto interleaved = [&] { return run(start + thread, count); };
      const auto together = [&] {
        return points_.runTogether(start + thread * count, count), Nums{};
      };
      const auto whole = [&] {
        return points_.isLinear() ? branch(points_.hasAlignedRuns(count), together, interleaved)
                                  : interleaved();
      };
      branch(start + (count * kBlockThreads) <= kept_, whole, oneByOne);
    });
  }

  Nums addPoint(const Nums& states, const Num& position) {
    const size_t loops = kernel_.getLoops();
    points_.moveTo(kernel_.getLeading() ? 0 : kernel_.getRank() - loops, loops, position);
    const PointWriter::Values values = points_.compute();
    points_.store(values);
    auto accumulate = kernel_.getOps<AccumulateOp>().begin();
    return states_.each([&](const Reduced& one) {
      Nums state =
          one.reducer.add(one.in(states), values.lookup((*accumulate++).getValue()), position);
      if (one.address)
        (points_.buffer(one.results) + values.lookup(one.address)).store(state.front());
      return state;
    });
  }

  void storeResults(const Num& point, const Nums& states) {
    for (const Reduced& one : states_.reductions()) {
      if (one.address) continue;
      const Num result = one.reducer.result(one.in(states));
      (points_.buffer(one.results) + point * bytesOf(result.dtype())).store(result);
    }
  }

  /// A thread for each kept point.
  void writeSequences() {
    block_.eachThread([&](const Num& thread) {
      const Num point = block_.number() * kBlockThreads + thread;
      when(point < kept_, Expect::Nothing, [&] {
        moveToKept(point);
        storeResults(point, forLoop(point.constant(0), reduced_, 1, states_.identities(builder_, 1),
                                    [&](const Num& position, const Nums& states) {
                                      return addPoint(states, position);
                                    }));
      });
    });
  }

  /// Gives the states of one lane, which takes every `lanes`th position from `first` up to `end`.
  Nums reduceLane(const Num& first, const Num& end, const Num& lanes,
                  function_ref<Nums(const Num& position, const Nums& states)> add) {
    const Nums identities = states_.identities(builder_, 1);
    const Num strip = lanes * kTermsInStrip;
    const auto addStrip = [&](const Num& start, const Nums& totals) {
      Nums states = forLoop(start, minimum(start + strip, end), lanes, identities, add);
      states.pop_back();
      return states_.addToTotals(totals, states);
    };
    return states_.finishTotals(
        forLoop(first, end, strip, ReductionStates::startTotals(identities), addStrip));
  }

  void writeReduction(bool isSecond) {
    const Num bits = field(offsetof(BlockHeader, laneBits));
    const Num chunks = field(offsetof(BlockHeader, chunks));
    const Num length = field(offsetof(BlockHeader, chunkLength));
    const Num lanes = 1 << bits;
    const Num width = kBlockThreads >> bits;
    const Num group = block_.number() / chunks;
    const Num chunk = block_.number() - group * chunks;

    // Neighbouring threads should read neighbouring memory. That has no bearing on the order.
    const bool lanesAreAdjacent =
        kernel_.getNest() == Nest::Rows && (isSecond || !kernel_.getAcross());
    const auto laneOf = [&](const Num& thread) {
      return lanesAreAdjacent ? thread & (lanes - 1) : thread >> (abi::kBlockBits - bits);
    };
    const auto pointOf = [&](const Num& thread) {
      return group * width + (lanesAreAdjacent ? thread >> bits : thread & (width - 1));
    };

    const Num& count = isSecond ? reduced_ : chunks;
    const ReductionStates::Tiles scratch{
        (block_.words() + int64_t{offsetof(BlockHeader, scratch)}).loadPointer(),
        kept_ * count * abi::kStateBytes};
    const auto placeOf = [&](const Num& point, const Num& part) {
      return kernel_.getNest() == Nest::Rows ? point * count + part : part * kept_ + point;
    };
    const ReductionStates::Tiles shared{
        block_.sharedBytes(kBlockThreads * abi::kStateBytes * states_.tileCount()),
        bits.constant(kBlockThreads * abi::kStateBytes)};

    block_.eachThread([&](const Num& thread) {
      const Num point = pointOf(thread);
      const Num end =
          select(point < kept_, minimum((chunk + 1) * length, reduced_), point.constant(0));
      moveToKept(point);
      const auto add = [&](const Num& position, const Nums& states) {
        return isSecond ? states_.merge(states, states_.load(scratch, placeOf(point, position), 1))
                        : addPoint(states, position);
      };
      states_.store(shared, thread, reduceLane(chunk * length + laneOf(thread), end, lanes, add));
    });
    const int64_t lastLanes = isSecond ? kCompensatedLanes : 1;
    const Num pitch = lanesAreAdjacent ? bits.constant(1) : width;
    whileLoop(
        {lanes >> 1}, [&](const Nums& state) { return state[0] >= lastLanes; },
        [&](const Nums& state) {
          const Num& half = state[0];
          block_.barrier();
          block_.eachThread([&](const Num& thread) {
            when(laneOf(thread) < half, Expect::Nothing, [&] {
              const Nums own = states_.load(shared, thread, 1);
              const Num other = thread + half * pitch;
              states_.store(shared, thread, states_.merge(own, states_.load(shared, other, 1)));
            });
          });
          return Nums{half >> 1};
        });
    if (isSecond) block_.barrier();
    block_.eachThread([&](const Num& thread) {
      const Num point = pointOf(thread);
      when(laneOf(thread) == 0 & point < kept_, Expect::Nothing, [&] {
        const Nums states = states_.finishTotals(forLoop(
            bits.constant(1), minimum(lanes, bits.constant(lastLanes)), 1,
            ReductionStates::startTotals(states_.load(shared, thread, 1)),
            [&](const Num& lane, const Nums& totals) {
              return states_.addToTotals(totals, states_.load(shared, thread + lane * pitch, 1));
            }));
        branch(
            chunks == 1, [&] { return storeResults(point, states), Nums{}; },
            [&] { return states_.store(scratch, placeOf(point, chunk), states), Nums{}; });
      });
    });
  }

  OpBuilder& builder_;
  KernelOp kernel_;
  BlockFunction block_;
  PointWriter points_;
  ReductionStates states_;
  Num kept_;
  Num reduced_;
};

}  // namespace

SmallVector<std::string, 2> gpuEntriesOf(StringRef name, const KernelShape& shape) {
  if (shape.nest == Nest::Map || shape.ordered) return {name.str()};
  return {name.str(), (name + kFinishSuffix).str()};
}

void lowerForGpu(KernelOp kernel, bool isEmulated) {
  for (auto [number, name] : llvm::enumerate(gpuEntriesOf(kernel.getSymName(), shapeOf(kernel)))) {
    OpBuilder builder(kernel);
    EntryWriter(builder, kernel, name, isEmulated).write(number == 1);
  }
  kernel.erase();
}

}  // namespace nf::codegen
