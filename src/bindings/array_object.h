// `numfuse.ndarray`.
#pragma once

#include <vector>

#include "array/array.h"
#include "bindings/python.h"

namespace nf::bindings {

struct ArrayObject {
  PyObject header;
  PyObject* weakReferences;
  PyObject* base;  ///< The array that this is a view of, or null.
  Array array;
};

inline PyTypeObject* arrayType = nullptr;

/// Null for anything else.
inline ArrayObject* asArrayObject(nb::handle object) {
  return Py_IS_TYPE(object.ptr(), arrayType) ? reinterpret_cast<ArrayObject*>(object.ptr())
                                             : nullptr;
}
inline Array& arrayOf(PyObject* self) { return reinterpret_cast<ArrayObject*>(self)->array; }

/// If `array` views the memory of `source`, the result's `base` says so.
nb::object wrap(Array array, nb::handle source = {});
/// The same, but NumPy's scalar for an array without axes.
nb::object wrapOrScalar(Array array);

/// The type has only what must be fast. numfuse/_ndarray.py adds the rest.
nb::object createArrayType();
void addOperatorSlots(std::vector<PyType_Slot>& slots);
void addIndexingSlots(std::vector<PyType_Slot>& slots);

}  // namespace nf::bindings
