#include "array/axis_order.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace nf {
namespace {

/// The size of one operand's stride along each axis, or `kNoOpinion`.
using Widths = PerAxis<int64_t>;
constexpr int64_t kNoOpinion = -1;

/// An insertion sort in which an axis passes another only if every operand that has an opinion
/// on the two agrees.
template <class Passes>
Axes sortByVote(Axes order, std::span<const Widths> operands, Passes passes) {
  for (int from = 1; from < order.size(); ++from) {
    int to = from;
    for (int other = from - 1; other >= 0; --other) {
      bool voted = false;
      bool agreed = true;
      for (const Widths& widths : operands) {
        if (widths[order[from]] == kNoOpinion || widths[order[other]] == kNoOpinion) continue;
        voted = true;
        agreed &= passes(widths[order[from]], widths[order[other]]);
      }
      if (!agreed) break;
      if (voted) to = other;
    }
    std::rotate(order.begin() + to, order.begin() + from, order.begin() + from + 1);
  }
  return order;
}

Widths widthsOf(const Array& array, int rank) {
  Widths widths(rank - array.rank(), kNoOpinion);
  const Strided elements = array.view().strided();
  const bool areKnown = std::ranges::all_of(elements.strides, &Extent::isConstant);
  for (int axis = 0; axis < array.rank(); ++axis) {
    // Strides that are not known yet are taken to be in the order of the layout.
    const Extent stride = elements.strides[axis];
    widths.push_back(areKnown || stride == 0
                         ? std::abs(stride.constant())
                         : elements.order.end() - std::ranges::find(elements.order, axis));
  }
  return widths;
}

void ignoreUnitAxes(Widths& widths, const Shape& shape) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) widths[widths.size() - shape.size() + axis] = kNoOpinion;
  }
}

/// The usual case, which needs no strides.
bool followsCOrder(const Input& input) {
  if (input.array() == nullptr) return true;
  const View& view = input.array()->view();
  int previous = Term::kFixed;
  for (const Term& term : view.terms) {
    if (term.axis == Term::kFixed || view.shape[term.axis] == 1) continue;
    if (term.axis < previous) return false;
    previous = term.axis;
  }
  return view.layout().distinct;
}

}  // namespace

Axes iterationOrder(const Shape& shape, std::span<const Input> inputs) {
  const int rank = shape.size();
  if (std::ranges::all_of(inputs, followsCOrder)) return cOrder(rank);
  std::vector<Widths> operands;
  bool allFortran = true;
  for (const Input& input : inputs) {
    const Array* array = input.array();
    if (array == nullptr || array->rank() == 0) continue;
    allFortran &= array->shape() == shape && array->view().isContiguous(true);
    Widths& widths = operands.emplace_back(widthsOf(*array, rank));
    ignoreUnitAxes(widths, array->shape());
    std::ranges::replace(widths, 0, kNoOpinion);
  }
  if (allFortran) return fortranOrder(rank);
  Axes order = sortByVote(fortranOrder(rank), operands, std::less<>());
  std::ranges::reverse(order);
  return order;
}

Axes concatenationOrder(std::span<const Array> arrays) {
  const int rank = arrays.front().rank();
  std::vector<Widths> operands;
  for (const Array& array : arrays) {
    ignoreUnitAxes(operands.emplace_back(widthsOf(array, rank)), array.shape());
  }
  return sortByVote(cOrder(rank), operands, std::greater<>());
}

Axes copyOrder(const Array& array, char order) {
  const int rank = array.rank();
  if (order == 'F') return fortranOrder(rank);
  if (order == 'C' || rank < 2 || array.view().isContiguous()) return cOrder(rank);
  if (array.view().isContiguous(true)) return fortranOrder(rank);
  if (order == 'A') return cOrder(rank);
  const Widths widths = widthsOf(array, rank);
  return sortByVote(cOrder(rank), {&widths, 1}, std::greater<>());
}

}  // namespace nf
