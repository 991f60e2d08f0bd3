#include "autodiff/passes.h"
#include "autodiff/tape.h"

namespace nf::autodiff {
namespace {

using namespace mlir;
using namespace ir;

/// What each cell has been credited with.
using Balances = llvm::DenseMap<Value, Values>;

/// The first credit comes from the next iteration. It is added last, so that the other sums need
/// not wait for that.
Value valueOf(Emitter& out, Balances& balances, Value cell) {
  Values& credits = balances[cell];
  if (credits.empty()) return out.number(0, cell.getDefiningOp<CellOp>().getElementType());
  Value total;
  for (const Value credit : llvm::reverse(credits)) total = out.add(total, credit);
  credits = {total};
  return total;
}

Values valuesOf(Operation* before, Balances& balances, ValueRange cells) {
  Emitter out(before);
  return llvm::map_to_vector(cells, [&](Value cell) { return valueOf(out, balances, cell); });
}

void carryIn(Block& block, Balances& balances);

/// A loop carries the balances. A branch starts from none, and gives one more credit.
void carryThrough(Operation* op, Balances& balances) {
  const Values cells = llvm::filter_to_vector(
      capturedBy(op), [](Value value) { return isa<CellType>(value.getType()); });
  const bool carries = isLoop(op);
  const auto visit = [&](Block& block, const Values& first) {
    Balances inside;
    if (carries) {
      for (auto [cell, value] : llvm::zip(cells, first)) inside[cell] = {value};
    }
    carryIn(block, inside);
    return valuesOf(&block.back(), inside, cells);
  };
  Balances none;
  const Values after = threadThrough(op, valuesOf(op, carries ? balances : none, cells), visit);
  for (auto [cell, value] : llvm::zip(cells, after)) {
    if (carries) balances.erase(cell);
    balances[cell].push_back(value);
  }
}

void carryIn(Block& block, Balances& balances) {
  for (Operation* op : operationsOf(block)) {
    Emitter out(op);
    if (auto credit = dyn_cast<CreditOp>(op)) {
      balances[credit.getCell()].push_back(credit.getValue());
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
