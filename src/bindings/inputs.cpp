#include "bindings/inputs.h"

namespace nf::bindings {

ArrayForm ArrayForm::of(const NumpyLayout& layout) {
  const Strided elements = layout.from(layout.first);
  ArrayForm form{layout.dtype,       layout.shape,      layout.strides, elements.order,
                 elements.isDense(), elements.distinct, layout.writable};
  for (int axis = 0; axis < form.extents.size(); ++axis) {
    const int64_t extent = layout.shape[axis].constant();
    const bool hasComponents = axis == form.order.back() && extent <= kMaxComponents &&
                               areComponents(extent, product(layout.shape).constant());
    if (extent >= leastExtent(form.extents.size()) && !hasComponents) form.extents[axis] = kAny;
    Extent& stride = form.strides[axis];
    if (stride != 0 && (form.dense || stride != bytesOf(form.dtype))) stride = kAny;
  }
  return form;
}

ArrayForm ArrayForm::open(DType dtype, int rank) {
  return {dtype, Shape(rank, kAny), Shape(rank, kAny), cOrder(rank), true, true, true};
}

nb::object Read::fetch(nb::handle from) const {
  if (access == Access::Constant) return key;
  if (access == Access::Argument || !from.is_valid()) return nb::borrow(from);
  PyObject* found = nullptr;
  if (access == Access::Attribute) {
    found = PyObject_GetAttr(from.ptr(), key.ptr());
  } else if (access == Access::Call) {
    found = PyObject_CallOneArg(key.ptr(), from.ptr());
  } else if (PyDict_CheckExact(from.ptr())) {
    found = Py_XNewRef(PyDict_GetItemWithError(from.ptr(), key.ptr()));
  } else {
    found = PyObject_GetItem(from.ptr(), key.ptr());
  }
  if (found == nullptr && PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::steal(found);
}

bool isInterchangeable(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.is_valid() || !b.is_valid() || Py_TYPE(a.ptr()) != Py_TYPE(b.ptr())) return false;
  if (const std::optional<Scalar> number = scalarOf(a)) {  // By bits, for zeros and NaN.
    return number->words == scalarOf(b).value_or(Scalar{.words = {~number->words[0]}}).words;
  }
  PyObject* object = a.ptr();
  if (PyTuple_CheckExact(object)) {
    if (PyTuple_GET_SIZE(object) != PyTuple_GET_SIZE(b.ptr())) return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i) {
      if (!isInterchangeable(PyTuple_GET_ITEM(object, i), PyTuple_GET_ITEM(b.ptr(), i)))
        return false;
    }
    return true;
  }
  const bool comparesPlainly = PyUnicode_CheckExact(object) || PyBytes_CheckExact(object) ||
                               PyLong_CheckExact(object) || PyMethod_Check(object) ||
                               PyCFunction_Check(object) || PyArray_DescrCheck(object);
  return comparesPlainly && a.equal(b);
}

}  // namespace nf::bindings
