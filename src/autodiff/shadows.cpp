#include "autodiff/shadows.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

void addOneByOne(Emitter& out, Value value, Value view) {
  const Value offsets = out.filled(0, typeOf(out.getContext(), DType::Int64), out.extentsOf(view));
  out.make<ScatterOp>("add", value, offsets, view);
}

Shadows::Shadows(WindowWriter& windows, IndexAnalysis& analysis, Memory& memory, Tape& tape,
                 const Shadows* outer)
    : windows_(windows), out_(windows.out), analysis_(analysis), memory_(memory), tape_(tape) {
  if (outer != nullptr) shadows_ = outer->shadows_;
}

Values Shadows::aliasesOf(Value buffer) {
  return llvm::filter_to_vector(shadows_.keys(),
                                [&](Value other) { return analysis_.mayAlias(buffer, other); });
}

Value Shadows::create(Value buffer) {
  if (const Value known = shadows_.lookup(buffer)) return known;
  Emitter forward(next_);
  SmallVector<std::pair<Value, Value>> candidates;
  for (const Value other : aliasesOf(buffer)) {
    candidates.emplace_back(tape_.recall(forward.areSame(buffer, other)), shadows_[other]);
  }
  // No index may be written for the first time inside a branch.
  windows_.write(memory_.sizeOf(analysis_, buffer));
  const Value shadow = candidates.empty() ? zerosFor(buffer) : out_.unlessSame(candidates, [&] {
    return out_.zeroed(windows_.write(memory_.sizeOf(analysis_, buffer)));
  });
  return shadows_[buffer] = shadow;
}

/// Through a whole view if there is one, so that the zeros need never be stored.
Value Shadows::zerosFor(Value buffer) {
  const Polynomial size = memory_.sizeOf(analysis_, buffer);
  for (Operation* user : buffer.getUsers()) {
    auto view = dyn_cast<ViewOp>(user);
    if (!view || !view.getWhole() || view->getBlock() != next_->getBlock() ||
        !view->isBeforeInBlock(next_) || !isInexact(dtypeOf(view.getType()))) {
      continue;
    }
    Polynomial bytes = bytesOf(dtypeOf(view.getType()));
    for (const Polynomial& extent : analysis_.extentsOf(view)) bytes = bytes * extent;
    if (bytes != size) continue;
    const Value shadow = out_.allocate(windows_.write(size));
    const Value whole = mirrored(view, shadow);
    out_.write(out_.like(whole, 0), whole);
    return shadow;
  }
  return out_.zeroed(windows_.write(size));
}

Value Shadows::mirrored(Value view, Value shadow) {
  if (const Value known = views_.lookup(view)) return known;
  Operation* op = view.getDefiningOp();
  Values operands = {isa<ViewOp>(op) ? shadow : mirrored(op->getOperand(0), shadow)};
  operands.append(windows_.write(analysis_.polynomialsOf(op->getOperands().drop_front())));
  Operation* copy = out_.clone(*op);
  copy->setOperands(operands);
  return views_[view] = copy->getResult(0);
}

Value Shadows::of(Value buffer) {
  const Value shadow = create(buffer);
  flush(buffer);
  return shadow;
}

Value Shadows::viewOf(Value view) { return mirrored(view, of(bufferOf(view))); }

void Shadows::forget(Value buffer) {
  if (isa_and_present<AllocOp, CopyOp>(buffer.getDefiningOp())) {
    pending_.remove_if([&](const auto& entry) { return bufferOf(entry.first) == buffer; });
  }
  flush(buffer);
  shadows_.erase(buffer);
}

void Shadows::add(Value view, Value value) {
  const std::optional<Placement> placement = Placement::of(analysis_, view);
  if (!placement) return addOneByOne(out_, value, viewOf(view));
  const Value root = rootOf(view);
  mirrored(root, create(bufferOf(view)));
  flush(bufferOf(view), root);
  const Value collected = windows_.collect(value, *placement);
  pending_[root].add(out_, placement->window, collected);
}

Value Shadows::take(Value view, bool clears) {
  if (aliasesOf(bufferOf(view)).empty()) return nullptr;
  const std::optional<Placement> placement = Placement::of(analysis_, view);
  if (!placement) {
    const Value shadow = viewOf(view);
    const Value before = out_.read(shadow);
    out_.write(out_.like(before, 0), shadow);
    return before;
  }
  const Value root = rootOf(view);
  const Value before =
      out_.read(windows_.select(viewOf(root), analysis_.extentsOf(root), placement->window));
  if (clears) pending_[root].clear(placement->window, before);
  return windows_.arrange(before, *placement);
}

void Shadows::flush(Value buffer, Value spared) {
  for (const Value root : llvm::to_vector(pending_.keys())) {
    if (root != spared && analysis_.mayAlias(bufferOf(root), buffer)) flushLayout(root);
  }
}

/// What is cleared has usually just been read for the others, and would have to be copied, so it
/// comes last. Changes to one window can share its pass, and so come after the stencils.
void Shadows::flush() {
  Values roots = llvm::to_vector(pending_.keys());
  const auto rank = [&](Value root) {
    return std::pair(pending_[root].clears(), pending_[root].count() < 2);
  };
  while (!roots.empty()) {
    auto* first = std::ranges::min_element(roots, {}, rank);
    flushLayout(*first);
    roots.erase(first);
  }
}

void Shadows::flushLayout(Value root) {
  Changes changes = std::move(pending_[root]);
  pending_.erase(root);
  while (!changes.isEmpty()) {
    auto [hull, group] = changes.takeGroup(analysis_);
    const Value view = windows_.select(views_[root], analysis_.extentsOf(root), hull);
    const Value before = out_.read(view);
    const Value after = group.applyTo(windows_, before, hull.extents());
    if (after != before) out_.write(after, view);
  }
}

}  // namespace nf::autodiff
