#include "array/routines.h"

#include <vector>

#include "array/elementwise.h"
#include "array/recorder.h"
#include "array/views.h"

namespace nf {

void callRoutine(int32_t routine, std::span<const Array> inputs, const Array& result) {
  const std::vector<Routine::Operand>& operands = routineAt(routine).operands;
  const int batchRank = result.rank() - static_cast<int>(operands.back().core.size());
  std::vector<Array> prepared;
  prepared.reserve(inputs.size());
  for (const Array& input : inputs) {
    const auto& [dtype, core] = operands[prepared.size()];
    Shape shape;
    for (int axis = 0; axis < batchRank; ++axis) shape.push_back(result.shape()[axis]);
    for (size_t i = core.size(); i > 0; --i) shape.push_back(*(input.shape().end() - i));
    prepared.push_back(broadcastTo(asArray(input, dtype), shape));
  }
  record({.kind = Action::Kind::Routine, .dtype = result.dtype(), .routine = routine}, result,
         std::vector<Input>(prepared.begin(), prepared.end()));
}

}  // namespace nf
