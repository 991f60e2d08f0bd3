// Running kernels and routines on a device, with their buffers brought to where the work is done.
#pragma once

#include <span>
#include <vector>

#include "runtime/kernel.h"
#include "runtime/routine.h"
#include "runtime/storage.h"

namespace nf {

/// The host does what the device has no library for, and the sequential kernels that would keep
/// only a few of its threads busy.
class DeviceRunner {
 public:
  struct Operand {
    Storage* storage;
    int64_t offset = 0;
  };
  struct Step {
    Kernel* kernel;  ///< Null for a routine.
    std::span<const int64_t> constants;
    std::span<const Operand> buffers;
  };

  /// Compiles and allocates all that `run` would, and changes no values.
  void prepare(Device& device, const Step& step) { visit(device, step, false); }
  void run(Device& device, const Step& step) { visit(device, step, true); }
  /// For a kernel for threads, as `Driver::launchThreads`.
  abi::Status runThreads(Device& device, const Step& step,
                         const std::function<void()>& checkInterrupts);

  /// For memory that is on the device already. Gives false if the host had better do the work.
  bool launchIfWide(Device& device, Kernel& kernel, std::span<const int64_t> constants,
                    std::span<const abi::Binding> buffers);

 private:
  void addArguments(const Step& step);
  void visit(Device& device, const Step& step, bool runs);
  void bind(Device* place, const Step& step, bool runs);
  void launchBlocks(Device& device, const Step& step, const Grid& grid, bool runs);

  std::vector<abi::Binding> bindings_;
  std::vector<int64_t> words_;
  Storage hostScratch_;
  Storage deviceScratch_;
};

}  // namespace nf
