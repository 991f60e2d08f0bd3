// The running states of all of a kernel's reductions, in registers and in local memory.
#pragma once

#include "codegen/memory.h"
#include "codegen/reducer.h"
#include "dialect/ops.h"

namespace nf::codegen {

Reducer reducerOf(ir::AccumulateOp op);

/// `states` are those of one reduction after another. `totals` are states followed by an error for
/// each, which only rounded sums use.
class ReductionStates {
 public:
  struct Reduced {
    Reducer reducer;
    mlir::Value results;
    mlir::Value address;  ///< Only for a scan.
    size_t firstState;

    /// Its own part of the states.
    Nums in(llvm::ArrayRef<Num> states) const {
      return Nums(states.slice(firstState, reducer.stateTypes().size()));
    }
  };

  explicit ReductionStates(ir::KernelOp kernel);

  llvm::ArrayRef<Reduced> reductions() const { return reductions_; }
  Nums each(llvm::function_ref<Nums(const Reduced&)> give) const;
  Nums identities(mlir::OpBuilder& builder, int lanes) const;
  Nums merge(const Nums& a, const Nums& b) const;

  static Nums startTotals(const Nums& states);
  Nums addToTotals(const Nums& totals, const Nums& states) const;
  /// The same, but the first states replace the totals, and so need not wait for an error.
  Nums addStrip(const Num& isFirst, const Nums& totals, const Nums& states) const;
  Nums finishTotals(const Nums& totals) const;

  /// Memory with one tile for each part of each state, as runtime/abi.h describes.
  struct Tiles {
    Pointer start;
    Num bytes;  ///< Of each.
  };
  int64_t tileCount() const { return tileOf(types_.size()); }
  Nums load(const Tiles& tiles, const Num& index, int lanes, const Num& mask = {}) const;
  void store(const Tiles& tiles, const Num& index, const Nums& states, const Num& mask = {}) const;

 private:
  int64_t tileOf(size_t state) const;
  Pointer placeOf(const Tiles& tiles, size_t state, const Num& index) const;

  llvm::SmallVector<Reduced> reductions_;
  llvm::SmallVector<DType> types_;
};

}  // namespace nf::codegen
