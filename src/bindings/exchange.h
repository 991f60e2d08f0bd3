// Arrays, scalars and dtypes, to NumPy and from it, without copying.
#pragma once

#include <optional>

#include "array/operand.h"
#include "bindings/python.h"

namespace nf::bindings {

void loadNumpyDTypes();
/// A borrowed reference.
PyArray_Descr* descriptorOf(DType dtype);
std::optional<DType> dtypeOf(const PyArray_Descr* descriptor);

/// Where a NumPy array's elements are.
struct NumpyLayout {
  DType dtype;
  Shape shape;
  Shape strides;
  char* first;
  char* lowest;
  char* end;
  bool writable;

  static NumpyLayout of(DType dtype, const Shape& shape, const Shape& strides, char* first,
                        bool writable);
  Strided from(const char* origin) const {
    return Strided::of(dtype, first - origin, shape, strides);
  }
};
/// Nothing unless `object` is a plain NumPy array of a kind that numfuse compiles.
std::optional<NumpyLayout> layoutOf(nb::handle object);
/// A NumPy array on memory that `base` keeps alive. The offset in `elements` is ignored.
nb::object numpyView(nb::object base, char* first, const Strided& elements, bool writable);
/// A base that takes over `storage`, unless it throws.
nb::object storageCapsule(Storage& storage);

/// Memory that a NumPy array keeps alive.
Storage borrowMemory(nb::handle array, char* first, const char* end);
/// `Buffer::settle`, for destructors.
void settleQuietly(Buffer& buffer) noexcept;

/// A NumPy view of `array`, which is shared for as long as that view lives.
nb::object toNumpy(const Array& array);
/// The first element.
nb::object toNumpyScalar(const Array& array);
/// The one that is `offset` bytes into the array's buffer.
nb::object elementAt(const Array& array, int64_t offset);
/// Python's number if it is weak and otherwise NumPy's, or under `jit` a staged one.
nb::object toPython(Scalar scalar);

/// Views the memory of `object`, if that has a `layoutOf`.
/// It is shared for as long as anything else refers to `object`.
std::optional<Array> fromNumpy(nb::handle object);
/// The same as a view of `owner`'s buffer, if it lies within that.
std::optional<Array> fromNumpyWithin(nb::handle object, const Array& owner);

/// One of Python's numbers or NumPy's, unless it is an `int` too big for 64 bits.
std::optional<Scalar> scalarOf(nb::handle object);
/// What assigning the number `object` to an element of type `dtype` would store.
Scalar storedAs(nb::handle object, DType dtype);

/// If set, all arithmetic runs in NumPy, as `numpyWrapper(function, *arguments)`.
inline PyObject* numpyWrapper = nullptr;

/// Whether `numpy.errstate` lets floating-point errors pass with at most a warning, and there is no
/// `numpyWrapper` to look for them.
bool floatErrorsAreHarmless();

}  // namespace nf::bindings
