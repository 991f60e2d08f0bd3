#include "runtime/plan.h"

#include <algorithm>

#include "support/profile.h"
#include "support/settings.h"

namespace nf {
namespace {

/// What a launch counts for, however few points it has.
constexpr double kLaunchWork = 2000;
constexpr double kSlowWork = 1e6;
constexpr double kLongWork = 1e8;

}  // namespace

template <class Visit>
void PlanRunner::forEachDeviceStep(Visit visit) const {
  std::span constants(constants_);
  std::span operands(operands_);
  for (const Plan::Step& step : plan_->steps) {
    Kernel* kernel = step.kernel == Plan::kRoutine ? nullptr : plan_->kernels[step.kernel].get();
    visit(step, {kernel, constants.first(step.constantCount - step.reachCount),
                 operands.first(step.bufferCount)});
    constants = constants.subspan(step.constantCount);
    operands = operands.subspan(step.bufferCount);
  }
}

void PlanRunner::prepare(const Plan& plan, std::span<const int64_t> arguments,
                         std::span<Storage* const> buffers, Device* device) {
  plan_ = &plan;
  device_ = device;
  slow_ = long_ = false;
  registers_.resize(arguments.size() + plan.literals.size() + plan.instructions.size());
  auto next = std::ranges::copy(arguments, registers_.begin()).out;
  next = std::ranges::copy(plan.literals, next).out;
  for (const auto& [op, a, b] : plan.instructions) {
    *next++ = op == Plan::Instruction::Op::Add ? registers_[a] + registers_[b]
                                               : registers_[a] * registers_[b];
  }
  constants_.resize(plan.constants.size());
  std::ranges::transform(plan.constants, constants_.begin(),
                         [&](int32_t index) { return registers_[index]; });

  for (const int32_t bytes : plan.allocations) {
    allocated_.push_back(device != nullptr ? Storage::unplaced(registers_[bytes])
                                           : Storage(registers_[bytes]));
  }
  results_.reserve(plan.results.size());
  slots_.assign(buffers.begin(), buffers.end());
  for (Storage& storage : allocated_) slots_.push_back(&storage);
  if (device != nullptr) {
    operands_.clear();
    for (const int32_t slot : plan.buffers) operands_.push_back({slots_[slot]});
    forEachDeviceStep([&](const Plan::Step&, const DeviceRunner::Step& step) {
      deviceRunner_.prepare(*device, step);
    });
    // A result that nothing writes must have memory all the same.
    for (const int32_t slot : plan.results) {
      if (!*slots_[slot]) slots_[slot]->at(device, Access::Reserve);
    }
    return;
  }
  bindings_.resize(plan.buffers.size());
  std::ranges::transform(plan.buffers, bindings_.begin(), [&](int32_t slot) {
    return abi::Binding{slots_[slot]->data(), 0, static_cast<int64_t>(slots_[slot]->bytes())};
  });

  grids_.clear();
  calls_.clear();
  double work = 0;
  const int64_t* constants = constants_.data();
  for (const Plan::Step& step : plan.steps) {
    if (step.kernel == Plan::kRoutine) {
      const RoutineCall& call = calls_.emplace_back(constants);
      work += call.work();
      chain_.scratch(call.scratchBytes());
    } else {
      Kernel& kernel = *plan.kernels[step.kernel];
      const Grid& grid = grids_.emplace_back(kernel.gridFor(constants));
      work += grid.work();
      chain_.reserve(grid);
      kernel.workUntilImproved -= grid.work() + kLaunchWork;
      long_ |= kernel.workUntilImproved < 0;
    }
    constants += step.constantCount;
  }
  long_ |= work >= kLongWork;
  slow_ = long_ || work >= kSlowWork;
}

void PlanRunner::execute(std::span<const int32_t> lines) {
  if (device_ != nullptr) {
    forEachDeviceStep([&](const Plan::Step& own, const DeviceRunner::Step& step) {
      const profile::Span span("kernel", step.kernel != nullptr ? "fused kernel" : "library call",
                               lines[own.statement]);
      deviceRunner_.run(*device_, step);
      ++stats.kernelsLaunched;
      if (profile::isOn()) device_->driver().synchronize();
    });
    return device_->flush();
  }
  for (const Plan::Step& step : plan_->steps) {
    if (step.kernel != Plan::kRoutine && plan_->kernels[step.kernel]->workUntilImproved < 0) {
      const profile::Span span("load", "load a kernel", lines[step.statement]);
      plan_->kernels[step.kernel]->improve();
    }
  }
  const int64_t* constants = constants_.data();
  const abi::Binding* bindings = bindings_.data();
  const Grid* grid = grids_.data();
  const RoutineCall* call = calls_.data();
  for (const Plan::Step& step : plan_->steps) {
    if (step.kernel == Plan::kRoutine) {
      const profile::Span span("kernel", call->name(), lines[step.statement]);
      chain_.finish();
      (call++)->launch(bindings, chain_.scratch(0));
    } else {
      const profile::Span span("kernel", "fused kernel", lines[step.statement]);
      const std::span all(constants, step.constantCount);
      chain_.add(*grid++,
                 {plan_->kernels[step.kernel]->code, all.first(all.size() - step.reachCount),
                  std::span(bindings, step.bufferCount), all.last(step.reachCount)});
      if (profile::isOn()) chain_.finish();
    }
    constants += step.constantCount;
    bindings += step.bufferCount;
  }
  chain_.finish();
  stats.kernelsLaunched += std::ssize(plan_->steps);
}

void PlanRunner::deliver(std::span<Storage* const> destinations) noexcept {
  // Two rounds, because one result may lie in the memory that another destination came with.
  for (const int32_t slot : plan_->results) results_.push_back(std::move(*slots_[slot]));
  for (size_t i = 0; i < destinations.size(); ++i) *destinations[i] = std::move(results_[i]);
  results_.clear();
  allocated_.clear();
}

}  // namespace nf
