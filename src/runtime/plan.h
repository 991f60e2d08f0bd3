// A host program without control flow, as data: what to allocate and what to launch.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/abi.h"
#include "runtime/chain.h"
#include "runtime/device_runner.h"
#include "runtime/routine.h"
#include "runtime/storage.h"

namespace nf {

/// Integers live in registers: first the arguments, then `literals`, then the result of each
/// instruction. Buffers live in slots: first the arguments, then one for each allocation.
struct Plan {
  struct Instruction {
    enum class Op : int32_t { Add, Multiply };
    Op op;
    int32_t a;
    int32_t b;
  };
  struct Step {
    int32_t kernel;     ///< An index into `kernels`, or `kRoutine`.
    int32_t statement;  ///< The one in the batch that it is reported under.
    int32_t constantCount;
    int32_t reachCount;  ///< How many of those, at the end, make up `abi::Reach` records.
    int32_t bufferCount;
  };
  static constexpr int32_t kRoutine = -1;

  std::vector<int64_t> literals;
  std::vector<Instruction> instructions;
  std::vector<int32_t> allocations;  ///< The register with each one's bytes.
  std::vector<Step> steps;
  std::vector<int32_t> constants;  ///< The registers of each step in turn.
  std::vector<int32_t> buffers;    ///< The slots of each step in turn.
  std::vector<int32_t> results;    ///< The slots that hold the program's results.
  std::vector<std::shared_ptr<Kernel>> kernels;
};

/// Runs plans in stages, so that whatever can fail does so before any array has changed.
class PlanRunner {
 public:
  /// Allocates all the memory that the plan needs. Throws `std::bad_alloc`.
  void prepare(const Plan& plan, std::span<const int64_t> arguments,
               std::span<Storage* const> buffers, Device* device);
  /// Whether `execute` will take long enough to let other threads in meanwhile.
  bool isSlow() const { return slow_; }
  /// Whether it may take so long that a signal should not wait for it.
  bool isLong() const { return long_; }
  /// Compiles what is due, which may throw, and then launches every step, which cannot.
  /// `lines` has the profile's number for each statement.
  void execute(std::span<const int32_t> lines);
  /// Moves each result's memory into its `destinations` entry, and frees the rest.
  void deliver(std::span<Storage* const> destinations) noexcept;
  void abandon() noexcept { allocated_.clear(); }

 private:
  template <class Visit>
  void forEachDeviceStep(Visit visit) const;

  const Plan* plan_ = nullptr;
  Device* device_ = nullptr;
  DeviceRunner deviceRunner_;
  std::vector<DeviceRunner::Operand> operands_;
  bool slow_ = false;
  bool long_ = false;
  std::vector<int64_t> registers_;
  std::vector<int64_t> constants_;
  std::vector<Storage> allocated_;
  std::vector<Storage> results_;
  std::vector<Storage*> slots_;
  std::vector<abi::Binding> bindings_;
  std::vector<Grid> grids_;
  std::vector<RoutineCall> calls_;
  Chain chain_;
};

}  // namespace nf
