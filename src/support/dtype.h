// The element types that numfuse compiles.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace nf {

enum class DType : uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};
inline constexpr size_t kDTypeCount = 14;

/// Ordered as NumPy's "same_kind" casting rule orders them.
enum class Kind : uint8_t { Bool, Unsigned, Signed, Float, Complex };

struct DTypeInfo {
  Kind kind;
  int bytes;
};

inline constexpr std::array<DTypeInfo, kDTypeCount> kDTypes = {{
    {Kind::Bool, 1},
    {Kind::Signed, 1},
    {Kind::Unsigned, 1},
    {Kind::Signed, 2},
    {Kind::Unsigned, 2},
    {Kind::Signed, 4},
    {Kind::Unsigned, 4},
    {Kind::Signed, 8},
    {Kind::Unsigned, 8},
    {Kind::Float, 2},
    {Kind::Float, 4},
    {Kind::Float, 8},
    {Kind::Complex, 8},
    {Kind::Complex, 16},
}};

constexpr Kind kindOf(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].kind; }
constexpr int bytesOf(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].bytes; }
constexpr bool isSigned(DType dtype) { return kindOf(dtype) == Kind::Signed; }
constexpr bool isInteger(DType dtype) { return isSigned(dtype) || kindOf(dtype) == Kind::Unsigned; }
constexpr bool isFloat(DType dtype) { return kindOf(dtype) == Kind::Float; }
constexpr bool isComplex(DType dtype) { return kindOf(dtype) == Kind::Complex; }
constexpr bool isInexact(DType dtype) { return kindOf(dtype) >= Kind::Float; }

/// The narrowest type of `kind` that has at least `bytes`, or else the widest.
constexpr DType dtypeOf(Kind kind, int bytes) {
  size_t found = 0;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (kDTypes[i].kind != kind) continue;
    found = i;
    if (kDTypes[i].bytes >= bytes) break;
  }
  return static_cast<DType>(found);
}

/// The type of a complex number's parts. Any other type is its own.
constexpr DType realOf(DType dtype) {
  return isComplex(dtype) ? dtypeOf(Kind::Float, bytesOf(dtype) / 2) : dtype;
}

}  // namespace nf
