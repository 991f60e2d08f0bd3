// The unit of recorded work: one write of a whole view.
#pragma once

#include <array>
#include <span>

#include "array/operand.h"
#include "support/operations.h"

namespace nf {

/// What a statement writes. It reads all its operands before it writes anything.
struct Action {
  enum class Kind : uint8_t {
    Map,     ///< `op` of the operands, which are broadcast and converted to `dtype`.
    Iota,    ///< 0, 1, 2, ... along the only axis.
    Roll,    ///< The operand, from index `shift` along `axis`, wrapping around.
    Reduce,  ///< `reduction`, in `dtype`, over the first or last `reducedAxes`, as `nest` says.
    Gather,  ///< The first operand's elements, further on by the bytes in the second.
    /// `op`, in `dtype`, of the destination's elements, further on by the bytes in the second
    /// operand, and of the first. Unless `nest` is `Map` they may repeat, and go in C order.
    Scatter,
    /// For each of the second operand, how many of the first, which is sorted, are `op` to it.
    Search,
    Routine,  ///< `routine`, whose operands all have the same leading axes.
  };

  Kind kind = Kind::Map;
  DType dtype = DType::Bool;
  Elementwise op = Elementwise::Cast;
  Reduction reduction = Reduction::Sum;
  Nest nest = Nest::Map;
  uint8_t reducedAxes = 0;
  uint8_t axis = 0;
  int32_t routine = 0;
  Extent shift;

  /// Everything but `routine` and `shift`, in one number.
  uint32_t code() const {
    const auto field = [](auto value, int position) {
      return static_cast<uint32_t>(value) << position;
    };
    return field(kind, 0) | field(dtype, 4) | field(op, 8) | field(reduction, 16) |
           field(nest, 20) | field(reducedAxes, 22) | field(axis, 26);
  }
};

struct Operand {
  View view;  ///< Without a buffer for a scalar.
  Scalar scalar;

  bool isScalar() const { return !view.buffer; }
  DType dtype() const { return isScalar() ? scalar.dtype : view.dtype(); }
};

struct Statement {
  Statement(const Action& action, const View& destination, std::span<const Input> inputs)
      : action(action), destination(destination), operandCount(static_cast<int>(inputs.size())) {
    for (int i = 0; i < operandCount; ++i) {
      if (const Array* array = inputs[i].array()) {
        slots[i].view = array->view();
      } else {
        slots[i].scalar = inputs[i].scalar();
      }
    }
  }

  std::span<Operand> operands() { return {slots.data(), static_cast<size_t>(operandCount)}; }
  std::span<const Operand> operands() const {
    return {slots.data(), static_cast<size_t>(operandCount)};
  }
  template <class Visit>
  void forEachSource(Visit visit) const {
    for (const Operand& operand : operands()) {
      if (!operand.isScalar()) visit(*operand.view.buffer);
    }
  }
  template <class Visit>
  void forEachBuffer(Visit visit) const {
    visit(*destination.buffer);
    forEachSource(visit);
  }

  Action action;
  View destination;
  int32_t line = 0;  ///< For the profile.
  int operandCount;
  std::array<Operand, 3> slots;
};

}  // namespace nf
