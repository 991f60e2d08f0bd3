// One rank's part in each launch.
#pragma once

#include <unordered_map>

#include "runtime/mpi/failures.h"
#include "runtime/mpi/shards.h"
#include "runtime/mpi/work.h"

namespace nf::mpi {

using KernelFinder = std::function<std::shared_ptr<Kernel>(const char* text)>;

/// Every rank makes the same calls. A division is planned once for each kernel, sizes and
/// directories, which repeat in a time loop.
class Sharing {
 public:
  Sharing(Network& network, Processor& processor, Shards& shards, Failures& failures,
          KernelFinder find)
      : network_(network),
        processor_(processor),
        shards_(shards),
        failures_(failures),
        find_(std::move(find)) {}

  void launch(Kernel& kernel, std::span<const int64_t> constants, std::span<const int64_t> places);
  void call(std::vector<int64_t> constants, std::span<const int64_t> places);
  /// Before a kernel goes, or when they take too much memory.
  void forgetPlans();
  void trim();

 private:
  struct Operands {
    std::vector<Shard*> shards;
    std::vector<char*> starts;
    std::vector<int32_t> numbers;  ///< Of each operand's shard. Two may have the same.
    std::vector<abi::Binding> bindings;
  };
  struct Plan {
    std::optional<Box> box;
    std::vector<int64_t> reach;
    std::vector<Transfer> transfers;
    std::optional<std::vector<Transfer>> sums;
    std::vector<int> members;  ///< The ranks with a part of each result, if those must be merged.
    bool isGathered;
    std::vector<Change> changes;
    Traffic traffic;
  };

  Operands operandsAt(std::span<const int64_t> places);
  const Plan& planFor(const Work& work, const Operands& operands);
  Plan makePlan(const Work& work, const Operands& operands);
  /// Makes the plan's transfers and changes around `work`.
  void follow(const Plan& plan, const Operands& operands, const std::function<void()>& work);
  void runPart(const Work& work, const Plan& plan, std::span<const abi::Binding> bindings);
  void runAndSum(const Work& work, const Plan& plan, const Operands& operands,
                 const Addressing::Scatter& scatter);
  void relay(Kernel& kernel, std::span<const int64_t> constants, const Plan& plan,
             const Operands& operands);
  bool needsInspection(const Addressing& addressing, const Operands& operands) const;
  std::optional<Inspection> inspect(Kernel& kernel, std::span<const int64_t> constants,
                                    const Operands& operands);
  void findPositions(std::vector<int64_t> constants, const Operands& operands);

  Network& network_;
  Processor& processor_;
  Shards& shards_;
  Failures& failures_;
  KernelFinder find_;
  std::map<std::vector<int64_t>, Plan> plans_;
  size_t planWords_ = 0;
  std::unordered_map<const Kernel*, std::shared_ptr<Kernel>> inspectors_;
};

}  // namespace nf::mpi
