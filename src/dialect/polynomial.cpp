#include "dialect/polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "support/extent.h"

namespace nf::ir {

Polynomial::Polynomial(int64_t constant) {
  if (constant != 0) terms_.push_back({{}, constant});
}

Polynomial Polynomial::of(Atom atom) {
  Polynomial result;
  result.terms_.push_back({{atom}, 1});
  return result;
}

std::optional<int64_t> Polynomial::asConstant() const {
  if (!terms_.empty() && !terms_.back().atoms.empty()) return std::nullopt;
  return constantTerm();
}

int64_t Polynomial::constantTerm() const {
  return !terms_.empty() && terms_.front().atoms.empty() ? terms_.front().coefficient : 0;
}

bool Polynomial::contains(Atom atom) const {
  return llvm::any_of(terms_,
                      [&](const Term& term) { return llvm::is_contained(term.atoms, atom); });
}

Polynomial Polynomial::coefficientOf(Atom atom) const {
  Polynomial result;
  for (const Term& term : terms_) {
    if (!llvm::is_contained(term.atoms, atom)) continue;
    Term rest = term;
    llvm::erase(rest.atoms, atom);
    result.add(rest);
  }
  return result;
}

std::optional<Polynomial> Polynomial::dividedBy(const Polynomial& divisor) const {
  if (divisor.terms_.size() != 1) return std::nullopt;
  const Term& by = divisor.terms_.front();
  Polynomial quotient;
  for (const Term& term : terms_) {
    if (term.coefficient % by.coefficient != 0 || !std::ranges::includes(term.atoms, by.atoms)) {
      return std::nullopt;
    }
    Term rest{{}, term.coefficient / by.coefficient};
    std::ranges::set_difference(term.atoms, by.atoms, std::back_inserter(rest.atoms));
    quotient.add(rest);
  }
  return quotient;
}

Polynomial Polynomial::without(llvm::function_ref<bool(Atom)> excluded) const {
  Polynomial result;
  for (const Term& term : terms_) {
    if (llvm::none_of(term.atoms, excluded)) result.terms_.push_back(term);
  }
  return result;
}

void Polynomial::add(const Term& term) {
  auto* place = llvm::partition_point(terms_, [&](const Term& t) { return t.atoms < term.atoms; });
  if (place == terms_.end() || place->atoms != term.atoms) {
    terms_.insert(place, term);
    return;
  }
  place->coefficient = fold(ExtentOp::Add, place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms_.erase(place);
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const Polynomial::Term& term : b.terms_) a.add(term);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const Polynomial::Term& left : a.terms_) {
    for (const Polynomial::Term& right : b.terms_) {
      Polynomial::Term term{left.atoms,
                            fold(ExtentOp::Multiply, left.coefficient, right.coefficient)};
      term.atoms.append(right.atoms);
      std::ranges::sort(term.atoms);
      result.add(term);
    }
  }
  return result;
}

llvm::hash_code hash_value(const Polynomial& polynomial) {  // NOLINT(*-identifier-naming)
  size_t hash = 0;
  for (const Polynomial::Term& term : polynomial.terms_) {
    hash = (hash * 1000003) + term.coefficient;
    for (const Atom atom : term.atoms) hash = (hash * 8191) + atom;
  }
  return hash;
}

}  // namespace nf::ir
