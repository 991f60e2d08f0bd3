// Where arrays are, moving them, and sharing a GPU's memory with other libraries.
#pragma once

#include <span>

#include "array/array.h"
#include "array/placement.h"
#include "bindings/python.h"

namespace nf::bindings {

/// Raises `ValueError` for an unknown name.
Device* deviceNamed(nb::handle name);
/// Raises `ValueError` unless the two are the same, or the first is absent.
Device* commonDevice(std::optional<Device*> first, Device* second);

std::optional<Device*> findDeviceAmong(std::span<PyObject* const> values);
/// That of the arrays among the values, and in their lists and tuples, if there are any.
inline std::optional<Device*> deviceAmong(std::span<PyObject* const> values) {
  return Device::anyInUse() ? findDeviceAmong(values) : std::nullopt;
}

/// A copy, unless the value is no array, or is on the device already and is not NumPy's memory.
nb::object movedTo(Device* device, nb::handle value);

void addDeviceFunctions(nb::module_& module);

}  // namespace nf::bindings
