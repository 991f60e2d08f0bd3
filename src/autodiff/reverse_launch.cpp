#include "autodiff/reverse_launch.h"

#include "autodiff/passes.h"
#include "autodiff/reverse_thread.h"
#include "dialect/aliases.h"
#include "dialect/threads.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

/// A copy of one would no longer overlap the other.
void refuseOverlaps(LaunchOp launch) {
  Aliases aliases;
  for (const Value written : buffersWrittenBy(launch)) {
    for (const Value read : buffersReadBy(launch)) {
      if (read != written && aliases.mayAlias(read, written)) {
        throw Refusal{launch.getLoc(),
                      "this kernel writes to an array that may overlap another which it reads"};
      }
    }
  }
}

}  // namespace

void reverseLaunch(Emitter& out, Tape& tape, Memory& memory, LaunchOp launch,
                   ArrayRef<Value> adjoints) {
  refuseOverlaps(launch);
  const auto isActive =
      llvm::map_to_vector(adjoints, [](Value one) { return static_cast<bool>(one); });
  ReversedThread reversed = reverseThread(kernelOf(launch), isActive);
  Values sizes =
      llvm::map_to_vector(launch.getSizes(), [&](Value size) { return tape.recall(size); });
  Values saved(adjoints.size());
  const auto run = [&](OwningOpRef<ThreadKernelOp> kernel, Value last) {
    const ThreadKernelOp own = kernel.release();
    launchKernel(out, own, sizes, [&](unsigned position) -> Value {
      if (position >= adjoints.size())
        return position < 2 * adjoints.size() ? adjoints[position - adjoints.size()] : last;
      const Value input = launch.getInputs()[position];
      if (!isBuffer(input)) return tape.recall(input);
      Value& contents = saved[position];
      if (!contents) contents = tape.recallContents(memory, input, launch);
      if (!useOf(inputsOf(own)[position]).writes) return contents;
      const Value bytes = out.sizeOf(contents);
      return out.make<CopyOp>(contents.getType(), contents, bytes, bytes);
    });
  };
  Value tapeBytes = out.index(0);
  if (reversed.measuring) {
    const Value deepest = out.stored(out.number(0, typeOf(out.getContext(), DType::Int64)));
    run(std::move(reversed.measuring), bufferOf(deepest));
    tapeBytes = out.cast(out.get(deepest), out.getIndexType());
  }
  Value& shared = sizes[sizes.size() - 2];
  shared = out.plus(out.plus(shared, shared), out.index(reversed.moreSharedBytes));
  sizes.back() = out.plus(out.plus(sizes.back(), sizes.back()), tapeBytes);
  run(std::move(reversed.kernel), tapeBytes);
}

}  // namespace nf::autodiff
