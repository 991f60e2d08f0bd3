#include "autodiff/windows.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

/// How much more than the larger of two windows their hull may have.
constexpr double kMostGrowth = 1.7;
/// Each is a branch in the kernel.
constexpr size_t kMostPieces = 32;

}  // namespace

Window Window::all(const Index& extents) {
  Window window;
  for (const Polynomial& extent : extents) window.axes.push_back({0, extent, 1});
  return window;
}

Index Window::extents() const {
  Index own;
  for (const Axis& axis : axes) {
    if (axis.step != 0) own.push_back(axis.extent);
  }
  return own;
}

Window Window::within(const Window& outer) const {
  Window inner;
  for (auto [own, other] : llvm::zip(axes, outer.axes)) {
    if (other.step != 0)
      inner.axes.push_back({own.start - other.start, own.extent, own.step / other.step});
  }
  return inner;
}

std::optional<Window> hullOf(const IndexAnalysis& analysis, const Window& a, const Window& b) {
  Window hull = a;
  for (auto [both, other] : llvm::zip(hull.axes, b.axes)) {
    if (both == other) continue;
    const std::optional<int64_t> lead = (other.start - both.start).asConstant();
    const std::optional<int64_t> excess = (other.extent - both.extent).asConstant();
    if (both.step != 1 || other.step != 1 || !lead || !excess) return std::nullopt;
    const int64_t before = std::min<int64_t>(*lead, 0);
    both.start = both.start + before;
    both.extent = both.extent - before + std::max<int64_t>(*lead + *excess, 0);
  }
  const auto volume = [&](const Window& window) {
    return analysis.typicalVolume(window.extents());
  };
  if (volume(hull) > kMostGrowth * std::max(volume(a), volume(b))) return std::nullopt;
  return hull;
}

std::optional<Placement> Placement::of(IndexAnalysis& analysis, Value array) {
  Placement placement{.extents = analysis.extentsOf(array)};
  const Element any{array, IndexAnalysis::loopIndexes(placement.extents.size())};
  const Element source =
      isView(array) ? analysis.locate(any) : analysis.sourcesOf(any, placement.extents).front();
  if (auto root = source.value.getDefiningOp<ViewOp>(); root && root.getRepeats())
    return std::nullopt;
  for (const Polynomial& index : source.index) {
    Window::Axis& axis =
        placement.window.axes.emplace_back(Window::Axis{analysis.invariantPart(index)});
    const SmallVector<Atom> loops = analysis.varyingAtoms(index);
    if (loops.empty()) continue;
    const std::optional<int64_t> step = index.coefficientOf(loops.front()).asConstant();
    if (loops.size() > 1 || !step || llvm::is_contained(placement.axes, loops.front()))
      return std::nullopt;
    axis.extent = placement.extents[loops.front()];
    axis.step = std::abs(*step);
    if (*step < 0) axis.start = axis.start + (axis.extent - 1) * *step;
    placement.axes.push_back(static_cast<int32_t>(loops.front()));
    placement.isFlipped.push_back(*step < 0);
  }
  return placement;
}

bool Placement::isPlain() const {
  return axes.size() == extents.size() && llvm::is_sorted(axes) &&
         !llvm::is_contained(isFlipped, true);
}

Values WindowWriter::write(const Index& index) {
  return llvm::map_to_vector(index, [&](const Polynomial& one) { return write(one); });
}

Value WindowWriter::select(Value array, const Index& extents, const Window& window) {
  if (window == Window::all(extents)) return array;
  Values starts;
  Values steps;
  SmallVector<int32_t> axes;
  int32_t next = 0;
  for (const Window::Axis& axis : window.axes) {
    starts.push_back(write(axis.start));
    steps.push_back(write(axis.step));
    axes.push_back(axis.step == 0 ? -1 : next++);
  }
  return reindexed(out, array, write(window.extents()), starts, steps, axes);
}

Value WindowWriter::insert(Value piece, Value base, const Window& window) {
  Values starts;
  Values extents;
  SmallVector<int32_t> axes;
  for (const Window::Axis& axis : window.axes) {
    if (axis.step != 0) axes.push_back(static_cast<int32_t>(starts.size()));
    starts.push_back(write(axis.start));
    extents.push_back(write(axis.extent));
  }
  if (axes.size() < extents.size()) piece = rearranged(out, piece, extents, axes);
  return out.make<InsertOp>(base.getType(), piece, base, starts);
}

Value WindowWriter::arrange(Value value, const Placement& placement) {
  if (placement.isPlain()) return value;
  for (auto [axis, isFlipped] : llvm::enumerate(placement.isFlipped)) {
    if (isFlipped) value = out.flipped(value, static_cast<int>(axis));
  }
  return rearranged(out, value, write(placement.extents), placement.axes);
}

Value WindowWriter::collect(Value value, const Placement& placement) {
  SmallVector<bool> isBroadcast;
  SmallVector<int32_t> order;
  for (size_t axis = 0; axis < placement.extents.size(); ++axis) {
    const auto* own = llvm::find(placement.axes, axis);
    isBroadcast.push_back(own == placement.axes.end());
    if (!isBroadcast.back()) order.push_back(static_cast<int32_t>(own - placement.axes.begin()));
  }
  value = out.permuted(out.sumOver(value, isBroadcast), order);
  for (auto [axis, isFlipped] : llvm::enumerate(placement.isFlipped)) {
    if (isFlipped) value = out.flipped(value, static_cast<int>(axis));
  }
  return value;
}

void Changes::add(Emitter& out, const Window& window, Value value) {
  const auto same =
      llvm::find_if(pieces_, [&](const Piece& piece) { return piece.window == window; });
  if (same == pieces_.end()) {
    pieces_.push_back({window, value});
  } else {
    same->value = out.add(same->value, value);
  }
}

std::pair<Window, Changes> Changes::takeGroup(const IndexAnalysis& analysis) {
  Window hull = hole_ ? hole_->window : pieces_.front().window;
  Changes group;
  group.hole_ = std::exchange(hole_, std::nullopt);
  llvm::erase_if(pieces_, [&](const Piece& piece) {
    const std::optional<Window> wider = hullOf(analysis, hull, piece.window);
    if (!wider || group.pieces_.size() == kMostPieces) return false;
    hull = *wider;
    group.pieces_.push_back(piece);
    return true;
  });
  for (Piece& piece : group.pieces_) piece.window = piece.window.within(hull);
  if (group.hole_) group.hole_->window = group.hole_->window.within(hull);
  return {hull, group};
}

/// One value at each index of a short axis is that value broadcast, as in the adjoint of a short
/// sum.
void Changes::joinComponents(WindowWriter& windows, const Index& extents) {
  for (size_t axis = 0; axis < extents.size() && !pieces_.empty(); ++axis) {
    const int64_t count = extents[axis].asConstant().value_or(kMaxComponents + 1);
    const Value value = pieces_.front().value;
    const auto isComponent = [&](const Piece& piece) {
      Window whole = piece.window;
      const Window::Axis own = std::exchange(whole.axes[axis], {0, extents[axis], 1});
      return piece.value == value && own.step == 0 && own.start.asConstant() &&
             whole == Window::all(extents);
    };
    if (count < 1 || llvm::count_if(pieces_, isComponent) != count) continue;
    llvm::erase_if(pieces_, isComponent);
    auto axes = llvm::to_vector(llvm::seq<int32_t>(0, static_cast<int32_t>(extents.size())));
    axes.erase(axes.begin() + static_cast<int64_t>(axis));
    add(windows.out, Window::all(extents),
        rearranged(windows.out, value, windows.write(extents), axes));
  }
}

Value Changes::applyTo(WindowWriter& windows, Value base, const Index& extents) {
  Emitter& out = windows.out;
  const auto placed = [&](const Piece& piece, Value around) {
    if (piece.window == Window::all(extents)) return piece.value;
    if (!around)
      around = out.filled(0, elementTypeOf(piece.value.getType()), windows.write(extents));
    return windows.insert(piece.value, around, piece.window);
  };
  if (const std::optional<Piece> hole = std::exchange(hole_, std::nullopt)) {
    Piece filling{hole->window, nullptr};
    llvm::erase_if(pieces_, [&](const Piece& piece) {
      return piece.window == hole->window && (filling = piece, true);
    });
    // After `a += b` the cotangent of `a` is what it was.
    if (filling.value != hole->value) {
      if (!filling.value) filling.value = out.like(hole->value, 0);
      base = placed(filling, base);
    }
  }
  joinComponents(windows, extents);
  for (const Piece& piece : std::exchange(pieces_, {}))
    base = out.add(base, placed(piece, nullptr));
  return base;
}

}  // namespace nf::autodiff
