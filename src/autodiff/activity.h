// Which values depend on a derivative's variables and also affect its results.
#pragma once

#include "autodiff/memory.h"

namespace nf::autodiff {

class Activity {
 public:
  /// Throws a `Refusal` if such a value goes where its derivative cannot follow.
  explicit Activity(ir::DerivativeOp derivative);
  /// In a kernel, all that depends on some of its inputs. It throws likewise.
  Activity(ir::ThreadKernelOp kernel, mlir::ValueRange inputs);

  /// A buffer is active if any memory that it may be is, at any time. Only values that existed when
  /// this was made may be asked about.
  bool operator()(mlir::Value value) const { return active_.contains(value); }
  bool ofView(mlir::Value view) const { return (*this)(ir::bufferOf(view)); }
  /// The real type of the elements of an active buffer.
  mlir::Type elementOf(mlir::Value buffer) const {
    return ir::typeOf(buffer.getContext(), active_.lookup(buffer));
  }

 private:
  llvm::DenseMap<mlir::Value, DType> active_;
};

}  // namespace nf::autodiff
