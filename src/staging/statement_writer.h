// Statements as operations of the dialect, for the trace and for `jit` alike.
#pragma once

#include <map>
#include <vector>

#include "array/statement.h"
#include "dialect/ops.h"

namespace nf::staging {

class StatementWriter {
 public:
  explicit StatementWriter(mlir::MLIRContext* context)
      : builder_(context), location_(builder_.getUnknownLoc()) {}
  virtual ~StatementWriter() = default;

 protected:
  /// What a number is for, which decides how much of it a batch may be compiled for.
  enum class Role : uint8_t { Extent, Start, Step };

  /// Within one block, numbers that are known to be equal must give the same value.
  virtual mlir::Value numberOf(Extent number, Role role) = 0;
  virtual mlir::Value bytesValueOf(Extent bytes, DType dtype) = 0;
  virtual mlir::Value bufferOf(const Buffer& buffer) = 0;
  virtual mlir::Value scalarOf(const Operand& operand) = 0;

  void write(const Statement& statement);
  /// The view, without axes, of an array's first element.
  mlir::Value writeElement(const View& view) { return writeView(view, loopsOver(view, {})); }
  /// The size of a dense layout.
  mlir::Value bytesIn(const Layout& layout);
  mlir::Type typeOf(DType dtype) { return ir::typeOf(builder_.getContext(), dtype); }
  /// These two take values or scalars.
  mlir::Value map(Elementwise op, mlir::ValueRange inputs, DType result);
  mlir::Value converted(mlir::Value value, DType dtype);

  mlir::OpBuilder builder_;
  mlir::Location location_;

 private:
  /// The loops of one statement, and which of them each axis of an array runs along.
  struct LoopMap {
    llvm::SmallVector<mlir::Value> extents;
    Axes loopOfAxis;
  };

  llvm::SmallVector<mlir::Value> extentsOf(const Layout& layout);
  mlir::Value writeLayout(const Buffer& buffer, const Layout& layout);
  mlir::Value writeView(const View& view, const LoopMap& loops);
  LoopMap loopsOver(const View& view, const Axes& order);
  LoopMap loopsInAxisOrder(const View& view) { return loopsOver(view, cOrder(view.rank())); }
  LoopMap loopsInMemoryOrder(const View& view);
  mlir::Value writeAllAxes(const View& view) { return writeView(view, loopsInAxisOrder(view)); }
  void writeRoutine(const Statement& statement);
  void writeScatter(const Statement& statement);
  mlir::Value writeOperand(const Operand& operand, const LoopMap& loops, DType dtype);
  mlir::Value writeMap(const Statement& statement, const LoopMap& loops);
  mlir::Value writeValue(const Statement& statement, const LoopMap& loops);

  std::map<std::vector<const void*>, mlir::Value> layouts_;
};

}  // namespace nf::staging
