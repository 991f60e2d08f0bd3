#include "array/masks.h"

#include <algorithm>
#include <variant>

#include "array/axis_order.h"
#include "array/recorder.h"

namespace nf {

/// The values that a view had at some time.
struct Snapshot {
  std::weak_ptr<Facts> facts;
  Selector view;
};

struct Origin {
  using Ref = std::shared_ptr<const Origin>;
  using Part = std::variant<Scalar, Snapshot, Ref>;

  Action action;
  std::vector<Part> parts;
  /// Only for selected elements. The mask's own origin serves once the mask is gone.
  std::optional<Snapshot> mask;
  Ref maskOrigin;
  int operations = 1;
};

namespace {

constexpr int kMaxOperations = 100;
/// If a mask selects less than one element in this many, it is cheaper to compute just those.
constexpr int64_t kSparse = 16;

/// Outside `jit`, keeping the origins of fewer elements costs more than it can save.
constexpr int64_t kLeastElements = 512;

bool isTooSmall(const Array& array) {
  return Stager::active() == nullptr && array.size().constant() < kLeastElements;
}

bool isWhole(const Array& array) {
  const View& view = array.view();
  const auto isPlain = [](const Term& term) { return term.start == 0 && term.step == 1; };
  return !view.otherLayout && view.shape == view.buffer->layout.extents &&
         std::ranges::equal(view.terms, cOrder(view.rank()), {}, &Term::axis) &&
         std::ranges::all_of(view.terms, isPlain);
}

Origin::Ref knownOrigin(const Array& array) {
  const std::shared_ptr<Facts>& facts = array.buffer().facts;
  return facts && facts->origin && isWhole(array) ? facts->origin : nullptr;
}

std::optional<Snapshot> snapshotOf(const Array& array) {
  const std::shared_ptr<Facts> facts = factsOf(array);
  return facts ? std::optional(Snapshot{facts, Selector(array.view())}) : std::nullopt;
}

bool areSame(const Snapshot& a, const Snapshot& b) {
  return !a.facts.owner_before(b.facts) && !b.facts.owner_before(a.facts) &&
         a.view.layout == b.view.layout && a.view.shape == b.view.shape &&
         a.view.terms == b.view.terms;
}

bool areSame(const Origin::Part& a, const Origin::Part& b) {
  if (a.index() != b.index()) return false;
  if (const auto* own = std::get_if<Snapshot>(&a)) return areSame(*own, std::get<Snapshot>(b));
  const auto fields = [](const Scalar& x) { return std::tie(x.dtype, x.words, x.staged); };
  const auto* own = std::get_if<Scalar>(&a);
  return own != nullptr && fields(*own) == fields(std::get<Scalar>(b));
}

bool haveOneMask(const Origin& a, const Origin& b) {
  if (!a.mask || !b.mask) return false;
  const auto partsAreSame = [](const Origin::Part& x, const Origin::Part& y) {
    return areSame(x, y);
  };
  return areSame(*a.mask, *b.mask) ||
         (a.maskOrigin && b.maskOrigin && !a.maskOrigin->mask &&
          a.maskOrigin->action.code() == b.maskOrigin->action.code() &&
          std::ranges::equal(a.maskOrigin->parts, b.maskOrigin->parts, partsAreSame));
}

Origin::Ref originOfComparison(const Action& action, std::span<const Input> operands) {
  for (const Input& operand : operands) {
    if (operand.array() != nullptr && isTooSmall(*operand.array())) return nullptr;
  }
  Origin origin{action};
  for (const Input& operand : operands) {
    if (operand.array() == nullptr) {
      origin.parts.emplace_back(operand.scalar());
    } else if (const std::optional<Snapshot> values = snapshotOf(*operand.array())) {
      origin.parts.emplace_back(*values);
    } else {
      return nullptr;
    }
  }
  return std::make_shared<const Origin>(std::move(origin));
}

/// Nothing if an array that it needs has changed or gone.
std::optional<Array> computeEverywhere(const Origin& origin, const Shape& shape) {
  std::array<std::optional<Array>, 3> arrays;
  std::vector<Input> inputs;
  for (const Origin::Part& part : origin.parts) {
    if (const auto* scalar = std::get_if<Scalar>(&part)) {
      inputs.emplace_back(*scalar);
      continue;
    }
    std::optional<Array>& array = arrays.at(inputs.size());
    if (const auto* inner = std::get_if<Origin::Ref>(&part)) {
      array = computeEverywhere(**inner, shape);
    } else {
      const auto& [token, view] = std::get<Snapshot>(part);
      const std::shared_ptr<Facts> facts = token.lock();
      if (!facts || facts->buffer->handles == 0) return std::nullopt;
      array = Array(View{BufferRef::to(*facts->buffer), view.layout, view.shape, view.terms});
    }
    if (!array) return std::nullopt;
    inputs.emplace_back(*array);
  }
  if (origin.action.kind == Action::Kind::Gather) return arrays.front();
  Array result = Array::empty(resultType(infoOf(origin.action.op).typing, origin.action.dtype),
                              shape, iterationOrder(shape, inputs));
  record(origin.action, result, inputs);
  return result;
}

}  // namespace

Origin::Ref originOf(const Action& action, std::span<const Input> operands) {
  const auto isSelected = [](const Input& operand) {
    const Origin::Ref known = operand.array() != nullptr ? knownOrigin(*operand.array()) : nullptr;
    return known && known->mask;
  };
  const auto first = std::ranges::find_if(operands, isSelected);
  if (first == operands.end()) {
    const bool isComparison = infoOf(action.op).typing == Typing::Predicate;
    return isComparison ? originOfComparison(action, operands) : nullptr;
  }
  const Origin::Ref model = knownOrigin(*first->array());
  Origin origin{action, {}, model->mask, model->maskOrigin};
  for (const Input& operand : operands) {
    if (operand.array() == nullptr) {
      origin.parts.emplace_back(operand.scalar());
      continue;
    }
    const Origin::Ref known = knownOrigin(*operand.array());
    if (!known || !haveOneMask(*known, origin)) return nullptr;
    origin.parts.emplace_back(known);
    origin.operations += known->operations;
  }
  return origin.operations > kMaxOperations ? nullptr
                                            : std::make_shared<const Origin>(std::move(origin));
}

Origin::Ref originOfSelection(const Array& array, const Array& mask) {
  if (isTooSmall(array)) return nullptr;
  const std::optional<Snapshot> values = snapshotOf(array);
  if (!values) return nullptr;
  return std::make_shared<const Origin>(
      Origin{{.kind = Action::Kind::Gather}, {*values}, snapshotOf(mask), knownOrigin(mask)});
}

void noteOrigin(const Array& result, Origin::Ref origin) {
  if (!origin || !isWhole(result)) return;
  if (const std::shared_ptr<Facts> facts = factsOf(result)) facts->origin = std::move(origin);
}

std::optional<Array> expanded(const Array& values, const Array& mask) {
  const Origin::Ref known = knownOrigin(values);
  if (!known || !haveOneMask(*known, {.mask = snapshotOf(mask), .maskOrigin = knownOrigin(mask)})) {
    return std::nullopt;
  }
  const Extent count = values.size();
  if (count.isConstant() && less(count * kSparse, mask.size()) == 1) return std::nullopt;
  return computeEverywhere(*known, mask.shape());
}

}  // namespace nf
