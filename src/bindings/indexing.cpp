#include <cstring>

#include "array/elementwise.h"
#include "array/selection.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "bindings/fallback.h"
#include "bindings/index_argument.h"

namespace nf::bindings {
namespace {

/// Loops over single elements are common, and need no view. Gives the element's offset in its
/// buffer, or nothing for any other key, a bad one included.
std::optional<int64_t> elementNamedBy(const View& view, PyObject* key) {
  const std::span<PyObject* const> items =
      PyTuple_CheckExact(key) ? std::span(PySequence_Fast_ITEMS(key), PyTuple_GET_SIZE(key))
                              : std::span(&key, 1);
  if (std::ssize(items) != view.rank() || Stager::active() != nullptr) return std::nullopt;
  std::array<int64_t, kMaxRank> positions;  // NOLINT(*-member-init)
  for (int axis = 0; axis < view.rank(); ++axis) {
    auto* item = reinterpret_cast<PyLongObject*>(items[axis]);
    std::optional<Extent> index;
    if (PyLong_CheckExact(item) && PyUnstable_Long_IsCompact(item) != 0) {
      index = PyUnstable_Long_CompactValue(item);
    } else if (!PySlice_Check(item)) {
      index = integerOf(items[axis]);
    }
    if (!index) return std::nullopt;
    const int64_t extent = view.shape[axis].constant();
    positions[axis] = index->constant() + (index->constant() < 0 ? extent : 0);
    if (positions[axis] < 0 || positions[axis] >= extent) return std::nullopt;
  }
  const Layout& layout = view.layout();
  int64_t offset = layout.offset.constant();
  for (const Extent* stride = layout.strides.begin(); const Term& term : view.terms) {
    const int64_t along = term.axis != Term::kFixed ? positions[term.axis] : 0;
    offset += (term.start.constant() + (along * term.step.constant())) * stride++->constant();
  }
  return offset;
}

PyObject* getItem(PyObject* self, PyObject* key) {
  const auto compiled = [&]() -> nb::object {
    const Array& array = arrayOf(self);
    if (const std::optional<int64_t> offset = elementNamedBy(array.view(), key)) {
      return elementAt(array, *offset);
    }
    IndexArgument index;
    if (!index.parse(key)) return {};
    if (index.hasArrays()) {
      Array result = operation([&] { return gather(array, index.entries()); });
      return index.hasEllipsis() ? wrap(std::move(result)) : wrapOrScalar(std::move(result));
    }
    Array view = subscript(array, index.entries());
    return index.namesElementOf(array) ? toNumpyScalar(view) : wrap(std::move(view), self);
  };
  return compiledOr(std::array{self, key}, compiled,
                    [&] { return callNumpyMethod("__getitem__", {self, key}); });
}

/// Between overlapping rows of different strides NumPy makes no copy, and so may read elements
/// that it has already overwritten. Only NumPy can say what comes of that.
bool dependsOnNumpysOrder(const View& target, const View& source) {
  if (target.buffer != source.buffer || target.rank() != 1 || source.rank() == 0 ||
      Stager::active() != nullptr || target.isSameAs(source)) {
    return false;
  }
  const auto bytesOfRow = [](const View& view) {
    const int64_t first = view.offset().constant();
    const int64_t last = first + ((view.shape.back() - 1) * view.strides().back()).constant();
    return std::pair(std::min(first, last), std::max(first, last));
  };
  const int64_t ours = target.strides().back().constant();
  const int64_t theirs = source.strides().back().constant();
  const auto [low, high] = bytesOfRow(target);
  const auto [otherLow, otherHigh] = bytesOfRow(source);
  return ours != theirs && (ours > 0) == (theirs > 0) && source.shape.back() != 1 &&
         low <= otherHigh && otherLow <= high;
}

bool assignSelected(const Array& array, const IndexArgument& index, PyObject* value) {
  return operation([&] {
    if (scalarOf(value)) {
      scatter(array, index.entries(), storedAs(value, array.dtype()));
      return true;
    }
    const std::optional<Array> source = arrayLike(value, array.dtype());
    if (!source || (source->dtype() != array.dtype() && !floatErrorsAreHarmless())) return false;
    scatter(array, index.entries(), *source);
    return true;
  });
}

bool assignItem(const Array& array, const IndexArgument& index, PyObject* value) {
  if (index.hasArrays()) return assignSelected(array, index, value);
  const Array target = subscript(array, index.entries());
  if (!target.isWritable()) return false;
  if (isArray(value)) {
    return operation([&] {
      const Array source = arrayArgument(value);
      const bool isCompiled = (source.rank() == 0 || !index.namesElementOf(array)) &&
                              (source.dtype() == target.dtype() || floatErrorsAreHarmless()) &&
                              !dependsOnNumpysOrder(target.view(), source.view());
      if (isCompiled) assign(target, source);
      return isCompiled;
    });
  }
  if (!scalarOf(value)) return false;
  const Scalar stored = storedAs(value, target.dtype());
  if (Stager* stager = Stager::active(); stager != nullptr && target.rank() == 0) {
    stager->store(target, stored);  // One element is not worth a kernel.
    return true;
  }
  return operation([&] {
    assign(target, stored);
    return true;
  });
}

int setItem(PyObject* self, PyObject* key, PyObject* value) {
  const auto compiled = [&]() -> nb::object {
    const Array& array = arrayOf(self);
    if (value != nullptr && array.isWritable() &&
        (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || scalarOf(value))) {
      if (const std::optional<int64_t> offset = elementNamedBy(array.view(), key)) {
        const Scalar stored = storedAs(value, array.dtype());
        trace().storageForWriting(array).writeElement(
            *offset, bytesOf(stored.dtype), reinterpret_cast<const char*>(stored.words.data()));
        return nb::none();
      }
    }
    IndexArgument index;
    const bool isDone = value != nullptr && index.parse(key) && assignItem(array, index, value);
    return isDone ? nb::none() : nb::object();
  };
  return statusOf(compiledOr(std::array{self, key, value}, compiled, [&] {
    return value != nullptr ? callNumpyMethod("__setitem__", {self, key, value})
                            : callNumpyMethod("__delitem__", {self, key});
  }));
}

Py_ssize_t length(PyObject* self) {
  const Array& array = arrayOf(self);
  if (array.rank() > 0 && array.shape()[0].isConstant()) return array.shape()[0].constant();
  PyErr_SetString(PyExc_TypeError, "len() of unsized object");
  return -1;
}

PyObject* itemAt(PyObject* self, Py_ssize_t position) {
  // Every loop over an array ends here, and should not make NumPy run the pending work to say so.
  const Py_ssize_t count = length(self);
  if (count < 0) return nullptr;
  if (position < 0 || position >= count) {
    return PyErr_Format(PyExc_IndexError, "index %zd is out of bounds for axis 0", position);
  }
  const nb::object key = nb::steal(PyLong_FromSsize_t(position));
  return key.is_valid() ? getItem(self, key.ptr()) : nullptr;
}

PyObject* iterate(PyObject* self) {
  if (arrayOf(self).rank() > 0) return PySeqIter_New(self);
  return PyErr_Format(PyExc_TypeError, "iteration over a 0-d array");
}

}  // namespace

void addIndexingSlots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {slot(Py_mp_subscript, getItem), slot(Py_mp_ass_subscript, setItem),
                             slot(Py_mp_length, length), slot(Py_sq_length, length),
                             slot(Py_sq_item, itemAt), slot(Py_tp_iter, iterate)});
}

}  // namespace nf::bindings
