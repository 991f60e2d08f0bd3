// Which bytes a part of a launch touches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/dtype.h"
#include "support/operations.h"

namespace nf {

struct Range {
  int64_t first = 0;
  int64_t end = 0;

  int64_t count() const { return end - first; }
  friend auto operator<=>(const Range&, const Range&) = default;
};

/// Some indexes of each loop of a nest.
using Box = std::vector<Range>;

Box wholeOf(std::span<const int64_t> extents);
int64_t pointsIn(const Box& box);

/// One load or store, over a box.
struct Touch {
  int32_t buffer;
  bool writes;
  /// From each address, or 0 if it may be anywhere in the buffer.
  int64_t bytes;
  int64_t address;  ///< Where all the indexes would be 0.
  std::vector<int64_t> strides;
  Box box;
  bool isScatter = false;  ///< It may read those bytes, and leave any of them as they are.
};

/// What a kernel's inspector has found: bounds on the offsets that data gives its lookups.
struct Inspection {
  size_t loop = 0;
  std::vector<Range> pieces;  ///< Of that loop, in order.
  /// For each piece and lookup, the least offset and the greatest.
  std::vector<int64_t> bounds;
};

/// The arithmetic by which a kernel gets its addresses.
struct Addressing {
  struct Node {
    /// `a` is the number of a loop or of a constant's word, or the value. The rest take nodes.
    enum class Kind : uint8_t {
      Loop,
      Constant,
      Literal,
      Add,
      Subtract,
      Multiply,
      Less,
      And,
      Not,
      Select
    };
    Kind kind;
    int64_t a = 0;
    int64_t b = 0;
    int64_t c = 0;
  };
  static constexpr int64_t kNone = -1;
  struct Access {
    int32_t buffer;
    bool writes;
    DType dtype;
    int64_t address;         ///< `kNone` if it may be anywhere.
    int64_t guard;           ///< `kNone` if it always happens.
    int64_t lookup = kNone;  ///< Its number, if data adds an offset that the inspector finds.
  };
  /// A buffer that gets one value for each kept point.
  struct Result {
    int32_t buffer;
    DType dtype;
    Reduction kind;
  };
  struct Scatter {
    int32_t buffer;
    DType dtype;
    bool adds;  ///< Numbers of the buffer's own type.
  };

  std::vector<Node> nodes;
  std::vector<Access> accesses;
  std::vector<Result> results;
  std::optional<Scatter> scatter;

  /// The text of a kernel with the same arguments, and two more buffers for each lookup, which get
  /// its least and greatest offset. It has a first loop of one index if this kernel has none.
  std::string inspector;
  int64_t lookups = 0;
  std::vector<size_t> loopsOfOffsets;  ///< Those that they may depend on.

  /// It cuts the box where a `roll` wraps or a piece begins. `results` are left out.
  std::vector<Touch> touches(std::span<const int64_t> constants, const Box& box,
                             const Inspection* inspection = nullptr) const;
  /// The constants of a launch whose whole nest does what `box` would.
  std::vector<int64_t> narrowed(std::span<const int64_t> constants, const Box& box) const;
};

}  // namespace nf
