// What the iterations of a loop have to do with each other.
#pragma once

#include "dialect/overlap.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::transforms {

/// A loop's counter, which goes from 0 up to `count`, as the atom that the analysis has for it.
struct Counter {
  mlir::Operation* loop;
  ir::Atom atom;
  ir::Polynomial count;

  bool isLinear(const ir::Polynomial& index) const {
    return index == startOf(index) + stepOf(index) * ir::Polynomial::of(atom);
  }
  /// Whether it is the same in every iteration, and all through each.
  bool isInvariant(const ir::IndexAnalysis& analysis, const ir::Polynomial& number) const;
  /// How much `index` grows in each iteration. It must be linear in the counter.
  ir::Polynomial stepOf(const ir::Polynomial& index) const { return index.coefficientOf(atom); }
  ir::Polynomial startOf(const ir::Polynomial& index) const {
    return index.without([&](ir::Atom other) { return other == atom; });
  }
};

Counter counterOf(ir::IndexAnalysis& analysis, mlir::scf::ForOp loop);

/// Offers each `for` inside `block` to `take`, from the outermost. It goes on into those for which
/// that gives false.
void offerLoops(mlir::Block& block, llvm::function_ref<bool(mlir::scf::ForOp)> take);

enum class Iterations : uint8_t {
  Independent,
  /// Each point of the statements' loop nests depends only on itself in earlier iterations.
  Pointwise,
  Dependent,
};

/// `accesses` are all those of one iteration, but for buffers that it has to itself.
Iterations relateIterations(const ir::IndexAnalysis& analysis, llvm::ArrayRef<ir::Access> accesses,
                            const Counter& counter);

}  // namespace nf::transforms
