// CPython, NumPy's C API and nanobind, and the boundary that exceptions do not cross.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL numfuse_array_api
#ifndef NF_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <exception>
#include <new>

#include "runtime/storage.h"
#include "support/error.h"

namespace nf::bindings {

namespace nb = nanobind;

/// Takes a new reference from the C API, or throws the error that it set.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Sets `numfuse._core.NotCompiled`, with the message and whether the input is at fault.
void raiseNotCompiled(const Error& error);

/// Runs `body` in a CPython slot. Gives a new reference, or null with an error set.
template <class Body>
PyObject* guarded(Body body) {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    raiseNotCompiled(error);
  } catch (const OutOfMemory& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "unable to allocate memory for an array");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// For a slot that returns 0 or -1.
inline int statusOf(PyObject* result) {
  Py_XDECREF(result);
  return result == nullptr ? -1 : 0;
}

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace nf::bindings
