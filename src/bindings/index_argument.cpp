#include "bindings/index_argument.h"

#include "bindings/arguments.h"

namespace nf::bindings {
namespace {

/// A longer step could overflow a stride.
constexpr int64_t kMaxStep = int64_t{1} << 31;

bool parseBound(PyObject* given, std::optional<Extent>& bound) {
  if (given != Py_None) bound = integerOf(given);
  return given == Py_None || bound.has_value();
}

}  // namespace

bool IndexArgument::parse(PyObject* key) {
  if (!PyTuple_CheckExact(key)) return add(key);
  if (PyTuple_GET_SIZE(key) > kCapacity) return false;
  for (PyObject* item : itemsArgument(key)) {
    if (!add(item)) return false;
  }
  return true;
}

bool IndexArgument::add(PyObject* item) {
  Subscript entry;
  if (PySlice_Check(item)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item);
    if (slice->step != Py_None) entry.step = integerOf(slice->step).value_or(kMaxStep).constant();
    if (!parseBound(slice->start, entry.start) || !parseBound(slice->stop, entry.stop) ||
        std::abs(entry.step) >= kMaxStep) {
      return false;
    }
  } else if (item == Py_None) {
    entry.kind = Subscript::Kind::NewAxis;
  } else if (item == Py_Ellipsis) {
    entry.kind = Subscript::Kind::Ellipsis;
    hasEllipsis_ = true;
  } else if (const std::optional<Extent> integer = integerOf(item)) {
    entry = {Subscript::Kind::Integer, integer};
    ++integers_;
  } else if (std::optional<Array> array = arrayLike(item)) {
    entry = {.kind = Subscript::Kind::Array, .array = &arrays_.emplace_back(std::move(*array))};
  } else {
    return false;
  }
  entries_.push_back(entry);
  return true;
}

}  // namespace nf::bindings
