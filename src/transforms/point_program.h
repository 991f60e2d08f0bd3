// What a group of statements does at one point of their loop nest, as a graph of scalars.
#pragma once

#include <cstdint>
#include <vector>

#include "dialect/index_analysis.h"

namespace nf::transforms {

struct PointProgram {
  using NodeId = uint32_t;

  struct Node {
    enum class Kind : uint8_t {
      Load,      ///< From the buffer `host`, at the address `indexes[0]`.
      Gather,    ///< The same, further on by the bytes in the operand.
      Search,    ///< For the operand, in `host`; `indexes` are an address, a stride and a count.
      Scalar,    ///< `host`.
      Position,  ///< `indexes[0]`.
      Map,       ///< `function` of `operands`.
      Choice,    ///< The first operand if all `indexes` are negative, and otherwise the second.
      Undefined,
    };
    Kind kind;
    mlir::Type type;
    mlir::Value host;
    mlir::StringAttr function;
    llvm::SmallVector<NodeId, 3> operands;
    llvm::SmallVector<ir::Polynomial, 0> indexes;
    mlir::LocationAttr origin;
    bool right = false;  ///< Of a search.
  };
  struct Output {
    NodeId node;
    mlir::Value buffer;
    ir::Polynomial address;
    // At most one of these is set. With neither, it is a store.
    ir::ReduceOp reduce;
    ir::ScatterOp scatter;
    NodeId offset = 0;  ///< Of a scatter.
    bool isCold = false;
  };

  ir::Index space;
  int reducedLoops = 0;
  bool leading = false;
  bool ordered = false;
  bool across = false;
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  /// Along an ordered loop, each second node is a load of what the first was one step earlier.
  std::vector<std::pair<NodeId, NodeId>> passedOn;
};

/// Composes the index functions of `writes`, passes what one stores straight to those that read
/// it, and merges loops that run through memory as one. Stores to buffers that are `unread` later
/// are left out.
PointProgram buildPointProgram(ir::IndexAnalysis& analysis, llvm::ArrayRef<mlir::Operation*> writes,
                               llvm::function_ref<bool(mlir::Value)> unread);

}  // namespace nf::transforms
