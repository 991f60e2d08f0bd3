#include "staging/integers.h"

#include <algorithm>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace nf::staging {
namespace {

using Kind = AtomInfo::Kind;

/// A proof that takes more is given up, and the test stays in the program.
constexpr int kMaxProofSteps = 200;

/// Bounds each atom by itself, which settles the simple cases without a guard.
std::optional<int64_t> leastOf(const Polynomial& value, llvm::ArrayRef<AtomInfo> atoms) {
  int64_t least = 0;
  for (const Polynomial::Term& term : value.terms()) {
    int64_t product = term.coefficient;
    for (const Atom atom : term.atoms) {
      const AtomInfo& info = atoms[atom];
      const std::optional<int64_t> bound = term.coefficient > 0 ? info.least : info.most;
      if (!bound || info.least.value_or(-1) < 0) return std::nullopt;
      if (__builtin_mul_overflow(product, *bound, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(least, product, &least)) return std::nullopt;
  }
  return least;
}

/// Adds its atoms, and all those that they are derived from.
void collectSources(const Polynomial& value, llvm::ArrayRef<AtomInfo> atoms,
                    llvm::SetVector<Atom>& sources) {
  for (const Polynomial::Term& term : value.terms()) {
    for (const Atom atom : term.atoms) {
      if (!sources.insert(atom) || atoms[atom].kind != Kind::Derived) continue;
      collectSources(atoms[atom].a, atoms, sources);
      collectSources(atoms[atom].b, atoms, sources);
    }
  }
}

}  // namespace

Atom Integers::add(const AtomInfo& info) {
  atoms_.push_back(info);
  return static_cast<Atom>(atoms_.size() - 1);
}

std::optional<int64_t> Integers::exampleOfAtom(Atom atom) const {
  const AtomInfo& info = atoms_[atom];
  if (info.kind == Kind::Input) return info.example;
  if (info.kind != Kind::Derived) return std::nullopt;
  if (const auto known = examples_.find(atom); known != examples_.end()) return known->second;
  const auto a = exampleOf(info.a);
  const auto b = exampleOf(info.b);
  const bool divides = info.op == ExtentOp::FloorDivide || info.op == ExtentOp::Remainder;
  std::optional<int64_t> example;
  if (a && b && std::max(*a, *b) < Extent::kLimit && std::min(*a, *b) > -Extent::kLimit &&
      !(divides && b == 0)) {
    example = fold(info.op, *a, *b);
  }
  return examples_[atom] = example;
}

std::optional<int64_t> Integers::exampleOf(const Polynomial& value) const {
  int64_t sum = 0;
  for (const Polynomial::Term& term : value.terms()) {
    int64_t product = term.coefficient;
    for (const Atom atom : term.atoms) {
      const std::optional<int64_t> example = exampleOfAtom(atom);
      if (!example || __builtin_mul_overflow(product, *example, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
  }
  return sum;
}

std::vector<Atom> Integers::countersIn(const Polynomial& value) const {
  llvm::SetVector<Atom> sources;
  collectSources(value, atoms_, sources);
  std::vector<Atom> counters;
  llvm::copy_if(sources, std::back_inserter(counters),
                [&](Atom atom) { return atoms_[atom].kind == Kind::Counter; });
  return counters;
}

std::vector<Polynomial> Integers::guards() const {
  std::vector<Polynomial> all;
  all.reserve(guards_.size());
  for (const auto& [varying, constant] : guards_) all.push_back(varying + constant);
  return all;
}

std::map<Atom, Polynomial> Integers::redundantInputs() const {
  std::vector<Polynomial> zeros;
  for (const auto& [varying, constant] : guards_) {
    const auto opposite = guards_.find(varying * -1);
    const bool isLinear =
        llvm::all_of(varying.terms(), [](auto& t) { return t.atoms.size() == 1; });
    if (isLinear && opposite != guards_.end() && opposite->second == -constant) {
      zeros.push_back(varying + constant);
    }
  }
  llvm::sort(zeros, [](auto& a, auto& b) { return size_t{hash_value(a)} < size_t{hash_value(b)}; });
  std::map<Atom, Polynomial> known;
  for (const Polynomial& zero : zeros) {
    // The largest, so that what is left of the others keeps its lower bound.
    std::optional<Atom> chosen;
    for (const Polynomial::Term& term : zero.terms()) {
      if (term.atoms.empty() || term.coefficient != -1) continue;
      const Atom atom = term.atoms.front();
      const Polynomial value = zero + Polynomial::of(atom);
      const std::optional<int64_t> least = atoms_[atom].least;
      if (!least || leastOf(value, atoms_) >= least || value.asConstant()) chosen = atom;
    }
    if (!chosen) continue;
    const Polynomial solved = zero;
    const auto substitute = [&](Polynomial& in) { in = in + in.coefficientOf(*chosen) * solved; };
    for (auto& [atom, value] : known) substitute(value);
    known[*chosen] = solved + Polynomial::of(*chosen);
    llvm::for_each(zeros, substitute);
  }
  return known;
}

bool Integers::provesAll(std::initializer_list<Polynomial> values, Guards guards) {
  Proof proof{guards};
  try {
    if (!llvm::all_of(values, [&](const Polynomial& value) { return prove(value, proof); })) {
      return false;
    }
  } catch (const Error&) {
    return false;  // A coefficient overflowed.
  }
  for (const Polynomial& guard : proof.assumed) {
    const int64_t constant = guard.constantTerm();
    int64_t& least = guards_.try_emplace(guard - constant, constant).first->second;
    least = std::min(least, constant);
  }
  return true;
}

bool Integers::isNonNegative(const Polynomial& value, Guards guards) {
  return provesAll({value}, Guards::Forbidden) ||
         (guards == Guards::Allowed && provesAll({value}, guards));
}

bool Integers::areEqual(const Polynomial& a, const Polynomial& b, Guards guards) {
  return a == b || provesAll({a - b, b - a}, guards);
}

bool Integers::proveOfInputs(const Polynomial& value, Proof& proof) const {
  const auto known = guards_.find(value - value.constantTerm());
  if (known != guards_.end() && known->second <= value.constantTerm()) return true;
  if (proof.guards == Guards::Forbidden || exampleOf(value).value_or(-1) < 0) return false;
  proof.assumed.push_back(value);
  return true;
}

bool Integers::prove(const Polynomial& value, Proof& proof) const {
  if (leastOf(value, atoms_).value_or(-1) >= 0) return true;
  if (value.asConstant() || ++proof.steps > kMaxProofSteps) return false;
  // The latest atom, since its bounds are in earlier ones.
  std::optional<Atom> latest;
  for (const Polynomial::Term& term : value.terms()) {
    for (const Atom atom : term.atoms) {
      if (atoms_[atom].kind != Kind::Input) latest = std::max(latest.value_or(0), atom);
    }
  }
  if (!latest) return proveOfInputs(value, proof);
  const Polynomial factor = value.coefficientOf(*latest);
  const Polynomial rest = value.without([&](Atom atom) { return atom == *latest; });
  if (factor * Polynomial::of(*latest) + rest != value) return false;  // It is not linear.
  const size_t assumed = proof.assumed.size();
  for (const bool lower : {true, false}) {
    if (prove(lower ? factor : factor * -1, proof) &&
        proveByBound(*latest, factor, rest, lower, proof)) {
      return true;
    }
    proof.assumed.resize(assumed);
  }
  return false;
}

/// Proves `factor * atom + rest` by the atom's lower bound, or by its upper one.
bool Integers::proveByBound(Atom atom, const Polynomial& factor, const Polynomial& rest, bool lower,
                            Proof& proof) const {
  const AtomInfo& info = atoms_[atom];
  const size_t assumed = proof.assumed.size();
  const auto holds = [&](const Polynomial& value) {
    if (prove(value, proof)) return true;
    proof.assumed.resize(assumed);
    return false;
  };
  const auto holdsAt = [&](const Polynomial& bound) { return holds(factor * bound + rest); };
  if (info.kind == Kind::Counter) {
    // A guard that the loop is empty would prove anything, and so also what cannot be compiled.
    const bool isEmptyInExample = exampleOf(info.a).value_or(1) <= 0;
    return holdsAt(lower ? 0 : info.a - 1) && (!isEmptyInExample || holdsAt(0));
  }
  if (info.kind == Kind::Derived && (info.op == ExtentOp::Min || info.op == ExtentOp::Max)) {
    const bool needsBoth = lower == (info.op == ExtentOp::Min);
    return needsBoth ? holdsAt(info.a) && holdsAt(info.b) : holdsAt(info.a) || holdsAt(info.b);
  }
  if (info.kind == Kind::Derived && info.op == ExtentOp::Remainder) {
    return holds(info.b - 1) && holdsAt(lower ? 0 : info.b - 1);
  }
  if (info.kind == Kind::Derived && info.op == ExtentOp::FloorDivide) {
    if (const int64_t k = info.b.asConstant().value_or(0); k > 0) {
      // k * atom is from a - k + 1 to a, and k times an integer is not negative if it is over -k.
      return holds(factor * (lower ? info.a - (k - 1) : info.a) + rest * k + (k - 1));
    }
    return holds(info.b - 1) && holds(info.a) && holdsAt(lower ? 0 : info.a);
  }
  const std::optional<int64_t> bound = lower ? info.least : info.most;
  return bound && holdsAt(*bound);
}

Polynomial Integers::derived(ExtentOp op, const Polynomial& a, const Polynomial& b) {
  const auto known = llvm::find_if(atoms_, [&](const AtomInfo& info) {
    return info.kind == Kind::Derived && info.op == op && info.a == a && info.b == b;
  });
  if (known != atoms_.end()) return Polynomial::of(static_cast<Atom>(known - atoms_.begin()));
  AtomInfo info{Kind::Derived, op, a, b};
  if (op == ExtentOp::Less || op == ExtentOp::Equal) {
    info.least = 0;
    info.most = 1;
  }
  return Polynomial::of(add(info));
}

Polynomial Integers::apply(ExtentOp op, const Polynomial& a, const Polynomial& b, Guards guards) {
  const auto atLeast = [&](const Polynomial& x, const Polynomial& y, Guards allowed) {
    return isNonNegative(x - y, allowed);
  };
  const std::optional<int64_t> divisor = b.asConstant();
  if (a.asConstant() && divisor && *divisor != 0) return fold(op, a.constantTerm(), *divisor);
  switch (op) {
    case ExtentOp::Add: return a + b;
    case ExtentOp::Subtract: return a - b;
    case ExtentOp::Multiply: return a * b;
    case ExtentOp::FloorDivide:
      if (b == 1) return a;
      if (const std::optional<Polynomial> quotient = a.dividedBy(b);
          quotient && (divisor || atLeast(b, 1, guards))) {
        return *quotient;
      }
      break;
    case ExtentOp::Remainder:
      // A small shift of a periodic axis.
      if (a.asConstant() && atLeast(b, std::abs(a.constantTerm()) + 1, guards)) {
        return a.constantTerm() < 0 ? a + b : a;
      }
      break;
    case ExtentOp::Min:
    case ExtentOp::Max:
      for (const Guards allowed : {Guards::Forbidden, guards}) {
        if (atLeast(b, a, allowed)) return op == ExtentOp::Min ? a : b;
        if (atLeast(a, b, allowed)) return op == ExtentOp::Min ? b : a;
      }
      break;
    case ExtentOp::Less:
      if (atLeast(a, b, guards)) return 0;
      if (atLeast(b, a + 1, guards)) return 1;
      break;
    case ExtentOp::Equal:
      if (areEqual(a, b, guards)) return 1;
      if (atLeast(a, b + 1, guards) || atLeast(b, a + 1, guards)) return 0;
      break;
  }
  return derived(op, a, b);
}

}  // namespace nf::staging
