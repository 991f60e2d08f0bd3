#include <cstring>

#include "array/elementwise.h"
#include "array/views.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "bindings/fallback.h"

namespace nf::bindings {
namespace {

/// A longer step could overflow a stride.
constexpr int64_t kMaxStep = int64_t{1} << 31;

class BasicIndex {
 public:
  /// Gives false for any other kind of index.
  bool parse(PyObject* key) {
    if (!PyTuple_CheckExact(key)) return add(key);
    if (PyTuple_GET_SIZE(key) > kCapacity) return false;
    for (PyObject* item : itemsArgument(key)) {
      if (!add(item)) return false;
    }
    return true;
  }

  Array of(const Array& array) const {
    return subscript(array, {entries_.begin(), entries_.end()});
  }
  bool namesElementOf(const Array& array) const {
    return integers_ == entries_.size() && integers_ == array.rank();
  }

 private:
  static constexpr int kCapacity = 2 * kMaxRank;

  static bool parseBound(PyObject* given, std::optional<Extent>& bound) {
    if (given != Py_None) bound = integerOf(given);
    return given == Py_None || bound.has_value();
  }

  bool add(PyObject* item) {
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
    } else {
      entry = {Subscript::Kind::Integer, integerOf(item)};
      if (!entry.start) return false;
      ++integers_;
    }
    entries_.push_back(entry);
    return true;
  }

  PerAxis<Subscript, kCapacity> entries_;
  int integers_ = 0;
};

PyObject* getItem(PyObject* self, PyObject* key) {
  const auto compiled = [&]() -> nb::object {
    BasicIndex index;
    if (!index.parse(key)) return {};
    const Array& array = arrayOf(self);
    return index.namesElementOf(array) ? toNumpyScalar(index.of(array))
                                       : wrap(index.of(array), self);
  };
  return compiledOr(compiled, [&] { return callNumpyMethod("__getitem__", {self, key}); });
}

/// Between overlapping rows of different strides NumPy makes no copy, and so may read elements
/// that it has already overwritten. Only NumPy can say what comes of that.
bool dependsOnNumpysOrder(const View& target, const View& source) {
  if (target.buffer != source.buffer || target.rank() != 1 || source.rank() == 0 ||
      Stager::active() != nullptr) {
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

bool assignItem(const Array& array, const BasicIndex& index, PyObject* value) {
  const Array target = index.of(array);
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
  if (target.rank() == 0) {  // One element is not worth a kernel.
    if (Stager* stager = Stager::active()) {
      stager->store(target, stored);
    } else {
      std::memcpy(trace().dataForWriting(target), stored.words.data(), bytesOf(stored.dtype));
    }
    return true;
  }
  return operation([&] {
    assign(target, stored);
    return true;
  });
}

int setItem(PyObject* self, PyObject* key, PyObject* value) {
  const auto compiled = [&]() -> nb::object {
    BasicIndex index;
    const bool isDone =
        value != nullptr && index.parse(key) && assignItem(arrayOf(self), index, value);
    return isDone ? nb::none() : nb::object();
  };
  return statusOf(compiledOr(compiled, [&] {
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
