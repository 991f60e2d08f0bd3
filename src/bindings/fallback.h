// The one way in which anything without a compiled form runs in NumPy.
#pragma once

#include <initializer_list>

#include "array/recorder.h"
#include "bindings/devices.h"

namespace nf::bindings {

/// Arguments as `PyObject_Vectorcall` takes them.
struct CallArguments {
  PyObject* const* values;
  size_t positional;
  PyObject* keywords;  ///< A tuple of names, or null.

  size_t size() const {
    return positional + (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
  }
};

enum class Fallback : uint8_t {
  Counted,
  /// NumPy is how this is meant to be done, as making an array from a list is.
  Uncounted,
  /// Called by a library that works with NumPy's arrays, and gets those back.
  ForNumpy,
};

/// Calls `function` on NumPy views of any numfuse arrays, and gives numfuse arrays back. A result
/// that is one of those views is the original again, and one that views their memory aliases it.
nb::object callNumpy(nb::handle function, const CallArguments& arguments,
                     Fallback kind = Fallback::Counted);
/// Calls the method of `numpy.ndarray`.
nb::object callNumpyMethod(const char* name, std::initializer_list<PyObject*> arguments);

/// The result of `compiled`, or nothing if it throws an `Error`.
template <class Compiled>
nb::object unlessDeclined(Compiled compiled) {
  try {
    return compiled();
  } catch (const Error& error) {
    if (Stager* stager = Stager::active()) stager->lastError = error;
  }
  return {};
}

/// For a CPython slot: the result of `compiled`, or of `fallback` if that gives nothing or throws
/// an `Error`. NumPy then either does the work, or raises its own exception for the bad input.
/// New arrays go to the device of the `operands`.
template <class Compiled, class InNumpy>
PyObject* compiledOr(std::span<PyObject* const> operands, Compiled compiled, InNumpy fallback) {
  return guarded([&]() -> nb::object {
    const Placement placement(deviceAmong(operands));
    nb::object result = unlessDeclined(compiled);
    return result.is_valid() ? result : fallback();
  });
}

}  // namespace nf::bindings
