// Writes operations of the dialect briefly. Most of these take scalars and array values alike.
#pragma once

#include "autodiff/structure.h"
#include "dialect/builders.h"

namespace nf::autodiff {

using Values = llvm::SmallVector<mlir::Value>;

/// On an `nf.alloc` that only holds a value for a routine to read.
inline constexpr llvm::StringLiteral kOperandAttribute = "nf.operand";

class Emitter : public mlir::OpBuilder {
 public:
  explicit Emitter(mlir::Operation* before) : OpBuilder(before), location(before->getLoc()) {}

  mlir::Location location;

  template <class Op, class... Arguments>
  Op make(Arguments&&... arguments) {
    return Op::create(*this, location, std::forward<Arguments>(arguments)...);
  }
  Values extentsOf(mlir::Value array) { return analysis_.extentValuesOf(array); }
  std::optional<int64_t> constantOf(mlir::Value index) {
    return analysis_.polynomialOf(index).asConstant();
  }

  // Indexes
  mlir::Value index(int64_t value) { return ir::indexConstant(*this, value); }
  mlir::Value plus(mlir::Value a, mlir::Value b);
  mlir::Value minus(mlir::Value a, mlir::Value b);
  mlir::Value times(mlir::Value a, mlir::Value b);
  mlir::Value atLeastZero(mlir::Value a) { return map(Elementwise::Maximum, {a, index(0)}); }

  // Numbers
  mlir::Value number(double value, mlir::Type element);
  mlir::Value filled(double value, mlir::Type element, mlir::ValueRange extents);
  /// With the type and the extents of `model`.
  mlir::Value like(mlir::Value model, double value);
  mlir::Value undefined(mlir::Type type) { return make<ir::UndefinedOp>(type, mlir::ValueRange()); }
  mlir::Value map(Elementwise op, mlir::ValueRange inputs);
  mlir::Value cast(mlir::Value value, mlir::Type element);
  /// Either may be null, for zero.
  mlir::Value add(mlir::Value a, mlir::Value b);
  mlir::Value conjugate(mlir::Value value);

  // Views and values
  /// The part that starts at `start` along one axis, and goes on by `step`. Without an extent the
  /// axis goes.
  mlir::Value along(mlir::Value array, int axis, mlir::Value start, mlir::Value extent,
                    int64_t step = 1);
  mlir::Value flipped(mlir::Value array, int axis);
  /// Its axis `d` becomes `axes[d]`.
  mlir::Value permuted(mlir::Value array, llvm::ArrayRef<int32_t> axes);
  /// Each element's index along one axis.
  mlir::Value positions(mlir::ValueRange extents, int axis);
  mlir::Value reduce(Reduction kind, mlir::Value value, int loops, bool leading);
  /// The other axes stay in order.
  mlir::Value sumOver(mlir::Value value, llvm::ArrayRef<bool> isSummed);

  // Memory
  mlir::Value allocate(mlir::Value bytes);
  mlir::Value sizeOf(mlir::Value buffer) { return make<ir::SizeOp>(getIndexType(), buffer); }
  mlir::Value areSame(mlir::Value a, mlir::Value b) { return make<ir::SameOp>(getI1Type(), a, b); }
  mlir::Value zeroed(mlir::Value bytes);
  mlir::Value denseView(mlir::Value buffer, mlir::ValueRange extents, mlir::Type element);
  mlir::Value read(mlir::Value view);
  mlir::Value get(mlir::Value view);
  /// Of an array value or a scalar.
  void write(mlir::Value value, mlir::Value view);
  /// The view of a new buffer that holds it.
  mlir::Value stored(mlir::Value value);
  /// The result of one of NumPy's ufuncs, plain or generalised.
  mlir::Value call(llvm::StringRef name, mlir::ValueRange inputs, mlir::ValueRange extents,
                   mlir::Type element);

  // Control flow
  Values branch(mlir::Value condition, llvm::function_ref<Values()> then,
                llvm::function_ref<Values()> otherwise);
  using Body = llvm::function_ref<Values(mlir::Value counter, mlir::ValueRange carried)>;
  mlir::scf::ForOp forLoop(mlir::Value count, mlir::ValueRange initial, Body body);
  /// The body gives whether to go on, and then what it carries.
  mlir::scf::WhileOp whileLoop(mlir::ValueRange initial,
                               llvm::function_ref<Values(mlir::ValueRange)> body);
  /// The buffer beside the first condition that holds, or else what `make` gives.
  mlir::Value unlessSame(llvm::ArrayRef<std::pair<mlir::Value, mlir::Value>> candidates,
                         llvm::function_ref<mlir::Value()> make);
  /// Copies that overlap just where the buffers do, which `mayAlias` must allow by their positions.
  Values copyAll(mlir::ValueRange buffers, mlir::ValueRange sizes,
                 llvm::function_ref<bool(size_t, size_t)> mayAlias);

 private:
  mlir::Value ifConstantAlong(mlir::Value value, llvm::ArrayRef<bool> isSummed);
  mlir::Value factorOut(mlir::Value value, llvm::ArrayRef<bool> isSummed);

  ir::IndexAnalysis analysis_;
};

}  // namespace nf::autodiff
