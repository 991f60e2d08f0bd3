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

/// A NumPy view of `array`, which is shared for as long as that view lives.
nb::object toNumpy(const Array& array);
/// The first element.
nb::object toNumpyScalar(const Array& array);

/// Views the memory of `object`, if that is a plain NumPy array of a kind that numfuse compiles.
/// It is shared for as long as anything else refers to `object`.
std::optional<Array> fromNumpy(nb::handle object);
/// The same as a view of `owner`'s buffer, if it lies within that.
std::optional<Array> fromNumpyWithin(nb::handle object, const Array& owner);

/// One of Python's numbers or NumPy's, unless it is an `int` too big for 64 bits.
std::optional<Scalar> scalarOf(nb::handle object);
/// What assigning the number `object` to an element of type `dtype` would store.
Scalar storedAs(nb::handle object, DType dtype);

/// Whether `numpy.errstate` lets floating-point errors pass with at most a warning.
bool floatErrorsAreHarmless();

}  // namespace nf::bindings
