// What the recorder, the IR and the code generators agree on about each operation.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "support/dtype.h"

namespace nf {

enum class Elementwise : uint8_t {
#define NF_OP(id, ...) id,
#include "support/elementwise.def"
};

/// How the operands' common type gives the type that an operation computes in, and its result's.
enum class Typing : uint8_t {
  Same,       ///< Computes in the common type and returns it.
  Numeric,    ///< As `Same`, but bool becomes int8.
  Inexact,    ///< Each integer becomes the narrowest float that holds it.
  Quotient,   ///< Integers become float64.
  Magnitude,  ///< As `Same`, but a complex operand gives a real result.
  Predicate,  ///< Computes in the common type and returns bool.
  Logical,    ///< Every operand becomes bool.
  Choice,     ///< The first operand becomes bool, and the rest are as in `Same`.
};

constexpr DType resultType(Typing typing, DType computed) {
  if (typing == Typing::Predicate) return DType::Bool;
  return typing == Typing::Magnitude ? realOf(computed) : computed;
}

struct ElementwiseInfo {
  std::string_view name;
  int arity;
  Typing typing;
  std::string_view kinds;
  int cost;
};

inline constexpr std::array kElementwise = {
#define NF_OP(id, name, arity, typing, kinds, cost, ...) \
  ElementwiseInfo{name, arity, Typing::typing, kinds, cost},
#include "support/elementwise.def"
};

constexpr const ElementwiseInfo& infoOf(Elementwise op) {
  return kElementwise[static_cast<size_t>(op)];
}

/// Whether the table has code for it. If not, a routine computes it.
constexpr bool hasCode(Elementwise op, DType computed) {
  constexpr std::string_view kLetters = "biifc";  // By `Kind`.
  return infoOf(op).kinds.find(kLetters[static_cast<size_t>(kindOf(computed))]) !=
         std::string_view::npos;
}

/// What NumPy starts a `reduce` with, for the operations other than `add` and `multiply`.
constexpr std::optional<double> identityOf(Elementwise op) {
  using enum Elementwise;
  if (op == BitwiseAnd) return -1;
  if (op == Logaddexp || op == Logaddexp2) return -std::numeric_limits<double>::infinity();
  const bool isZero = op == BitwiseOr || op == BitwiseXor || op == LogicalXor || op == Hypot;
  return isZero || op == Gcd ? std::optional(0.0) : std::nullopt;
}

/// The last two apply any binary operation to the terms in order. A scan keeps every result.
enum class Reduction : uint8_t { Sum, Product, Min, Max, ArgMin, ArgMax, And, Or, Xor, Fold, Scan };

constexpr bool isOrdered(Reduction kind) { return kind >= Reduction::Fold; }

struct ReductionInfo {
  std::string_view name;
  Elementwise combine;
  bool givesPosition;
};

inline constexpr std::array kReductions = {
    ReductionInfo{"sum", Elementwise::Add, false},
    ReductionInfo{"prod", Elementwise::Multiply, false},
    ReductionInfo{"min", Elementwise::Minimum, false},
    ReductionInfo{"max", Elementwise::Maximum, false},
    ReductionInfo{"argmin", Elementwise::Minimum, true},
    ReductionInfo{"argmax", Elementwise::Maximum, true},
    ReductionInfo{"and", Elementwise::BitwiseAnd, false},
    ReductionInfo{"or", Elementwise::BitwiseOr, false},
    ReductionInfo{"xor", Elementwise::BitwiseXor, false},
    ReductionInfo{"fold", Elementwise::Cast, false},
    ReductionInfo{"scan", Elementwise::Cast, false},
};

constexpr const ReductionInfo& infoOf(Reduction kind) {
  return kReductions[static_cast<size_t>(kind)];
}

template <class Enum, class Table>
constexpr std::optional<Enum> findByName(const Table& table, std::string_view name) {
  for (size_t i = 0; i < table.size(); ++i) {
    if (table[i].name == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// What a call back into the embedding program may do, besides giving its results.
enum class CallEffect : uint8_t {
  Anything,
  OnArguments,  ///< It runs none of the user's code.
  Repeatable,   ///< As that, and all such calls may be made again, in order.
  Shows,        ///< It prints or makes text, from which no number comes back.
  None,
};

/// Which loops of a kernel's nest are reduced.
enum class Nest : uint8_t {
  Map,      ///< None.
  Rows,     ///< The inner ones.
  Columns,  ///< The outer ones.
};

/// In the units of the table of elementwise operations.
inline constexpr int kGatherCost = 20;
inline constexpr int kSearchCost = 200;

/// A kernel that costs no more for each point waits for memory. It reduces this many rows at once,
/// since the processor fetches several streams faster than one.
inline constexpr int kCheapKernel = 16;
inline constexpr int kRowsAtOnce = 4;

/// An axis of at most this many elements is compiled for its extent, and may be unrolled.
inline constexpr int kShortAxis = 4;
/// So is the last axis in memory up to this length, if the array has at least `kManyPoints` such
/// rows. It holds the components of a field, as in a lattice Boltzmann method.
inline constexpr int kMaxComponents = 27;
inline constexpr int kManyPoints = 4096;

constexpr bool areComponents(int64_t lastExtent, int64_t size) {
  return lastExtent <= kMaxComponents && size >= kManyPoints * lastExtent;
}

/// A rounded sum or product along a row deals its terms in turn to this many partial results, in
/// double precision, and then merges the second half of those into the first until one is left.
constexpr int partsOfRow(DType dtype) { return bytesOf(dtype) >= 8 ? 8 : 16; }

}  // namespace nf
