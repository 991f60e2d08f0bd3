#include "runtime/footprint.h"

#include <algorithm>

namespace nf {
namespace {

using Step = Addressing::Node::Kind;

/// A truth is 0 or 1, without strides.
struct Linear {
  int64_t start = 0;
  std::vector<int64_t> strides;
};

class Evaluation {
 public:
  Evaluation(const Addressing& addressing, std::span<const int64_t> constants, const Box& box)
      : nodes_(addressing.nodes), constants_(constants), box_(box) {}

  /// If a test has been met that changes along one loop: that loop, and the index where it does.
  std::optional<std::pair<size_t, int64_t>> cut;

  /// Nothing if it is not linear in the box.
  std::optional<Linear> of(int64_t number) {
    const auto& [kind, a, b, c] = nodes_[number];
    Linear result{kind == Step::Constant ? constants_[a] : 0, std::vector<int64_t>(box_.size())};
    if (kind == Step::Loop) result.strides[a] = 1;
    if (kind == Step::Literal) result.start = a;
    if (kind <= Step::Literal) return result;
    const std::optional<Linear> x = of(a);
    if (kind == Step::And && x && x->start == 0) return result;
    if (kind == Step::And && !x) return isFalse(b) ? std::optional(result) : std::nullopt;
    if (!x) return std::nullopt;
    if (kind == Step::Not) return Linear{1 - x->start, result.strides};
    if (kind == Step::Select || kind == Step::And) return of(x->start != 0 ? b : c);
    const std::optional<Linear> y = of(b);
    if (!y) return std::nullopt;
    const int64_t sign = kind == Step::Add ? 1 : -1;
    // Of two factors, one is the same everywhere.
    result.start = kind == Step::Multiply ? x->start * y->start : x->start + (sign * y->start);
    for (size_t loop = 0; loop < box_.size(); ++loop) {
      result.strides[loop] = kind == Step::Multiply
                                 ? (x->strides[loop] * y->start) + (x->start * y->strides[loop])
                                 : x->strides[loop] + (sign * y->strides[loop]);
    }
    return kind == Step::Less ? isNegative(result) : result;
  }

  bool isFalse(int64_t number) {
    const std::optional<Linear> truth = of(number);
    return truth && truth->start == 0;
  }

 private:
  std::optional<Linear> isNegative(const Linear& value) {
    int64_t atStart = value.start;
    int64_t falls = 0;
    int64_t rises = 0;
    std::vector<size_t> varying;
    for (size_t loop = 0; loop < box_.size(); ++loop) {
      atStart += value.strides[loop] * box_[loop].first;
      const int64_t change = value.strides[loop] * (box_[loop].count() - 1);
      (change < 0 ? falls : rises) += change;
      if (change != 0) varying.push_back(loop);
    }
    if (atStart + rises < 0 || atStart + falls >= 0)
      return Linear{atStart < 0 ? 1 : 0, std::vector<int64_t>(box_.size())};
    if (varying.size() == 1) {
      const int64_t stride = value.strides[varying[0]];
      const int64_t steps = stride > 0 ? (stride - 1 - atStart) / stride : (atStart / -stride) + 1;
      cut = {varying[0], box_[varying[0]].first + steps};
    }
    return std::nullopt;
  }

  std::span<const Addressing::Node> nodes_;
  std::span<const int64_t> constants_;
  const Box& box_;
};

void addPieces(const Touch& touch, const Inspection& inspection, int64_t lookup,
               std::vector<Touch>& all) {
  const auto& [loop, pieces, bounds] = inspection;
  const Range own = touch.box.empty() ? Range{0, 1} : touch.box[loop];
  for (auto piece = std::ranges::upper_bound(pieces, own.first, {}, &Range::end);
       piece != pieces.end() && piece->first < own.end; ++piece) {
    const int64_t* found =
        &bounds[((piece - pieces.begin()) * (bounds.size() / pieces.size())) + (2 * lookup)];
    Touch& part = all.emplace_back(touch);
    part.address += found[0];
    part.bytes += found[1] - found[0];
    if (!part.box.empty())
      part.box[loop] = {std::max(own.first, piece->first), std::min(own.end, piece->end)};
  }
}

}  // namespace

Box wholeOf(std::span<const int64_t> extents) {
  Box box;
  for (const int64_t extent : extents) box.push_back({0, extent});
  return box;
}

int64_t pointsIn(const Box& box) {
  int64_t points = 1;
  for (const Range& range : box) points *= std::max<int64_t>(range.count(), 0);
  return points;
}

std::vector<Touch> Addressing::touches(std::span<const int64_t> constants, const Box& box,
                                       const Inspection* inspection) const {
  std::vector<Touch> all;
  if (pointsIn(box) == 0) return all;
  for (const Access& access : accesses) {
    const bool isKnown =
        access.address != kNone && (access.lookup == kNone || inspection != nullptr);
    for (std::vector<Box> pending = {box}; !pending.empty();) {
      Box part = std::move(pending.back());
      pending.pop_back();
      Evaluation values(*this, constants, part);
      if (access.guard != kNone && values.isFalse(access.guard)) continue;
      const std::optional<Linear> address = isKnown ? values.of(access.address) : std::nullopt;
      if (values.cut) {
        const auto [loop, index] = *values.cut;
        pending.emplace_back(part)[loop].first = index;
        pending.emplace_back(part)[loop].end = index;
      } else if (address) {
        Touch touch{access.buffer,    access.writes,   bytesOf(access.dtype),   address->start,
                    address->strides, std::move(part), access.writes && scatter};
        access.lookup == kNone ? all.push_back(std::move(touch))
                               : addPieces(touch, *inspection, access.lookup, all);
      } else {
        all.push_back({.buffer = access.buffer, .writes = access.writes, .isScatter = true});
      }
    }
  }
  return all;
}

/// Each index starts from a constant of its own, to which products of loops and strides are added.
std::vector<int64_t> Addressing::narrowed(std::span<const int64_t> constants,
                                          const Box& box) const {
  std::vector<int64_t> words(constants.begin(), constants.end());
  for (size_t loop = 0; loop < box.size(); ++loop) words[loop] = box[loop].count();
  for (const Node& sum : nodes) {
    if (sum.kind != Step::Add) continue;
    const Node& product = nodes[sum.b];
    if (product.kind != Step::Multiply || nodes[product.a].kind != Step::Loop) continue;
    const Node* start = &sum;
    while (start->kind == Step::Add) start = &nodes[start->a];
    const Node& stride = nodes[product.b];
    words[start->a] += box[nodes[product.a].a].first *
                       (stride.kind == Step::Literal ? stride.a : constants[stride.a]);
  }
  return words;
}

}  // namespace nf
