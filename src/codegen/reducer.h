// What each reduction does with its running state.
#pragma once

#include "codegen/num.h"
#include "support/operations.h"

namespace nf::codegen {

/// A state is the value so far and, for `argmin` and `argmax`, its position.
class Reducer {
 public:
  /// `step` is the operation of a fold or a scan.
  Reducer(Reduction kind, DType dtype, std::optional<Elementwise> step);

  /// The dtype of each number in a state.
  llvm::SmallVector<DType, 2> stateTypes() const;
  /// Whether another order of the terms could give other bits.
  bool dependsOnOrder() const { return isInexact(dtype_) && isArithmetic(); }
  bool isRoundedSum() const { return isInexact(dtype_) && kind_ == Reduction::Sum; }

  Nums identity(mlir::OpBuilder& builder, int lanes) const;
  /// `position` must be later than those of the terms that `state` has. If the reduction `isLong`,
  /// few of its terms will be the best so far.
  Nums add(const Nums& state, const Num& term, const Num& position, bool isLong = false) const;
  Nums merge(const Nums& a, const Nums& b) const;
  Nums mergeLanes(Nums state) const;
  Num result(const Nums& state) const;

 private:
  bool isArithmetic() const { return kind_ == Reduction::Sum || kind_ == Reduction::Product; }
  bool seeksLeast() const { return combine_ == Elementwise::Minimum; }
  bool comparesFloats() const { return isFloat(dtype_) && !isArithmetic() && !isOrdered(kind_); }
  Num combine(const Num& a, const Num& b) const;

  Reduction kind_;
  Elementwise combine_;
  DType dtype_;
  DType accumulated_;
};

/// A sum that keeps its rounding errors beside it, so that they do not grow with its length.
struct CompensatedSum {
  Num sum;
  Num error;

  CompensatedSum plus(const Num& term) const;
  Num value() const;
};

}  // namespace nf::codegen
