// A kernel's launch or a routine's call, as something that the ranks can share.
#pragma once

#include "runtime/mpi/division.h"
#include "runtime/mpi/processor.h"

namespace nf::mpi {

class Work {
 public:
  virtual ~Work() = default;

  /// Appends all that `describe` depends on.
  virtual void addToKey(std::vector<int64_t>& key) const = 0;
  /// All but the buffers. Its touches are of the operands, and count from their offsets.
  virtual Task describe() const = 0;
  /// What `run` is to be given for this box.
  virtual std::vector<int64_t> reachOf(const Box&) const { return {}; }
  virtual void run(const Box& box, std::span<const abi::Binding> buffers,
                   std::span<const int64_t> reach, Processor& processor) const = 0;
};

class KernelWork final : public Work {
 public:
  KernelWork(Kernel& kernel, std::span<const int64_t> constants,
             std::optional<Inspection> inspection = {})
      : kernel_(kernel),
        addressing_(kernel.addressing()),
        constants_(constants),
        inspection_(std::move(inspection)) {}

  /// It then only reads, and that loop is divided evenly.
  std::optional<size_t> inspectedLoop;

  void addToKey(std::vector<int64_t>& key) const override;
  Task describe() const override;
  std::vector<int64_t> reachOf(const Box& box) const override;
  void run(const Box& box, std::span<const abi::Binding> buffers, std::span<const int64_t> reach,
           Processor& processor) const override;

 private:
  bool isReduced(size_t loop) const;
  /// How many results one index of a kept loop has.
  int64_t resultsInside(size_t loop) const;
  std::vector<Touch> resultsOf(const Box& box) const;
  /// An outer loop that must go index by index for the box's results to be one run of memory.
  std::optional<size_t> loopToSplit(const Box& box) const;

  Kernel& kernel_;
  const Addressing& addressing_;
  std::span<const int64_t> constants_;
  std::optional<Inspection> inspection_;
};

/// Its loops are the leading axes, and the rows of a matrix product.
class RoutineWork final : public Work {
 public:
  /// As `RoutineCall` takes them.
  explicit RoutineWork(std::vector<int64_t> constants);
  static bool canBeDivided(const RoutineCall& call);

  void addToKey(std::vector<int64_t>& key) const override { key.append_range(constants_); }
  Task describe() const override;
  void run(const Box& box, std::span<const abi::Binding> buffers, std::span<const int64_t> reach,
           Processor& processor) const override;

 private:
  /// Whether the operand's axis of that number is this loop.
  bool follows(size_t operand, size_t loop) const {
    return static_cast<int64_t>(loop) < constants_[1] || operand != 1;
  }

  std::vector<int64_t> constants_;
  std::vector<size_t> starts_;  ///< Of each operand's words, and their end.
  size_t loops_;
};

}  // namespace nf::mpi
