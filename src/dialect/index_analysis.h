// Symbolic extents and index functions: which elements of its operands each element needs.
#pragma once

#include <optional>
#include <vector>

#include "dialect/aliases.h"
#include "dialect/ops.h"
#include "dialect/polynomial.h"

namespace nf::ir {

/// One polynomial for each axis: the extents of a value or of a loop nest, or a position in it.
using Index = llvm::SmallVector<Polynomial, 2>;

/// One element of a value or view, as a function of the indexes of a loop nest.
struct Element {
  mlir::Value value;
  Index index;

  friend bool operator==(const Element&, const Element&) = default;
  struct Hash {
    size_t operator()(const Element& element) const {
      return llvm::hash_combine(element.value, llvm::hash_combine_range(element.index));
    }
  };
};

/// Where an element of an `nf.insert` comes from.
struct Choice {
  std::optional<Element> piece;  ///< Absent if it is never the piece.
  std::optional<Element> base;   ///< Absent if it is always the piece.
  /// It is the piece where all of these are negative.
  llvm::SmallVector<Polynomial, 0> conditions;
};

struct Interval {
  Polynomial first;
  Polynomial last;
};

/// An atom is the index of a loop, a value of the host program, or a wrapped index. Indexes and
/// addresses are linear in the loop indexes and the wrapped ones, which are said to vary.
class IndexAnalysis {
 public:
  /// `index` if that is less than `extent`, and otherwise `index - extent`.
  struct Wrap {
    Polynomial index;
    Polynomial extent;
  };

  IndexAnalysis();

  static Atom loopAtom(size_t loop) { return static_cast<Atom>(loop); }
  static Index loopIndexes(size_t rank);
  bool varies(Atom atom) const { return !atoms_[atom].host; }
  /// Null unless `atom` is a wrapped index.
  const Wrap* wrapOf(Atom atom) const;
  mlir::Value hostValueOf(Atom atom) const { return atoms_[atom].host; }
  /// The varying atoms in `polynomial`: loops in order, and then wrapped indexes.
  llvm::SmallVector<Atom> varyingAtoms(const Polynomial& polynomial) const;
  Polynomial invariantPart(const Polynomial& polynomial) const;
  bool dependsOnLoop(const Polynomial& polynomial, size_t loop) const;

  Polynomial polynomialOf(mlir::Value index);
  Index polynomialsOf(mlir::ValueRange indexes);
  /// The extents of a value or view.
  llvm::SmallVector<mlir::Value> extentValuesOf(mlir::Value array);
  Index extentsOf(mlir::Value array) { return polynomialsOf(extentValuesOf(array)); }

  /// Whether two buffers that exist at the same time can overlap.
  bool mayAlias(mlir::Value a, mlir::Value b) const { return aliases_.mayAlias(a, b); }

  bool isNonNegative(const Polynomial& invariant) const;
  /// Bounds on `index` over the loop nest `space`, if the sign of each step is known.
  std::optional<Interval> rangeOf(const Polynomial& index, const Index& space) const;
  /// A guess at the number of points in `extents`, for cost models.
  double typicalVolume(const Index& extents) const;

  /// The elements that `element` is computed from. It must not belong to a reduction.
  llvm::SmallVector<Element, 0> sourcesOf(const Element& element, const Index& space);
  Choice choose(InsertOp insert, const Index& index, const Index& space);
  /// Follows an element of a view back to the `nf.view` that it is part of.
  Element locate(Element element);
  /// Its address in bytes, given the result of `locate`.
  Polynomial addressOf(const Element& located);

 private:
  struct AtomInfo {
    mlir::Value host;
    std::optional<int64_t> least;
    std::optional<Wrap> wrap;
  };

  Polynomial wrapped(const Polynomial& index, const Polynomial& extent, const Index& space);
  Element sourceOf(ReindexOp reindex, const Index& index);

  mutable Aliases aliases_;
  std::vector<AtomInfo> atoms_;
  llvm::DenseMap<mlir::Value, Polynomial> polynomials_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> extents_;
};

}  // namespace nf::ir
