// The parts of an array that slices select, and sums of values that each cover such a part.
#pragma once

#include "autodiff/emitter.h"

namespace nf::autodiff {

/// A grid in an array. Its own axes are those that are not fixed, in the same order.
struct Window {
  struct Axis {
    ir::Polynomial start;
    ir::Polynomial extent = 1;
    int64_t step = 0;  ///< Positive, or 0 if the axis is fixed.
    friend bool operator==(const Axis&, const Axis&) = default;
  };
  llvm::SmallVector<Axis, 2> axes;

  static Window all(const ir::Index& extents);
  ir::Index extents() const;
  /// As a part of `outer`, which has it all, and is it or has no gaps.
  Window within(const Window& outer) const;
  friend bool operator==(const Window&, const Window&) = default;
};

/// One window for both, if they are nearly the same, as the terms of a stencil are.
std::optional<Window> hullOf(const ir::IndexAnalysis& analysis, const Window& a, const Window& b);

/// How a view or an `nf.reindex` of a value arranges the elements of a window.
struct Placement {
  Window window;
  llvm::SmallVector<int32_t> axes;  ///< For each of the window's, which of its own it is.
  llvm::SmallVector<bool> isFlipped;
  ir::Index extents;

  /// Nothing if a step is known only at run time, or follows several axes.
  static std::optional<Placement> of(ir::IndexAnalysis& analysis, mlir::Value array);
  bool isPlain() const;
};

/// Writes code for windows. Their polynomials belong to the code that is being differentiated.
class WindowWriter {
 public:
  WindowWriter(Emitter& out, const ir::IndexAnalysis& analysis,
               ir::IndexWriter::Lookup lookup = std::identity())
      : out(out), indexes_(analysis, std::move(lookup)) {}

  Emitter& out;

  mlir::Value write(const ir::Polynomial& index) { return indexes_.write(out, index); }
  Values write(const ir::Index& index);
  /// Of a view or a value with these extents.
  mlir::Value select(mlir::Value array, const ir::Index& extents, const Window& window);
  /// `base` with `piece` in a window without gaps.
  mlir::Value insert(mlir::Value piece, mlir::Value base, const Window& window);
  /// From the window's axes to those of the placement.
  mlir::Value arrange(mlir::Value value, const Placement& placement);
  /// The adjoint of that.
  mlir::Value collect(mlir::Value value, const Placement& placement);

 private:
  ir::IndexWriter indexes_;
};

/// Changes to an array that have not been made yet: perhaps one window is cleared, and then values
/// are added to others.
class Changes {
 public:
  /// `before` is what the window held.
  void clear(const Window& window, mlir::Value before) { hole_ = {window, before}; }
  void add(Emitter& out, const Window& window, mlir::Value value);
  bool isEmpty() const { return !hole_ && pieces_.empty(); }
  size_t count() const { return pieces_.size(); }
  bool clears() const { return hole_.has_value(); }

  /// Takes out as many as suit one statement, and gives the window that they are then relative to.
  std::pair<Window, Changes> takeGroup(const ir::IndexAnalysis& analysis);
  /// What they make of `base`, which is null for zeros. No window may have gaps.
  mlir::Value applyTo(WindowWriter& windows, mlir::Value base, const ir::Index& extents);

 private:
  struct Piece {
    Window window;
    mlir::Value value;
  };
  void joinComponents(WindowWriter& windows, const ir::Index& extents);

  std::optional<Piece> hole_;
  std::vector<Piece> pieces_;
};

}  // namespace nf::autodiff
