#include <unordered_map>

#include "autodiff/passes.h"
#include "autodiff/structure.h"
#include "mlir/IR/OperationSupport.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

/// MLIR's own pass would let inner blocks use the array values and views of outer ones.
void mergeEqualValues(Block& block) {
  using Equivalence = OperationEquivalence;
  std::unordered_multimap<size_t, Operation*> known;
  for (Operation* op : operationsOf(block)) {
    if (op->getNumRegions() > 0 || !isPure(op) || isa<InputOp, UndefinedOp>(op)) continue;
    const size_t hash =
        Equivalence::computeHash(op, Equivalence::directHashValue, Equivalence::ignoreHashValue,
                                 Equivalence::IgnoreLocations);
    const auto [first, end] = known.equal_range(hash);
    const auto same = std::find_if(first, end, [&](const auto& entry) {
      return Equivalence::isEquivalentTo(entry.second, op, Equivalence::IgnoreLocations);
    });
    if (same == end) {
      known.emplace(hash, op);
    } else {
      op->replaceAllUsesWith(same->second);
      op->erase();
    }
  }
}

}  // namespace nf::autodiff
