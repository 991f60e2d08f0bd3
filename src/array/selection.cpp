#include "array/selection.h"

#include <algorithm>

#include "array/at_once.h"
#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/facts.h"
#include "array/masks.h"
#include "array/positions.h"
#include "array/promotion.h"
#include "array/recorder.h"

namespace nf {
namespace {

using Entry = Subscript::Kind;

/// An index with its integers and slices applied.
struct Split {
  struct Indexed {
    const Array* by;
    int axis;  ///< Of `view`. A mask also indexes those that follow.
  };

  Array view;
  PerAxis<Indexed> indexed;
  Axes others;
  /// How many of the other axes come before those of the index arrays.
  int before = 0;
};

int axesTakenBy(const Subscript& entry) {
  if (entry.kind != Entry::Array) return entry.kind == Entry::Integer || entry.kind == Entry::Slice;
  const Array& index = *entry.array;
  if (isInteger(index.dtype())) return 1;
  if (index.dtype() != DType::Bool || index.rank() == 0) unsupported("an index of this type");
  return index.rank();
}

Split split(const Array& array, std::span<const Subscript> subscripts) {
  int skipped = array.rank();
  for (const Subscript& entry : subscripts) skipped -= axesTakenBy(entry);
  if (skipped < 0) throw Error(ErrorKind::Index, "too many indices for array");
  PerAxis<Subscript, 2 * kMaxRank> basic;
  Split parts{array};
  int axis = 0;
  int runs = 0;  // Of arrays and integers. NumPy keeps their axes in place only if there is one.
  bool isInRun = false;
  for (const Subscript& entry : subscripts) {
    const bool selects = entry.kind == Entry::Array || entry.kind == Entry::Integer;
    if (selects && !isInRun) parts.before = ++runs == 1 ? parts.others.size() : 0;
    isInRun = selects;
    if (entry.kind == Entry::Array) {
      parts.indexed.push_back({entry.array, axis});
      for (int i = axesTakenBy(entry); i > 0; --i, ++axis) basic.push_back({});
      continue;
    }
    basic.push_back(entry);
    const int count = entry.kind == Entry::Ellipsis ? skipped : (selects ? 0 : 1);
    for (int i = 0; i < count; ++i) parts.others.push_back(axis++);
  }
  parts.view = subscript(array, {basic.begin(), basic.end()});
  while (axis < parts.view.rank()) parts.others.push_back(axis++);
  for (const auto& [by, first] : parts.indexed) {
    for (int i = 0; by->dtype() == DType::Bool && i < by->rank(); ++i) {
      require(equal(by->shape()[i], parts.view.shape()[first + i]), ErrorKind::Index,
              "the boolean index does not match the indexed array");
    }
  }
  return parts;
}

/// Null unless the index is one mask, for all the axes that are left.
const Array* wholeMask(const Split& parts) {
  const Array* by = parts.indexed.back().by;
  return parts.indexed.size() == 1 && parts.others.empty() && by->dtype() == DType::Bool ? by
                                                                                         : nullptr;
}

Array withCount(Elementwise op, const Array& array, Extent count) {
  return elementwise(op, {array, Scalar::count(count)});
}

Array inRange(const Array& indexes, Extent extent, IndexMode mode) {
  using enum Elementwise;
  const char* message = "an index in the array is out of bounds";
  if (mode != IndexMode::Raise) {
    require(max(less(0, extent), equal(indexes.size(), 0)), ErrorKind::Index, message);
    const Array wide = asArray(indexes, DType::Int64);
    if (mode == IndexMode::Wrap) return withCount(Remainder, wide, extent);
    return elementwise(Clip, {wide, Scalar::count(0), Scalar::count(extent - 1)});
  }
  const auto [least, most] = boundsOf(indexes);
  require(less(-1 - extent, least), ErrorKind::Index, message);
  require(less(most, extent), ErrorKind::Index, message);
  const Array wide = asArray(indexes, DType::Int64);
  return elementwise(Where, {withCount(Less, wide, 0), withCount(Add, wide, extent), wide});
}

/// The indexes along each axis of the elements at these positions in the C order of `shape`.
std::vector<Array> unravel(const Array& positions, const Shape& shape) {
  std::vector<Array> indexes(shape.size(), positions);
  for (int axis = shape.size() - 1; axis > 0; --axis) {
    indexes[axis - 1] = withCount(Elementwise::FloorDivide, indexes[axis], shape[axis]);
    const Array rowStart = withCount(Elementwise::Multiply, indexes[axis - 1], shape[axis]);
    indexes[axis] = elementwise(Elementwise::Subtract, {indexes[axis], rowStart});
  }
  return indexes;
}

/// The elements that an index selects, as a scatter or a gather takes them.
struct Selection {
  Array first;    ///< What index 0 would select, broadcast to the shape of the result.
  Array offsets;  ///< From there, in bytes.
  Axes order;     ///< Of the result in memory.
};

/// For each axis that is indexed, its indexes and its stride.
using Steps = std::vector<std::pair<Array, Extent>>;

void addMask(Steps& steps, const Array& mask, const Array& positions, const Extent* strides) {
  // Axes that run through memory as one need no division to tell them apart.
  Shape extents;
  Shape merged;
  for (int axis = 0; axis < mask.rank(); ++axis) {
    const Extent extent = mask.shape()[axis];
    if (axis == 0 || merged.back() != strides[axis] * extent) {
      extents.push_back(1);
      merged.push_back(0);
    }
    extents[extents.size() - 1] = extents.back() * extent;
    merged[merged.size() - 1] = strides[axis];
  }
  const Extent* stride = merged.begin();
  for (const Array& indexes : unravel(positions, extents)) {
    steps.emplace_back(indexes, *stride++);
  }
}

/// `some` are those of a mask's positions that are meant, if not all are.
Selection select(const Split& parts, IndexMode mode, const Array* some = nullptr) {
  const Shape strides = parts.view.view().strides();
  Steps steps;
  for (const auto& [by, axis] : parts.indexed) {
    if (by->dtype() == DType::Bool)
      addMask(steps, *by, some != nullptr ? *some : positionsOf(*by), &strides[axis]);
  }
  Shape shape;
  for (const auto& [indexes, stride] : steps)
    broadcastInto(shape, indexes.shape(), ErrorKind::Index);
  std::vector<Input> given;
  for (const auto& [by, axis] : parts.indexed) {
    if (by->dtype() == DType::Bool) continue;
    broadcastInto(shape, by->shape(), ErrorKind::Index);
    steps.emplace_back(inRange(*by, parts.view.shape()[axis], mode), strides[axis]);
    given.emplace_back(*by);
  }
  std::optional<Array> offsets;
  for (const auto& [indexes, stride] : steps) {
    const Array bytes = withCount(Elementwise::Multiply, indexes, stride);
    offsets = offsets ? elementwise(Elementwise::Add, {*offsets, bytes}) : bytes;
  }
  if (!offsets) offsets = asArray(Scalar::count(0), DType::Int64);

  Axes ofView;
  Axes ofOffsets;
  Shape all;
  for (int i = 0; i < parts.others.size() + shape.size(); ++i) {
    const bool isOther = i < parts.before || i >= parts.before + shape.size();
    ofView.push_back(isOther ? parts.others[i < parts.before ? i : i - shape.size()] : kNewAxis);
    ofOffsets.push_back(isOther ? kNewAxis : i - parts.before);
    all.push_back(isOther ? parts.view.shape()[ofView.back()] : shape[i - parts.before]);
  }
  Axes order;
  for (const int axis : iterationOrder(shape, given)) order.push_back(parts.before + axis);
  for (const int axis : copyOrder(rearrange(parts.view, parts.others), 'K')) {
    order.push_back(axis < parts.before ? axis : axis + shape.size());
  }
  const Array spread = broadcastTo(rearrange(*offsets, ofOffsets), all);
  return {broadcastTo(rearrange(parts.view, ofView), all), spread, order};
}

void recordScatter(const Split& parts, Elementwise op, DType dtype, const Input& value,
                   IndexMode mode = IndexMode::Raise, const Array* some = nullptr) {
  const Selection selection = select(parts, mode, some);
  const bool areDistinct = std::ranges::any_of(
      parts.indexed, [](const Split::Indexed& one) { return one.by->dtype() == DType::Bool; });
  const Action action{.kind = Action::Kind::Scatter,
                      .dtype = dtype,
                      .op = op,
                      .nest = areDistinct && parts.indexed.size() == 1 ? Nest::Map : Nest::Rows};
  if (value.array() == nullptr) return record(action, selection.first, {value, selection.offsets});
  Array values = *value.array();
  while (op == Elementwise::Cast && values.rank() > selection.first.rank() &&
         values.shape()[0] == 1) {
    values = removeAxis(values, 0);
  }
  record(action, selection.first,
         {broadcastTo(values, selection.first.shape()), selection.offsets});
}

void recordGather(const Selection& selection, const Array& result) {
  record({.kind = Action::Kind::Gather, .dtype = result.dtype()}, result,
         {selection.first, selection.offsets});
}

Array gatherAll(const Split& parts, IndexMode mode) {
  const Array* mask = wholeMask(parts);
  if (const std::optional<Slabs> slabs = mask != nullptr ? Slabs::of(*mask) : std::nullopt) {
    Array result = Array::empty(parts.view.dtype(), {slabs->count()});
    slabs->forEach([&](const Array& positions, int64_t first) {
      recordGather(select(parts, mode, &positions), window(result, 0, first, positions.size()));
    });
    return result;
  }
  const Selection selection = select(parts, mode);
  Array result = Array::empty(parts.view.dtype(), selection.first.shape(), selection.order);
  recordGather(selection, result);
  return result;
}

/// Gives false if one list of the mask's positions will do.
bool scatterInSlabs(const Split& parts, const Array& mask, const Array& values) {
  const auto apart = [&](const Array& array) {  // A slab must not change what later ones read.
    const Buffer& target = parts.view.buffer();
    const bool meets =
        &array.buffer() == &target || array.buffer().storage.intersects(target.storage);
    return meets ? copy(array, 'C') : array;
  };
  const std::optional<Slabs> slabs = Slabs::of(apart(mask));
  if (!slabs) return false;
  const Array all = broadcastTo(apart(values), {slabs->count()});
  slabs->forEach([&](const Array& positions, int64_t first) {
    recordScatter(parts, Elementwise::Cast, parts.view.dtype(),
                  window(all, 0, first, positions.size()), IndexMode::Raise, &positions);
  });
  return true;
}

}  // namespace

Array gather(const Array& array, std::span<const Subscript> subscripts, IndexMode mode) {
  if (mode == IndexMode::Raise) {
    if (std::optional<Array> few = gatherAtOnce(array, subscripts)) return std::move(*few);
  }
  const Split parts = split(array, subscripts);
  Array result = gatherAll(parts, mode);
  if (const Array* mask = wholeMask(parts))
    noteOrigin(result, originOfSelection(parts.view, *mask));
  return result;
}

void scatter(const Array& array, std::span<const Subscript> subscripts, const Input& value) {
  requireWritable(array, value.dtype());
  if (scatterAtOnce(array, subscripts, value)) return;
  const Split parts = split(array, subscripts);
  const auto& [by, first] = parts.indexed.back();
  const bool isMask = parts.indexed.size() == 1 && by->dtype() == DType::Bool;
  const int rank = value.array() != nullptr ? value.array()->rank() : 0;
  if (isMask && subscripts.size() == 1 && parts.others.empty() && rank > 1) {
    throw Error(ErrorKind::Type, "a boolean index takes values with at most one axis");
  }
  const bool isPlain = rank == 1 && wholeMask(parts) != nullptr;
  const std::optional<Array> everywhere = isPlain ? expanded(*value.array(), *by) : std::nullopt;
  if (isPlain && !everywhere && scatterInSlabs(parts, *by, *value.array())) return;
  if (!everywhere && (!isMask || rank > 0)) {
    return recordScatter(parts, Elementwise::Cast, array.dtype(), value);
  }
  // This needs no count of the mask, and fuses with its neighbours.
  Axes aligned;
  for (int axis = 0; axis < parts.view.rank(); ++axis) {
    aligned.push_back(axis >= first && axis < first + by->rank() ? axis - first : kNewAxis);
  }
  record({.dtype = array.dtype(), .op = Elementwise::Where}, parts.view,
         {rearrange(*by, aligned), everywhere ? Input(*everywhere) : value, parts.view});
}

void updateAt(Elementwise op, const Array& array, std::span<const Subscript> subscripts,
              const Input& value, IndexMode mode) {
  const std::array<Input, 2> inputs = {array, value};
  const auto [computed, result] = resolve(op, std::span(inputs).first(infoOf(op).arity));
  if (op == Elementwise::Power && isSigned(computed))
    unsupported("an exponent that may be negative");
  requireWritable(array, result);
  recordScatter(split(array, subscripts), op, computed, value, mode);
}

std::vector<Array> indexesOf(const Array& mask) {
  std::vector<Array> columns;
  const auto allocate = [&](Extent count) {  // As in NumPy, they are the columns of one array.
    const Array table = Array::empty(DType::Int64, {count, mask.rank()});
    for (int axis = 0; axis < mask.rank(); ++axis)
      columns.push_back(removeAxis(window(table, 1, axis, 1), 1));
  };
  const auto fill = [&](const Array& positions, int64_t first) {
    const std::vector<Array> indexes = unravel(positions, mask.shape());
    for (int axis = 0; axis < mask.rank(); ++axis)
      assign(window(columns[axis], 0, first, positions.size()), indexes[axis]);
  };
  if (const std::optional<Slabs> slabs = Slabs::of(mask)) {
    allocate(slabs->count());
    slabs->forEach(fill);
  } else {
    const Array positions = positionsOf(mask);
    allocate(positions.size());
    fill(positions, 0);
  }
  return columns;
}

Array bincount(const Array& bins, const Array* weights, Extent leastCount) {
  const DType dtype = weights != nullptr ? DType::Float64 : DType::Int64;
  if (bins.rank() != 1 || promote(bins.dtype(), DType::Int64) != DType::Int64 || bins.size() == 0 ||
      (weights != nullptr && (weights->rank() != 1 || isComplex(weights->dtype())))) {
    unsupported("these bins or weights");
  }
  if (weights != nullptr) {
    require(equal(weights->size(), bins.size()), ErrorKind::Value,
            "The weights and list don't have the same length.");
  }
  const Array integers = isInteger(bins.dtype()) ? bins : asArray(bins, DType::Int64);
  const auto [least, most] = boundsOf(integers);
  require(less(-1, min(least, leastCount)), ErrorKind::Value,
          "bins and 'minlength' must not be negative");
  const Extent count = max(min(most, Extent::kLimit - 2) + 1, leastCount);
  Array counts = create(dtype, {count}, {0}, Scalar{dtype});
  const Array offsets = withCount(Elementwise::Multiply, integers, bytesOf(dtype));
  record(
      {.kind = Action::Kind::Scatter, .dtype = dtype, .op = Elementwise::Add, .nest = Nest::Rows},
      broadcastTo(rearrange(counts, {kNewAxis}), bins.shape()),
      {weights != nullptr ? Input(*weights) : Input(Scalar::count(1)), offsets});
  return counts;
}

Array searchSorted(const Array& sorted, const Input& keys, bool right) {
  const DType dtype = promote(sorted.dtype(), keys.dtype());
  if (sorted.rank() != 1) unsupported("a search in such an array");
  Array result =
      Array::empty(DType::Int64, keys.array() != nullptr ? keys.array()->shape() : Shape());
  record({.kind = Action::Kind::Search,
          .dtype = dtype,
          .op = right ? Elementwise::LessEqual : Elementwise::Less},
         result, {asArray(sorted, dtype), keys});
  return result;
}

}  // namespace nf
