#include "runtime/plan.h"

#include <algorithm>

#include "support/profile.h"
#include "support/settings.h"

namespace nf {
namespace {

/// What a launch counts for, however few points it has.
constexpr double kLaunchWork = 2000;
constexpr double kSlowWork = 1e6;

Grid gridOf(const KernelShape& shape, const Plan::Step& step, const int64_t* extents) {
  int64_t kept = 1;
  int64_t reduced = 1;
  for (int loop = 0; loop < step.rank; ++loop) {
    (isReduced(shape.nest, step.rank, step.reducedLoops, loop) ? reduced : kept) *= extents[loop];
  }
  return {shape, kept, reduced};
}

}  // namespace

void PlanRunner::prepare(const Plan& plan, std::span<const int64_t> arguments,
                         std::span<Storage* const> buffers) {
  plan_ = &plan;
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

  for (const int32_t bytes : plan.allocations) allocated_.emplace_back(registers_[bytes]);
  results_.reserve(plan.results.size());
  slots_.assign(buffers.begin(), buffers.end());
  for (Storage& storage : allocated_) slots_.push_back(&storage);
  bindings_.resize(plan.buffers.size());
  std::ranges::transform(plan.buffers, bindings_.begin(), [&](int32_t slot) {
    return abi::Binding{slots_[slot]->data(), 0, static_cast<int64_t>(slots_[slot]->bytes())};
  });

  grids_.clear();
  calls_.clear();
  slow_ = false;
  double work = 0;
  const int64_t* constants = constants_.data();
  for (const Plan::Step& step : plan.steps) {
    if (step.kernel == Plan::kRoutine) {
      const RoutineCall& call = calls_.emplace_back(constants);
      work += call.work();
      chain_.scratch(call.scratchBytes());
    } else {
      Kernel& kernel = *plan.kernels[step.kernel];
      const Grid& grid = grids_.emplace_back(gridOf(kernel.shape, step, constants));
      work += grid.work();
      chain_.reserve(grid);
      kernel.workUntilImproved -= grid.work() + kLaunchWork;
      slow_ |= kernel.workUntilImproved < 0;
    }
    constants += step.constantCount;
  }
  slow_ |= work >= kSlowWork;
}

void PlanRunner::execute(std::span<const int32_t> lines) {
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
