#pragma once

#include "llvm/ADT/DenseMap.h"
#include "mlir/IR/Value.h"

namespace nf::ir {

/// Where a loop or a branch gets `value` from: one place for each way that control can come, in
/// the same order for all the values that are defined along with it.
llvm::SmallVector<mlir::Value, 2> originsOf(mlir::Value value);

/// Follows buffers through loops and branches in pairs, so that two arrays that are swapped in
/// every iteration are known to stay apart although each can be either.
class Aliases {
 public:
  /// Both must be defined at one point of the program.
  bool mayAlias(mlir::Value a, mlir::Value b);

 private:
  bool mayMeet(mlir::Value later, mlir::Value earlier);

  using Pair = std::pair<mlir::Value, mlir::Value>;
  llvm::DenseMap<Pair, bool> answers_;
  /// Pairs taken to be apart while the outermost question is open.
  llvm::SmallVector<Pair> assumed_;
};

}  // namespace nf::ir
