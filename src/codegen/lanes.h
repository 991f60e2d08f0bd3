// A value of several threads that run as one vector, and the memory that it addresses.
#pragma once

#include <functional>

#include "codegen/memory.h"

namespace nf::codegen {

/// An integer that grows evenly from lane to lane is kept as scalars, so that it can address a run.
class Lanes {
 public:
  Lanes() = default;
  /// A vector, or a scalar that all lanes have.
  Lanes(const Num& number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  static Lanes linear(const Num& first, int64_t step, int count);

  explicit operator bool() const { return static_cast<bool>(number_); }
  bool isUniform() const { return !isLinear() && number_.lanes() == 1; }
  bool isLinear() const { return static_cast<bool>(step_.value); }
  /// A scalar if it is uniform. Otherwise the vector is computed where this is called.
  Num all() const;
  /// A scalar. It is true if all lanes are below `end` as unsigned numbers, and may be false
  /// anyway.
  Num areSurelyBelow(const Num& end) const;
  /// What `exact` gives, which is this in the lanes that are on if the scalar `holds` is true.
  Lanes provided(const Num& holds, std::function<Num()> exact) const;

  friend Lanes operator+(const Lanes& a, const Lanes& b) { return combine(Elementwise::Add, a, b); }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return combine(Elementwise::Subtract, a, b);
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return combine(Elementwise::Multiply, a, b);
  }

  /// It is the offsets in bytes. Without a mask there is one lane.
  Num load(const Pointer& base, DType dtype, const Num& mask) const;
  void store(const Pointer& base, const Num& value, const Num& mask) const;
  /// Gives what `strided` does with the first offset and a constant step that is not 0, if they
  /// have one, and otherwise what `scattered` does with them all.
  Nums access(int bytes, const Num& mask, llvm::function_ref<Nums(const Num&, const Step&)> strided,
              llvm::function_ref<Nums(const Num&)> scattered) const;
  /// For the threads that come later, if these address a run of elements of that size.
  void prefetch(const Pointer& base, int bytes) const;

 private:
  static Lanes combine(Elementwise op, const Lanes& a, const Lanes& b);

  Num number_;  ///< If it is linear, that of the first lane.
  Step step_;
  int count_ = 1;
  Num holds_;
  std::function<Num()> exact_;
};

}  // namespace nf::codegen
