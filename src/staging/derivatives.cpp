// What a `ProgramBuilder` says about derivatives.
#include "array/elementwise.h"
#include "dialect/builders.h"
#include "staging/program_builder.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;

void ProgramBuilder::giveBlock(BlockId block, Region& region) {
  region.push_back(scopes_[block].detached.release());
  OpBuilder end = OpBuilder::atBlockEnd(&region.front());
  EndOp::create(end, location_);
}

void ProgramBuilder::makeDerivative(BlockId body, int32_t number, bool isForward, Extent budget) {
  const int32_t failure =
      addFailure("MemoryError",
                 "a loop of this gradient needs at least memory={0}, and its budget is {1} bytes");
  auto op = DerivativeOp::create(builder_, location_, TypeRange(), number, isForward,
                                 indexOf(idOf(budget)), failure);
  giveBlock(body, op.getPrimal());
}

void ProgramBuilder::makeRule(BlockId body, int32_t number, ValueIds inputs,
                              const ValueIds& outputs) {
  const size_t inputCount = inputs.size();
  llvm::append_range(inputs, outputs);
  giveBlock(
      body,
      RuleOp::create(builder_, location_, number, operandsOf(inputs), inputCount).getBodyRegion());
}

void ProgramBuilder::makeLater(BlockId body) {
  giveBlock(body, LaterOp::create(builder_, location_).getBodyRegion());
}

void ProgramBuilder::pull(int32_t number) {
  forgetFacts();
  PullOp::create(builder_, location_, number);
}

ValueId ProgramBuilder::shadow(ValueId buffer) {
  const Value own = entries_[buffer].value;
  return add(ShadowOp::create(builder_, location_, own.getType(), own));
}

void ProgramBuilder::freeze(ValueId buffer) {
  FreezeOp::create(builder_, location_, entries_[buffer].value);
}

Array ProgramBuilder::detachedCopy(const Array& array, std::span<const int32_t> numbers) {
  Array result = copy(array, 'K');
  auto write = dyn_cast<WriteOp>(builder_.getBlock()->back());  // None if it is empty.
  for (const int32_t number : write ? numbers : std::span<const int32_t>()) {
    OpBuilder before(write);
    write.getValueMutable().assign(
        DetachOp::create(before, location_, write.getValue().getType(), write.getValue(), number));
  }
  return result;
}

/// Staging goes on using a derivative's values after it, as if it were no block.
void ProgramBuilder::giveResultsOfDerivatives() {
  module_->walk([&](DerivativeOp op) {
    Block& body = op.getPrimal().front();
    const auto isOutside = [&](OpOperand& use) { return !op->isProperAncestor(use.getOwner()); };
    SmallVector<Value> results;
    for (Operation& inner : body) {
      for (const Value value : inner.getResults()) {
        if (llvm::any_of(value.getUses(), isOutside)) results.push_back(value);
      }
    }
    body.back().setOperands(results);
    OpBuilder before(op);
    auto whole =
        DerivativeOp::create(before, op.getLoc(), ValueRange(results).getTypes(), op.getNumber(),
                             op.getForward(), op.getBudget(), op.getFailure());
    for (auto [value, result] : llvm::zip(results, whole.getResults()))
      value.replaceUsesWithIf(result, isOutside);
    whole.getPrimal().takeBody(op.getPrimal());
    op.erase();
  });
}

}  // namespace nf::staging
