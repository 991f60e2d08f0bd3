// What a compiled function read from Python while it was staged, and must read again on each call.
#pragma once

#include <optional>
#include <vector>

#include "bindings/exchange.h"
#include "support/operations.h"

namespace nf::bindings {

/// What of an input array its function is compiled for.
struct ArrayForm {
  static constexpr int64_t kAny = -1;

  DType dtype = DType::Bool;
  Shape extents;  ///< `kAny` unless it is short.
  Shape strides;  ///< `kAny` unless it is zero or one element, or the array is dense.
  Axes order;
  bool dense = false;
  bool distinct = false;
  bool writable = false;

  static ArrayForm of(const NumpyLayout& layout);
  /// Of any array in C order.
  static ArrayForm open(DType dtype, int rank);
  /// The least extent that is `kAny`.
  static int64_t leastExtent(int rank) { return rank == 1 ? 2 : kShortAxis + 1; }
  friend bool operator==(const ArrayForm&, const ArrayForm&) = default;
};

/// One step from an object that was read earlier.
struct Read {
  enum class Access : uint8_t {
    Argument,  ///< The function, its positional arguments or its keyword ones: `parent` says which.
    Constant,  ///< `key` itself.
    Attribute,  ///< `parent.key`
    Item,       ///< `parent[key]`
    Call,       ///< `key(parent)`
  };
  enum class Expect : uint8_t {
    Anything,
    Absent,
    Identical,
    Equal,   ///< And of the same type.
    Type,    ///< Exactly.
    Unique,  ///< As `Type`, and not the object of another unique read.
    Same,    ///< The object of the read `other`.
    Number,  ///< Of the type of `expected`. It goes into `word`.
    Array,   ///< Its handle and whatever `form` leaves open go into the words from `word` on.
  };

  Access access;
  int32_t parent;
  nb::object key;
  bool canChange;  ///< While the function runs.
  Expect expect = Expect::Anything;
  nb::object expected;
  int32_t other = 0;
  int32_t word = 0;
  int32_t objectWord = -1;  ///< For a handle on the object itself.
  ArrayForm form;
  bool mayOverlap = false;  ///< With the other arrays that may.

  /// An array's buffer starts at its lowest byte, or at that of all the arrays that it overlaps.
  /// If its first element may be elsewhere, the word after the handle says where.
  bool hasOffset() const { return mayOverlap || !form.dense; }
  /// Null if there is nothing there.
  nb::object fetch(nb::handle from) const;
};

/// Whether a compiled function that was given `a` can take `b` for it.
bool isInterchangeable(nb::handle a, nb::handle b);

}  // namespace nf::bindings
