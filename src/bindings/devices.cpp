#include "bindings/devices.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/recorder.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "support/settings.h"

namespace nf::bindings {
namespace {

constexpr int kDeepest = 3;

[[noreturn]] void raiseValueError(const std::string& message) {
  PyErr_SetString(PyExc_ValueError, message.c_str());
  throw nb::python_error();
}

void findDevice(std::span<PyObject* const> values, int depth, std::optional<Device*>& found) {
  for (PyObject* value : values) {
    if (value == nullptr) continue;
    if (const ArrayObject* own = asArrayObject(value)) {
      found = commonDevice(found, own->array.buffer().device);
    } else if (depth < kDeepest && (PyTuple_CheckExact(value) || PyList_CheckExact(value))) {
      findDevice(std::span(PySequence_Fast_ITEMS(value), PySequence_Fast_GET_SIZE(value)),
                 depth + 1, found);
    }
  }
}

nb::dlpack::dtype tensorTypeOf(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = isSigned(dtype) ? Code::Int : Code::UInt;
  if (dtype == DType::Bool) code = Code::Bool;
  if (isInexact(dtype)) code = isComplex(dtype) ? Code::Complex : Code::Float;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * bytesOf(dtype)), 1};
}

nb::ndarray<> toTensor(nb::handle object) {
  const Array& array = arrayOf(object.ptr());
  const Strided elements = array.view().strided();
  std::vector<size_t> shape;
  std::vector<int64_t> strides;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (elements.strides[axis].constant() % bytesOf(array.dtype()) != 0) {
      throw nb::buffer_error("DLPack needs strides that are whole elements");
    }
    shape.push_back(elements.shape[axis].constant());
    strides.push_back(elements.strides[axis].constant() / bytesOf(array.dtype()));
  }
  Device& device = *array.buffer().device;
  char* data = trace().storageForWriting(array).expose(device) + elements.offset.constant();
  const nb::capsule owner(new Array(array), [](void* held) noexcept {
    const std::unique_ptr<Array> exposed(static_cast<Array*>(held));
    exposed->buffer().storage.conceal();
  });
  device.driver().synchronize();
  return {data,
          shape.size(),
          shape.data(),
          owner,
          strides.data(),
          tensorTypeOf(array.dtype()),
          nb::device::cuda::value};
}

nb::object fromTensor(const nb::ndarray<nb::ro>& tensor, bool isWritable) {
  std::optional<DType> dtype;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (tensorTypeOf(static_cast<DType>(i)) == tensor.dtype()) dtype = static_cast<DType>(i);
  }
  if (!dtype || tensor.ndim() > kMaxRank || tensor.device_id() != 0) {
    throw nb::buffer_error("numfuse takes arrays of NumPy's numbers from the first GPU only");
  }
  Shape shape;
  Shape strides;
  for (size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape.push_back(static_cast<int64_t>(tensor.shape(axis)));
    strides.push_back(tensor.stride(axis) * bytesOf(*dtype));
  }
  const NumpyLayout layout = NumpyLayout::of(
      *dtype, shape, strides, static_cast<char*>(const_cast<void*>(tensor.data())), isWritable);
  Device* device = deviceNamed(nb::str("cuda"));
  const Placement placement(device);
  Storage storage = Storage::onDevice(*device, layout.lowest, layout.end - layout.lowest,
                                      std::make_shared<nb::ndarray<nb::ro>>(tensor));
  return wrap(Array::adopt(std::move(storage), layout.from(layout.lowest), isWritable));
}

}  // namespace

Device* deviceNamed(nb::handle name) {
  std::string text;
  const std::optional<Device*> device =
      nb::try_cast(name, text) ? Device::named(text) : std::nullopt;
  if (device) return *device;
  raiseValueError(R"(the device must be "cpu", "cuda" or "cuda-emulated", not )" +
                  std::string(nb::repr(name).c_str()));
}

Device* commonDevice(std::optional<Device*> first, Device* second) {
  if (!first || *first == second) return second;
  raiseValueError("the arrays are on different devices, \"" + std::string(Device::nameOf(*first)) +
                  "\" and \"" + std::string(Device::nameOf(second)) +
                  "\"; move one with to_device");
}

std::optional<Device*> findDeviceAmong(std::span<PyObject* const> values) {
  std::optional<Device*> found;
  if (Stager::active() == nullptr) findDevice(values, 0, found);
  return found;
}

nb::object movedTo(Device* device, nb::handle value) {
  const ArrayObject* own = asArrayObject(value);
  if (own == nullptr) return nb::borrow(value);
  const Array& array = own->array;
  if (array.buffer().device == device && (device == nullptr || !array.buffer().storage.isShared()))
    return nb::borrow(value);
  const Placement placement(device);
  return wrap(operation(
      [&] { return create(array.dtype(), array.shape(), copyOrder(array, 'K'), Input(array)); }));
}

void addDeviceFunctions(nb::module_& module) {
  module.def("use_device", [](nb::handle name, nb::callable findFile) {
    static PyObject* finder = nullptr;
    finder = findFile.release().ptr();
    settings.findCudaFile = [](const char* file) {
      return nb::cast<std::string>(nb::handle(finder)(file));
    };
    Placement::usual = deviceNamed(name);
  });
  // Its elements may be elsewhere, and must not be read.
  module.def("outline_in_numpy", [](nb::handle object) {
    const Array& array = arrayOf(object.ptr());
    if (array.buffer().device == nullptr || array.buffer().isSeenOnHost()) return toNumpy(array);
    const Strided elements = array.view().strided();
    return numpyView(nb::borrow(object),
                     trace().storageForWriting(array).address() + elements.offset.constant(),
                     elements, array.isWritable());
  });
  module.def("device_of",
             [](nb::handle array) { return Device::nameOf(arrayOf(array.ptr()).buffer().device); });
  module.def(
      "to_device",
      [](nb::handle array, nb::handle name) {
        if (Stager::active() != nullptr) unsupported("it has no compiled form");
        return movedTo(deviceNamed(name), array);
      },
      nb::arg(), nb::arg().none());
  module.def("to_tensor", toTensor);
  module.def("from_tensor", fromTensor);
}

}  // namespace nf::bindings
