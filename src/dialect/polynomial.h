#pragma once

#include <cstdint>
#include <optional>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace nf::ir {

/// An unknown integer. `IndexAnalysis` says what each one stands for.
using Atom = uint32_t;

/// A polynomial over atoms, in a canonical form: equal polynomials have equal terms.
/// Arithmetic throws an `Error` if a coefficient outgrows an extent.
class Polynomial {
 public:
  struct Term {
    llvm::SmallVector<Atom, 4> atoms;  ///< Sorted.
    int64_t coefficient;

    friend bool operator==(const Term&, const Term&) = default;
  };

  Polynomial(int64_t constant = 0);
  static Polynomial of(Atom atom);

  llvm::ArrayRef<Term> terms() const { return terms_; }
  std::optional<int64_t> asConstant() const;
  int64_t constantTerm() const;
  bool contains(Atom atom) const;
  /// The factor of `atom`, in which the polynomial must be linear.
  Polynomial coefficientOf(Atom atom) const;
  /// The exact quotient, if `divisor` is one term that divides each of these.
  std::optional<Polynomial> dividedBy(const Polynomial& divisor) const;
  /// The terms in which no atom is `excluded`.
  Polynomial without(llvm::function_ref<bool(Atom)> excluded) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  friend bool operator==(const Polynomial&, const Polynomial&) = default;
  friend llvm::hash_code hash_value(const Polynomial& polynomial);  // NOLINT(*-identifier-naming)
  struct Hash {
    size_t operator()(const Polynomial& polynomial) const { return hash_value(polynomial); }
  };

 private:
  void add(const Term& term);

  llvm::SmallVector<Term, 2> terms_;  ///< Sorted by atoms, so a constant term comes first.
};

}  // namespace nf::ir
