#include "array/batch.h"

#include <algorithm>
#include <cstdlib>

namespace nf {
namespace {

/// A view, its layout and its buffer's layout take at most 8 words an axis and a few besides.
constexpr size_t kMaxWordsPerStatement = size_t{4} * ((8 * kMaxRank) + 16);
/// The passes cannot tell how a generalized view lies to others, which may cost a copy.
constexpr int64_t kMaxGeneralizedPoints = 1024;

}  // namespace

Size Batch::related(int64_t value, int64_t largestConstant) {
  if (value >= 0 && value <= largestConstant) return {Size::kConstant, static_cast<int32_t>(value)};
  int32_t index = 0;
  for (const int64_t size : sizes_) {
    if (std::abs(value - size) <= kMaxShift) return {index, static_cast<int32_t>(value - size)};
    ++index;
  }
  sizes_.push_back(value);
  return {index, 0};
}

Size Batch::unrelated(int64_t value, int64_t largestConstant) {
  if (std::abs(value) <= largestConstant) return {Size::kConstant, static_cast<int32_t>(value)};
  const auto index = static_cast<int32_t>(std::ranges::find(others_, value) - others_.begin());
  if (index == std::ssize(others_)) others_.push_back(value);
  return {index, 0};
}

void Batch::add(const Layout& layout) {
  add(static_cast<int32_t>(layout.dtype) | layout.extents.size() << 4 | int{layout.dense} << 8);
  add(bytes(layout.offset, layout.dtype));
  for (const Extent value : layout.extents) add(extent(value));
  if (layout.dense) return;
  for (const Extent value : layout.strides) add(bytes(value, layout.dtype));
}

std::optional<View> Batch::generalized(const View& view) {
  if (view.terms.size() < 3 || std::ranges::count(view.terms, Term::kFixed, &Term::axis) < 2 ||
      !view.buffer->storage || view.size().constant() > kMaxGeneralizedPoints) {
    return std::nullopt;
  }
  const Layout& own = view.layout();
  auto layout =
      std::make_shared<Layout>(Layout{own.dtype, own.offset, {}, {}, false, own.distinct});
  View result{view.buffer, layout, view.shape, {}};
  for (int dim = 0; dim < view.terms.size(); ++dim) {
    const Term& term = view.terms[dim];
    if (term.axis == Term::kFixed) {
      layout->offset = layout->offset + term.start * own.strides[dim];
    } else {
      layout->extents.push_back(own.extents[dim]);
      layout->strides.push_back(own.strides[dim]);
      result.terms.push_back(term);
    }
  }
  return result;
}

void Batch::add(const View& view) {
  const std::optional<View> other = generalized(view);
  addAsItIs(other ? *other : view);
}

void Batch::addAsItIs(const View& view) {
  Buffer& buffer = *view.buffer;
  const bool isNew = buffer.marks.number < 0;
  if (isNew) buffer.marks.number = static_cast<int32_t>(buffers_.size());
  add(buffer.marks.number);
  if (isNew) {
    const bool stored = static_cast<bool>(buffer.storage);
    const bool pinned = stored && (buffer.isShared() || !buffer.layout.dense);
    buffers_.push_back({&buffer, stored, buffer.marks.survives, pinned});
    add(int{stored} | int{buffer.marks.survives} << 1 | int{pinned} << 2);
    add(buffer.layout);
  }
  add(view.rank() | int{view.otherLayout != nullptr} << 4);
  if (view.otherLayout) add(*view.otherLayout);
  for (const Extent value : view.shape) add(extent(value));
  for (const Term& term : view.terms) {
    add(term.axis);
    add(start(term.start));
    if (term.axis != Term::kFixed) add(step(term.step));
  }
}

void Batch::assign(std::span<const Statement* const> statements) {
  statements_ = statements;
  buffers_.clear();
  sizes_.clear();
  others_.clear();
  scalars_.clear();
  words_.resize(std::max(words_.size(), statements.size() * kMaxWordsPerStatement));
  next_ = words_.data();
  shortAxis_ = kShortAxis;
  for (const Statement* statement : statements) {
    statement->forEachBuffer([&](const Buffer& buffer) {
      const Shape& extents = buffer.layout.extents;
      const int64_t last = extents.size() < 2 ? 0 : extents.back().constant();
      if (last > shortAxis_ && last <= kMaxComponents &&
          areComponents(last, product(extents).constant())) {
        shortAxis_ = static_cast<int>(last);
      }
    });
  }
  for (const Statement* statement : statements) {
    add(static_cast<int32_t>(statement->action.code()));
    for (const Operand& operand : statement->operands()) {
      if (operand.isScalar()) {
        add(-1 - static_cast<int32_t>(operand.scalar.dtype));
        for (const int64_t word : operand.scalar.words) scalars_.push_back(word);
      } else {
        add(operand.view);
      }
    }
    add(statement->destination);
    if (statement->action.kind == Action::Kind::Roll) add(start(statement->action.shift));
    if (statement->action.kind == Action::Kind::Routine) add(statement->action.routine);
  }
  arguments_.clear();
  for (const auto* part : {&sizes_, &others_, &scalars_}) {
    for (const int64_t value : *part) arguments_.push_back(value);
  }
}

}  // namespace nf
