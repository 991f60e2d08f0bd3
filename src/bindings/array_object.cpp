#include "bindings/array_object.h"

#include <structmember.h>

#include "array/views.h"
#include "bindings/exchange.h"

namespace nf::bindings {
namespace {

void deallocate(PyObject* self) {
  auto* object = reinterpret_cast<ArrayObject*>(self);
  if (object->weakReferences != nullptr) PyObject_ClearWeakRefs(self);
  object->array.~Array();
  Py_XDECREF(object->base);
  PyObject_Free(self);
  Py_DECREF(arrayType);
}

nb::object numberOf(Extent number) { return toPython(Scalar::count(number, true)); }

nb::object tupleOf(const Shape& numbers) {
  nb::object tuple = checked(PyTuple_New(numbers.size()));
  for (int i = 0; i < numbers.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, numberOf(numbers[i]).release().ptr());
  }
  return tuple;
}

template <auto Get>
constexpr PyGetSetDef property(const char* name) {
  const getter get = [](PyObject* self, void*) {
    return guarded([&]() -> nb::object { return Get(self, arrayOf(self)); });
  };
  return {name, get, nullptr, nullptr, nullptr};
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
PyGetSetDef properties[] = {
    property<[](PyObject*, const Array& a) { return tupleOf(a.shape()); }>("shape"),
    property<[](PyObject*, const Array& a) { return tupleOf(a.view().strides()); }>("strides"),
    property<[](PyObject*, const Array& a) { return nb::int_(a.rank()); }>("ndim"),
    property<[](PyObject*, const Array& a) { return numberOf(a.size()); }>("size"),
    property<[](PyObject*, const Array& a) { return nb::int_(bytesOf(a.dtype())); }>("itemsize"),
    property<[](PyObject*, const Array& a) {
      return nb::borrow(reinterpret_cast<PyObject*>(descriptorOf(a.dtype())));
    }>("dtype"),
    property<[](PyObject* self, const Array& a) {
      return wrap(rearrange(a, fortranOrder(a.rank())), self);
    }>("T"),
    property<[](PyObject* self, const Array&) {
      PyObject* base = reinterpret_cast<ArrayObject*>(self)->base;
      return nb::borrow(base != nullptr ? base : Py_None);
    }>("base"),
    {},
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
    {},
};

/// The consumer holds on to a NumPy view, and so to a lease.
int getBuffer(PyObject* self, Py_buffer* buffer, int flags) {
  buffer->obj = nullptr;
  const nb::object view = nb::steal(guarded([&] { return toNumpy(arrayOf(self)); }));
  return view.is_valid() ? PyObject_GetBuffer(view.ptr(), buffer, flags) : -1;
}

}  // namespace

nb::object wrap(Array array, nb::handle source) {
  ArrayObject* object = PyObject_New(ArrayObject, arrayType);
  if (object == nullptr) throw nb::python_error();
  object->weakReferences = nullptr;
  object->base = nullptr;
  ArrayObject* from = source.is_valid() ? asArrayObject(source) : nullptr;
  if (from != nullptr && &from->array.buffer() == &array.buffer()) {
    object->base = Py_NewRef(from->base != nullptr ? from->base : source.ptr());
  }
  new (&object->array) Array(std::move(array));
  return nb::steal(&object->header);
}

nb::object wrapOrScalar(Array array) {
  return array.rank() == 0 ? toNumpyScalar(array) : wrap(std::move(array));
}

nb::object createArrayType() {
  std::vector<PyType_Slot> slots = {slot(Py_tp_dealloc, deallocate), slot(Py_tp_getset, properties),
                                    slot(Py_tp_members, members), slot(Py_bf_getbuffer, getBuffer)};
  addOperatorSlots(slots);
  addIndexingSlots(slots);
  slots.push_back({});
  PyType_Spec spec{"numfuse.ndarray", sizeof(ArrayObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  arrayType = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  return type;
}

}  // namespace nf::bindings
