// The compiled forms that index, count, search and scan.

#include "array/elementwise.h"
#include "array/recorder.h"
#include "array/selection.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/compiled_forms.h"
#include "bindings/exchange.h"
#include "bindings/index_argument.h"

namespace nf::bindings {
namespace {

/// The position of a string among `names`, of which the first is the default.
int choiceArgument(nb::handle object, std::initializer_list<const char*> names) {
  int position = 0;
  for (const char* name : names) {
    if (!object.is_valid() || (PyUnicode_CheckExact(object.ptr()) &&
                               PyUnicode_CompareWithASCIIString(object.ptr(), name) == 0)) {
      return position;
    }
    ++position;
  }
  unsupported("this option");
}

IndexMode modeArgument(nb::handle object) {
  return static_cast<IndexMode>(choiceArgument(object, {"raise", "wrap", "clip"}));
}

/// The array and its axis. Without an axis, NumPy flattens the array.
std::pair<Array, int> alongAxis(nb::handle object, nb::handle axis) {
  const Array array = arrayArgument(object);
  if (isAbsent(axis)) return {reshape(array, {array.size()}), 0};
  return {array, normalizeAxis(integerArgument(axis), array.rank())};
}

Elementwise operationNamed(nb::handle name) {
  const auto op = findByName<Elementwise>(kElementwise, nb::str(name).c_str());
  if (!op || !floatErrorsAreHarmless()) unsupported("it has no compiled form");
  return *op;
}

nb::object take(const Arguments& arguments) {
  if (!isArray(arguments[0]) || !isAbsent(arguments[3])) return {};
  return wrapOrScalar(operation([&] {
    Argument given;
    if (!given.take(arguments[1]) || !isInteger(given.input().dtype()) ||
        given.input().dtype() == DType::UInt64) {
      unsupported("indices that are not integers");
    }
    const Array indexes = asArray(given.input(), given.input().dtype());
    const auto [array, axis] = alongAxis(arguments[0], arguments[2]);
    PerAxis<Subscript> entries(axis, {});
    entries.push_back({.kind = Subscript::Kind::Array, .array = &indexes});
    const Array taken = gather(array, {entries.begin(), entries.end()}, modeArgument(arguments[4]));
    return taken.view().isContiguous() ? taken : copy(taken, 'C');
  }));
}

nb::object nonzero(const Arguments& arguments) {
  if (!isArray(arguments[0])) return {};
  const std::vector<Array> indexes = operation([&] {
    const Array array = arrayArgument(arguments[0]);
    if (array.rank() == 0) unsupported("an array without axes");
    return indexesOf(asArray(array, DType::Bool));
  });
  nb::list items;
  for (const Array& column : indexes) items.append(wrap(column));
  return nb::tuple(items);
}

nb::object countBins(const Arguments& arguments) {
  if (!isArray(arguments[0])) return {};
  return wrap(operation([&] {
    std::optional<Array> weights;
    if (!isAbsent(arguments[1])) weights = arrayArgument(arguments[1]);
    return bincount(arrayArgument(arguments[0]), weights ? &*weights : nullptr,
                    arguments[2].is_valid() ? extentArgument(arguments[2]) : 0);
  }));
}

nb::object search(const Arguments& arguments) {
  const bool right = choiceArgument(arguments[2], {"left", "right"}) == 1;
  Argument keys;
  if (!isArray(arguments[0]) || !isAbsent(arguments[3]) || !keys.take(arguments[1])) return {};
  return wrapOrScalar(
      operation([&] { return searchSorted(arrayArgument(arguments[0]), keys.input(), right); }));
}

template <Elementwise Op>
nb::object cumulative(const Arguments& arguments) {
  if (!isArray(arguments[0]) || !isAbsent(arguments[3]) || !floatErrorsAreHarmless()) return {};
  return wrap(operation([&] {
    const auto [array, axis] = alongAxis(arguments[0], arguments[1]);
    return accumulate(Op, array, axis, dtypeArgument(arguments[2]));
  }));
}

nb::object ufuncAccumulate(const Arguments& arguments) {
  return wrap(operation([&] {
    const Array array = arrayArgument(arguments[1]);
    return accumulate(operationNamed(arguments[0]), array,
                      normalizeAxis(integerArgument(arguments[2]), array.rank()),
                      dtypeArgument(arguments[3]));
  }));
}

nb::object ufuncReduce(const Arguments& arguments) {
  return callReduce(operationNamed(arguments[0]),
                    {arguments[1], arguments[2], arguments[3], {}, arguments[4]});
}

nb::object ufuncAt(const Arguments& arguments) {
  IndexArgument index;
  Argument value;
  if (!index.parse(arguments[2].ptr()) || !value.take(arguments[3])) return {};
  return operation([&] {
    // Here NumPy takes Python's numbers for arrays, which are not weak.
    Scalar strong = value.input().scalar();
    strong.weak = false;
    updateAt(operationNamed(arguments[0]), arrayArgument(arguments[1]), index.entries(),
             value.input().array() != nullptr ? value.input() : strong, modeArgument(arguments[4]));
    return nb::none();
  });
}

nb::object restride(const Arguments& arguments) {
  return wrap(restrided(arrayArgument(arguments[0]), integersArgument(arguments[1]),
                        integersArgument(arguments[2]), flagArgument(arguments[3])),
              arguments[0]);
}

nb::object range(const Arguments& arguments) {
  return wrap(operation([&] { return iota(extentArgument(arguments[0])); }));
}

nb::object countUpTo(const Arguments& arguments) {
  if (Stager::active() != nullptr || !PyLong_CheckExact(arguments[0].ptr()) ||
      integerArgument(arguments[0]) < 1) {
    return {};
  }
  return range(arguments);
}

const auto kForms = std::to_array<CompiledForm>({
    {"take", "a indices axis= out= mode=", take},
    {"nonzero", "a", nonzero},
    {"bincount", "x weights= minlength=", countBins},
    {"searchsorted", "a v side= sorter=", search},
    {"cumsum", "a axis= dtype= out=", cumulative<Elementwise::Add>},
    {"cumprod", "a axis= dtype= out=", cumulative<Elementwise::Multiply>},

    {"arange", "_stop", countUpTo},
    {"_accumulate", "name array axis dtype", ufuncAccumulate},
    {"_reduce", "name array axis dtype keepdims", ufuncReduce},
    {"_at", "name a indices b mode=", ufuncAt},
    {"_restride", "a shape strides distinct", restride},
    {"_iota", "count", range},
});

}  // namespace

std::span<const CompiledForm> selectionForms() { return kForms; }

}  // namespace nf::bindings
