// The derivative of a minimum or a maximum, which equal terms share.
#pragma once

#include "autodiff/emitter.h"

namespace nf::autodiff {

/// Repeats a value with the extents of a reduction's result along the axes that it reduces.
inline mlir::Value spreadOver(Emitter& out, ir::ReduceOp reduce, mlir::Value value,
                              mlir::ValueRange extents) {
  const auto first = static_cast<int32_t>(reduce.getLeading() ? reduce.getLoops() : 0);
  const auto rank = static_cast<int32_t>(ir::rankOf(value.getType()));
  return ir::rearranged(out, value, extents, llvm::to_vector(llvm::seq(first, first + rank)));
}

/// 1 for each term that is the result, and how many of those each result has.
inline std::pair<mlir::Value, mlir::Value> findExtremes(Emitter& out, ir::ReduceOp reduce,
                                                        mlir::Value terms, mlir::Value result) {
  using enum Elementwise;
  const mlir::Value everywhere = spreadOver(out, reduce, result, out.extentsOf(terms));
  const mlir::Value isEqual = out.map(Equal, {terms, everywhere});
  const mlir::Value ones = out.cast(out.map(LogicalOr, {isEqual, out.map(IsNan, terms)}),
                                    ir::elementTypeOf(terms.getType()));
  const int loops = static_cast<int>(reduce.getLoops());
  return {ones, out.reduce(Reduction::Sum, ones, loops, reduce.getLeading())};
}

}  // namespace nf::autodiff
