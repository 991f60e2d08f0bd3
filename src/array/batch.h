// The statements of one flush, split into a fingerprint and arguments.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "array/statement.h"

namespace nf {

/// A number as the compiler may know it: a constant, or an argument plus a constant.
struct Size {
  static constexpr int32_t kConstant = -1;
  int32_t argument;
  int32_t constant;
};

/// One plan serves all the batches with the same fingerprint. So a planner must read numbers only
/// through `extent`, `start`, `step` and `bytes`, which say no more than the fingerprint does.
class Batch {
 public:
  /// Numbers that differ by at most this much are known to, and share an argument.
  static constexpr int kMaxShift = 8;
  /// No argument that `extent` or `start` gives is less than this.
  static constexpr int kLeastSize = kShortAxis + 1;

  struct BufferUse {
    Buffer* buffer;
    bool stored;    ///< It comes with values, in an argument.
    bool survives;  ///< Its values are wanted afterwards.
    bool pinned;    ///< Its values must stay in the memory it comes with.
  };

  /// The buffers' marks must say which survive, and must not be numbered yet.
  void assign(std::span<const Statement* const> statements);

  std::span<const Statement* const> statements() const { return statements_; }
  /// In the order of `Buffer::Marks::number`.
  std::span<const BufferUse> buffers() const { return buffers_; }

  Size extent(Extent value) { return related(value.constant(), shortAxis_); }
  Size start(Extent value) { return related(value.constant(), std::max(kMaxShift, shortAxis_)); }
  /// These two number their arguments apart from the sizes, as "other numbers".
  Size step(Extent value) { return unrelated(value.constant(), kShortAxis); }
  Size bytes(Extent value, DType dtype) {
    return unrelated(value.constant(), int64_t{shortAxis_} * bytesOf(dtype));
  }

  /// The view that a planner must use instead, if any. In a loop over small blocks such as
  /// `a[i, j, k]`, each combination of small indexes would otherwise get a plan of its own.
  static std::optional<View> generalized(const View& view);

  std::span<const int32_t> fingerprint() const { return {words_.data(), next_}; }
  /// The sizes, the other numbers, and two words for each scalar operand in turn.
  std::span<const int64_t> arguments() const { return arguments_; }
  size_t sizeCount() const { return sizes_.size(); }
  size_t otherNumberCount() const { return others_.size(); }

 private:
  Size related(int64_t value, int64_t largestConstant);
  Size unrelated(int64_t value, int64_t largestConstant);
  void add(int32_t word) { *next_++ = word; }
  void add(Size size) { add(((size.argument + 1) * 1024) + size.constant); }
  void add(const Layout& layout);
  void add(const View& view);
  void addAsItIs(const View& view);

  std::span<const Statement* const> statements_;
  std::vector<BufferUse> buffers_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> others_;
  std::vector<int64_t> scalars_;
  std::vector<int64_t> arguments_;
  std::vector<int32_t> words_;
  int32_t* next_ = nullptr;
  int shortAxis_ = kShortAxis;  ///< The longest that is a constant.
};

}  // namespace nf
