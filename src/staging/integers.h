// What is known about a staged function's integers, and what its compiled form assumes of them.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dialect/polynomial.h"
#include "support/extent.h"

namespace nf::staging {

using ir::Atom;
using ir::Polynomial;

struct AtomInfo {
  enum class Kind : uint8_t {
    Input,    ///< Known on entry. It is `example` in the call that is being staged.
    Counter,  ///< Of a loop, from 0 to `a` - 1.
    Derived,  ///< `op` of `a` and `b`.
    Unknown,
  };
  Kind kind;
  ExtentOp op = ExtentOp::Add;
  Polynomial a;
  Polynomial b;
  std::optional<int64_t> least;
  std::optional<int64_t> most;
  int64_t example = 0;
};

/// Proves inequalities by replacing atoms with their bounds until only inputs are left. What is
/// then true of the example becomes a guard, which is checked on entry. That is how index tests
/// and the clamping of slices leave loops: a call that fails a guard is staged again, and keeps
/// the test.
class Integers {
 public:
  enum class Guards : bool { Forbidden, Allowed };

  Atom add(const AtomInfo& info);
  const AtomInfo& infoOf(Atom atom) const { return atoms_[atom]; }
  void boundUnknown(Atom atom, int64_t least, int64_t most) {
    if (atoms_[atom].kind != AtomInfo::Kind::Unknown) return;
    atoms_[atom].least = least;
    atoms_[atom].most = most;
  }

  bool isNonNegative(const Polynomial& value, Guards guards);
  bool areEqual(const Polynomial& a, const Polynomial& b, Guards guards);
  /// Exact only if no step overflows.
  Polynomial apply(ExtentOp op, const Polynomial& a, const Polynomial& b, Guards guards);
  /// `op` of the two as an atom of its own. Nothing is assumed of a sum, so it may wrap.
  Polynomial derived(ExtentOp op, const Polynomial& a, const Polynomial& b);
  /// Its value in the example, if it depends on inputs alone.
  std::optional<int64_t> exampleOf(const Polynomial& value) const;
  /// The loop counters that `value` is computed from.
  std::vector<Atom> countersIn(const Polynomial& value) const;

  /// Polynomials of inputs, none of which may be negative.
  std::vector<Polynomial> guards() const;
  /// The inputs that the guards make equal to polynomials of the others.
  std::map<Atom, Polynomial> redundantInputs() const;

 private:
  struct Proof {
    Guards guards;
    std::vector<Polynomial> assumed;
    int steps = 0;
  };
  std::optional<int64_t> exampleOfAtom(Atom atom) const;
  bool provesAll(std::initializer_list<Polynomial> values, Guards guards);
  bool prove(const Polynomial& value, Proof& proof) const;
  bool proveOfInputs(const Polynomial& value, Proof& proof) const;
  bool proveByBound(Atom atom, const Polynomial& factor, const Polynomial& rest, bool lower,
                    Proof& proof) const;

  std::vector<AtomInfo> atoms_;
  /// Of derived atoms, each of which may be reached along very many paths.
  mutable std::unordered_map<Atom, std::optional<int64_t>> examples_;
  /// For each varying part, the least constant that has been added to it.
  std::unordered_map<Polynomial, int64_t, Polynomial::Hash> guards_;
};

}  // namespace nf::staging
