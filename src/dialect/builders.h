// Pieces of IR that several passes make or look for.
#pragma once

#include <functional>
#include <unordered_map>

#include "dialect/index_analysis.h"

namespace nf::ir {

mlir::Value indexConstant(mlir::OpBuilder& builder, int64_t value);

/// Computes a polynomial in the host program, from the value that `valueOf` gives for each atom.
mlir::Value writePolynomial(mlir::OpBuilder& builder, mlir::Location location,
                            const Polynomial& polynomial,
                            llvm::function_ref<mlir::Value(Atom)> valueOf);

/// Computes polynomials in the host program, each once, at places that follow one another.
class IndexWriter {
 public:
  using Lookup = std::function<mlir::Value(mlir::Value)>;
  /// `lookup` gives what stands for an atom's value where the code is written.
  explicit IndexWriter(const IndexAnalysis& analysis, Lookup lookup = std::identity())
      : analysis_(analysis), lookup_(std::move(lookup)) {}
  mlir::Value write(mlir::OpBuilder& builder, const Polynomial& index);

 private:
  const IndexAnalysis& analysis_;
  Lookup lookup_;
  std::unordered_map<Polynomial, mlir::Value, Polynomial::Hash> written_;
};

/// An `nf.reindex` of a view or a value.
mlir::Value reindexed(mlir::OpBuilder& builder, mlir::Value source, mlir::ValueRange extents,
                      mlir::ValueRange starts, mlir::ValueRange steps,
                      llvm::ArrayRef<int32_t> axes);
/// A view or value transposed or broadcast: its axis `d` becomes `axes[d]` of `extents`.
mlir::Value rearranged(mlir::OpBuilder& builder, mlir::Value source, mlir::ValueRange extents,
                       llvm::ArrayRef<int32_t> axes);

struct DenseLayout {
  llvm::SmallVector<mlir::Value> strides;
  mlir::Value bytes;
};
/// The layout of a C array.
DenseLayout denseLayout(mlir::OpBuilder& builder, mlir::ValueRange extents, DType dtype);

/// The whole view of a new buffer.
ViewOp allocateArray(mlir::OpBuilder& builder, mlir::ValueRange extents, mlir::Type element);

/// The first `count` bytes of a buffer.
ViewOp viewOfBytes(mlir::OpBuilder& builder, mlir::Value buffer, mlir::Value count);
/// Computes `value` into a new buffer where it is defined, and makes its users read that.
void storeInTemporary(IndexAnalysis& analysis, mlir::Value value);

/// The `nf.view` that `view` is part of.
ViewOp rootOf(mlir::Value view);
inline mlir::Value bufferOf(mlir::Value view) { return rootOf(view).getBuffer(); }
/// The same elements of another buffer.
mlir::Value onBuffer(mlir::OpBuilder& builder, mlir::Value view, mlir::Value buffer);
/// Whether two `nf.view`s have the same elements of one buffer at the same indexes.
bool haveOneLayout(IndexAnalysis& analysis, ViewOp a, ViewOp b);
/// Whether the program may replace or reuse the buffer's memory.
bool isOwned(mlir::Value buffer);
/// Whether it is owned, and only statements and dispatches of its own block, and perhaps the
/// function's return, ever see it.
bool staysInBlock(mlir::Value buffer);

/// How much of its root a view covers.
enum class Coverage : uint8_t {
  All,
  Interior,  ///< A box that leaves out a border of constant width.
  Box,       ///< Any other box, with the axes in order.
  Other,
};
Coverage coverageOf(IndexAnalysis& analysis, mlir::Value view);

/// What the root of `write`'s view, which must be a box, holds afterwards if it held `before`.
mlir::Value contentsAfter(mlir::OpBuilder& builder, WriteOp write, mlir::Value before);

/// Whether `value` could be defined before `loop`. `moves` gets what would have to move, in order.
bool canMoveBefore(mlir::Value value, mlir::Operation* loop,
                   llvm::SetVector<mlir::Operation*>* moves = nullptr);
/// The values from outside `op` that its regions use.
llvm::SetVector<mlir::Value> capturedBy(mlir::Operation* op);
/// Whether there are no loops, kernels or callbacks in it.
bool hasOnlyScalars(mlir::Block& block);

/// Whether the host program itself may read or write an array anywhere in it.
bool touchesElements(mlir::Operation* op);

/// Whether a vector with this many bytes between its lanes must be put together one lane at a time.
bool isFar(const Polynomial& stride);

/// In a batch, a location has no file, and its line is the number of a statement.
bool isUsersLine(mlir::Location location);
/// Tells `numfuse.explain` about a decision, if the user's line is known.
void explain(mlir::Location location, const llvm::Twine& decision);

/// The passes know that layouts are equal, and that a view has all of one, by their being one
/// operation.
void mergeEqualViews(mlir::Block& block);

/// Erases the operations of `block` that have no effect and no users.
void eraseDeadOperations(mlir::Block& block);

}  // namespace nf::ir
