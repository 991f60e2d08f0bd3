// What operations take: arrays and scalars.
#pragma once

#include <array>
#include <cstring>

#include "array/array.h"

namespace nf {

struct Scalar {
  DType dtype = DType::Bool;
  /// Python's `int`, `float` and `complex` are weak: they adapt to the other operands' type.
  bool weak = false;
  std::array<int64_t, 2> words{};  ///< The bytes of the value, as an array would hold them.
  /// Under `jit`, which of the staged program's values it is instead. For an int64 that is also
  /// its number as a symbolic extent.
  int32_t staged = Buffer::kReal;

  bool isStaged() const { return staged != Buffer::kReal; }

  template <class T>
  static Scalar of(DType dtype, bool weak, T value) {
    Scalar scalar{dtype, weak};
    std::memcpy(scalar.words.data(), &value, sizeof value);
    return scalar;
  }
  static Scalar python(int64_t value) { return of(DType::Int64, true, value); }
  static Scalar python(double value) { return of(DType::Float64, true, value); }
  /// A size as Python's `int`, or else as NumPy's `intp`.
  static Scalar count(Extent value, bool weak = false) {
    if (value.isConstant()) return of(DType::Int64, weak, value.constant());
    return {DType::Int64, weak, {}, static_cast<int32_t>(value.symbolId())};
  }

  template <class T>
  T as() const {
    T value;
    std::memcpy(&value, words.data(), sizeof value);
    return value;
  }
};

/// Refers to an array, which must outlive it, or holds a scalar.
class Input {
 public:
  Input() = default;
  Input(const Array& array) : array_(&array) {}
  Input(const Scalar& scalar) : scalar_(scalar) {}

  const Array* array() const { return array_; }
  const Scalar& scalar() const { return scalar_; }
  DType dtype() const { return array_ != nullptr ? array_->dtype() : scalar_.dtype; }
  bool isWeak() const { return array_ == nullptr && scalar_.weak; }

 private:
  const Array* array_ = nullptr;
  Scalar scalar_;
};

}  // namespace nf
