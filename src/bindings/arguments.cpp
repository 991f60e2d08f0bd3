#include "bindings/arguments.h"

#include <algorithm>

#include "array/recorder.h"
#include "array/views.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"

namespace nf::bindings {
namespace {

/// An array that only the interpreter's stack refers to will be gone when the call returns.
const Array& noteIfTemporary(ArrayObject& object) {
  Buffer& buffer = object.array.buffer();
  const bool hasTemporaryBase = object.base != nullptr && Py_REFCNT(object.base) == 1;
  if (buffer.hasPendingWrite && Py_REFCNT(&object.header) == 1 &&
      buffer.handles == (hasTemporaryBase ? 2 : 1)) {
    buffer.transient = true;
  }
  return object.array;
}

bool isSequenceOfNumbers(PyObject* object, int depth) {
  return depth > 0 && (PyList_CheckExact(object) || PyTuple_CheckExact(object)) &&
         std::ranges::all_of(itemsArgument(object), [&](PyObject* item) {
           return scalarOf(item) || isSequenceOfNumbers(item, depth - 1);
         });
}

}  // namespace

bool Argument::take(nb::handle object) {
  if (ArrayObject* own = asArrayObject(object)) {
    input_ = noteIfTemporary(*own);
  } else if (const std::optional<Scalar> scalar = scalarOf(object)) {
    input_ = *scalar;
  } else if (wrapped_ = arrayLike(object); wrapped_) {
    input_ = *wrapped_;
  } else {
    return false;
  }
  return true;
}

bool isArray(nb::handle object) {
  return asArrayObject(object) != nullptr || PyArray_CheckExact(object.ptr());
}

std::optional<Array> arrayLike(nb::handle object, std::optional<DType> ofList) {
  if (ArrayObject* own = asArrayObject(object)) return noteIfTemporary(*own);
  if (PyArray_CheckExact(object.ptr())) return fromNumpy(object);
  if (Stager::active() != nullptr || !isSequenceOfNumbers(object.ptr(), kMaxRank)) return {};
  PyArray_Descr* descriptor = ofList ? descriptorOf(*ofList) : nullptr;
  Py_XINCREF(descriptor);
  const nb::object made = nb::steal(PyArray_FromAny(object.ptr(), descriptor, 0, 0, 0, nullptr));
  if (made.is_valid()) return fromNumpy(made);
  PyErr_Clear();
  return {};
}

Array arrayArgument(nb::handle object) {
  std::optional<Array> array = isArray(object) ? arrayLike(object) : std::nullopt;
  if (!array) unsupported("an argument that is not an array of numbers");
  return std::move(*array);
}

std::optional<Extent> integerOf(nb::handle object) {
  PyObject* value = object.ptr();
  const bool isInteger = PyLong_CheckExact(value) ||
                         (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta));
  if (!isInteger) {
    const std::optional<Scalar> staged =
        Stager::active() != nullptr ? scalarOf(object) : std::nullopt;
    if (!staged || !nf::isInteger(staged->dtype)) return std::nullopt;
    return Stager::active()->extentOf(*staged);
  }
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow != 0 || number >= Extent::kLimit || number <= -Extent::kLimit) return std::nullopt;
  return number;
}

Extent extentArgument(nb::handle object) {
  const std::optional<Extent> number = integerOf(object);
  if (!number) unsupported("an argument that is not an integer");
  return *number;
}

std::span<PyObject* const> itemsArgument(nb::handle object) {
  if (!PyTuple_CheckExact(object.ptr()) && !PyList_CheckExact(object.ptr())) {
    unsupported("an argument that is not a tuple or a list");
  }
  return {PySequence_Fast_ITEMS(object.ptr()),
          static_cast<size_t>(PySequence_Fast_GET_SIZE(object.ptr()))};
}

Shape integersArgument(nb::handle object) {
  if (const std::optional<Extent> number = integerOf(object)) return {*number};
  Shape numbers;
  for (PyObject* item : itemsArgument(object)) numbers.push_back(extentArgument(item));
  return numbers;
}

bool flagArgument(nb::handle object, bool absent) {
  if (!object.is_valid()) return absent;
  return PyBool_Check(object.ptr()) ? object.ptr() == Py_True : integerArgument(object) != 0;
}

std::optional<DType> dtypeArgument(nb::handle object) {
  if (isAbsent(object)) return std::nullopt;
  PyArray_Descr* descriptor = nullptr;
  if (PyArray_DescrConverter(object.ptr(), &descriptor) == NPY_FAIL) {
    PyErr_Clear();
    unsupported("an argument that is not a dtype");
  }
  const std::optional<DType> dtype = dtypeOf(descriptor);
  Py_DECREF(descriptor);
  if (!dtype) unsupported("a dtype that is not compiled");
  return dtype;
}

char orderArgument(nb::handle object, std::string_view allowed) {
  if (isAbsent(object)) return allowed.front();
  if (PyUnicode_CheckExact(object.ptr()) && PyUnicode_GET_LENGTH(object.ptr()) == 1) {
    for (const char letter : allowed) {
      if (PyUnicode_READ_CHAR(object.ptr(), 0) == static_cast<Py_UCS4>(letter)) return letter;
    }
  }
  unsupported("this order");
}

ReduceOver axesArgument(nb::handle axes, nb::handle keepAxes, int rank) {
  ReduceOver over{.keepAxes = flagArgument(keepAxes)};
  if (isAbsent(axes)) {
    over.axes = (1U << rank) - 1;
    return over;
  }
  if (PyList_Check(axes.ptr())) unsupported("a list of axes");
  for (const Extent given : integersArgument(axes)) {
    const int axis = normalizeAxis(given.constant(), rank);
    if (over.axes[axis]) throw Error(ErrorKind::Value, "duplicate value in 'axis'");
    over.axes.set(axis);
  }
  return over;
}

}  // namespace nf::bindings
