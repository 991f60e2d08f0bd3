#include "autodiff/passes.h"
#include "autodiff/tape.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// What each cell holds. Absent for zero.
using Balances = llvm::DenseMap<Value, Value>;

Value valueOf(Emitter& out, const Balances& balances, Value cell) {
  const Value known = balances.lookup(cell);
  return known ? known : out.number(0, cell.getDefiningOp<CellOp>().getElementType());
}

Values valuesOf(Operation* before, const Balances& balances, ValueRange cells) {
  Emitter out(before);
  return llvm::map_to_vector(cells, [&](Value cell) { return valueOf(out, balances, cell); });
}

void carryIn(Block& block, Balances& balances);

void carryThrough(Operation* op, Balances& balances) {
  const Values cells = llvm::filter_to_vector(
      capturedBy(op), [](Value value) { return isa<CellType>(value.getType()); });
  const auto setAll = [&](Balances& all, const Values& values) {
    for (auto [cell, value] : llvm::zip(cells, values)) all[cell] = value;
  };
  setAll(balances, threadThrough(op, valuesOf(op, balances, cells), [&](Block& block, const Values& first) {
    Balances inside;
    setAll(inside, first);
    carryIn(block, inside);
    return valuesOf(&block.back(), inside, cells);
  }));
}

void carryIn(Block& block, Balances& balances) {
  for (Operation* op : operationsOf(block)) {
    Emitter out(op);
    if (auto credit = dyn_cast<CreditOp>(op)) {
      Value& held = balances[credit.getCell()];
      held = out.add(held, credit.getValue());
      op->erase();
    } else if (auto balance = dyn_cast<BalanceOp>(op)) {
      balance.replaceAllUsesWith(valueOf(out, balances, balance.getCell()));
      op->erase();
    } else if (isControl(op)) {
      carryThrough(op, balances);
    }
  }
}

}  // namespace

void carryGradients(DerivativeOp derivative) {
  for (Block& block : derivative.getReverse()) {
    Balances balances;
    carryIn(block, balances);
  }
  for (CellOp cell : allIn<CellOp>(derivative.getReverse())) cell.erase();
  pruneTape(derivative);
}

}  // namespace nf::autodiff
