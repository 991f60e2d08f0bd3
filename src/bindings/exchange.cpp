#include "bindings/exchange.h"

#include <numpy/arrayscalars.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "array/recorder.h"

namespace nf::bindings {
namespace {

std::array<PyArray_Descr*, kDTypeCount> descriptors;
constexpr const char* kStorageName = "numfuse.storage";

class NumpyOwner final : public ForeignOwner {
 public:
  explicit NumpyOwner(nb::handle array) : array_(nb::borrow(array)) {}

  bool isShared() override {
    // With no other reference left, nothing can get one again.
    isAlone_ = isAlone_ || isOnlyReference(array_.ptr());
    return !isAlone_;
  }

 private:
  static bool isOnlyReference(PyObject* object) {
    while (object != nullptr && Py_REFCNT(object) == 1 && PyArray_CheckExact(object)) {
      const auto* fields = reinterpret_cast<PyArrayObject_fields*>(object);
      if (fields->weakreflist != nullptr) return false;
      if ((fields->flags & NPY_ARRAY_OWNDATA) != 0) return true;
      object = fields->base;
    }
    return object != nullptr && Py_REFCNT(object) == 1 &&
           PyCapsule_IsValid(object, kStorageName) != 0;
  }

  nb::object array_;
  bool isAlone_ = false;
};

/// Keeps an array shared while another library holds a view of it.
class Lease {
 public:
  explicit Lease(const Array& array)
      : entry_(byAddress().emplace(array.buffer().storage.data(), array)) {
    ++array.buffer().leases;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    // The array goes after its entry, since freeing its memory can end other leases.
    const auto node = byAddress().extract(entry_);
    Buffer& buffer = node.mapped().buffer();
    if (--buffer.leases == 0 && buffer.storage.isExposed()) settleQuietly(buffer);
  }

  /// The leased array whose memory starts last at or before `address`.
  static const Array* nearest(const char* address) {
    const auto after = byAddress().upper_bound(address);
    return after == byAddress().begin() ? nullptr : &std::prev(after)->second;
  }

 private:
  using Entries = std::multimap<const char*, Array>;
  static Entries& byAddress() {
    static auto* entries = new Entries;  // Leases can outlive static objects.
    return *entries;
  }

  Entries::iterator entry_;
};

}  // namespace

void settleQuietly(Buffer& buffer) noexcept {
  const nb::error_scope pending;
  if (!nb::steal(guarded([&] { return buffer.settle(), nb::none(); })).is_valid())
    PyErr_WriteUnraisable(nullptr);
}

void loadNumpyDTypes() {
  constexpr std::array<int, kDTypeCount> kNumbers = {
      NPY_BOOL,  NPY_INT8,   NPY_UINT8,   NPY_INT16,   NPY_UINT16,  NPY_INT32,     NPY_UINT32,
      NPY_INT64, NPY_UINT64, NPY_FLOAT16, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};
  std::ranges::transform(kNumbers, descriptors.begin(), PyArray_DescrFromType);
}

PyArray_Descr* descriptorOf(DType dtype) { return descriptors[static_cast<size_t>(dtype)]; }

std::optional<DType> dtypeOf(const PyArray_Descr* descriptor) {
  if (!PyDataType_ISNUMBER(descriptor) || !PyDataType_ISNOTSWAPPED(descriptor) ||
      PyDataType_METADATA(descriptor) != nullptr) {
    return std::nullopt;
  }
  // Not by identity: `long long` is int64 too.
  for (size_t i = kDTypeCount; i-- > 0;) {
    if (descriptors[i]->kind == descriptor->kind && descriptors[i]->elsize == descriptor->elsize) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

std::optional<NumpyLayout> layoutOf(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr())) return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const std::optional<DType> dtype = dtypeOf(PyArray_DESCR(array));
  if (!dtype || PyArray_NDIM(array) > kMaxRank || !PyArray_ISALIGNED(array) ||
      PyArray_NBYTES(array) >= Extent::kLimit) {
    return std::nullopt;
  }
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const int64_t extent = PyArray_DIM(array, axis);
    const int64_t stride = PyArray_STRIDE(array, axis);
    if (extent >= Extent::kLimit || stride >= Extent::kLimit || stride <= -Extent::kLimit) {
      return std::nullopt;
    }
    shape.push_back(extent);
    strides.push_back(stride);
  }
  return NumpyLayout::of(*dtype, shape, strides, PyArray_BYTES(array),
                         PyArray_ISWRITEABLE(array) != 0);
}

NumpyLayout NumpyLayout::of(DType dtype, const Shape& shape, const Shape& strides, char* first,
                            bool writable) {
  NumpyLayout layout{dtype, shape, strides, first, first, first + bytesOf(dtype), writable};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = strides[axis].constant();
    (stride < 0 ? layout.lowest : layout.end) += (shape[axis].constant() - 1) * stride;
  }
  if (std::ranges::contains(shape, Extent(0))) layout.lowest = layout.end = first;
  return layout;
}

Storage borrowMemory(nb::handle array, char* first, const char* end) {
  return {first, static_cast<size_t>(end - first), std::make_unique<NumpyOwner>(array)};
}

nb::object numpyView(nb::object base, char* first, const Strided& elements, bool writable) {
  std::array<npy_intp, kMaxRank> shape{};
  std::array<npy_intp, kMaxRank> strides{};
  std::ranges::transform(elements.shape, shape.begin(), &Extent::constant);
  std::ranges::transform(elements.strides, strides.begin(), &Extent::constant);
  PyArray_Descr* descriptor = descriptorOf(elements.dtype);
  Py_INCREF(descriptor);
  nb::object view = checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, elements.shape.size(),
                                                 shape.data(), strides.data(), first,
                                                 writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(view.ptr()), base.release().ptr()) <
      0) {
    throw nb::python_error();
  }
  return view;
}

nb::object storageCapsule(Storage& storage) {
  auto owned = std::make_unique<Storage>();
  nb::object capsule = checked(PyCapsule_New(owned.get(), kStorageName, [](PyObject* self) {
    delete static_cast<Storage*>(PyCapsule_GetPointer(self, kStorageName));
  }));
  *owned.release() = std::move(storage);
  return capsule;
}

nb::object toNumpy(const Array& array) {
  char* data = trace().dataForWriting(array);
  nb::capsule lease(new Lease(array),
                    [](void* held) noexcept { delete static_cast<Lease*>(held); });
  return numpyView(std::move(lease), data, array.view().strided(), array.isWritable());
}

nb::object toNumpyScalar(const Array& array) {
  if (Stager* stager = Stager::active()) return toPython(stager->load(array));
  return elementAt(array, array.view().offset().constant());
}

nb::object elementAt(const Array& array, int64_t offset) {
  const DType dtype = array.dtype();
  std::array<int64_t, 2> words{};
  char* element = reinterpret_cast<char*>(words.data());
  trace().storageForReading(array).readElement(offset, bytesOf(dtype), element);
  if (dtype != DType::Float64)
    return checked(PyArray_Scalar(element, descriptorOf(dtype), nullptr));
  nb::object number = checked(PyArrayScalar_New(Double));
  std::memcpy(&PyArrayScalar_VAL(number.ptr(), Double), element, sizeof(double));
  return number;
}

nb::object toPython(Scalar scalar) {
  if (scalar.isStaged()) return nb::cast(scalar);
  if (!scalar.weak) {
    return checked(PyArray_Scalar(scalar.words.data(), descriptorOf(scalar.dtype), nullptr));
  }
  if (scalar.dtype == DType::Bool) return nb::bool_(scalar.as<bool>());
  if (scalar.dtype == DType::Int64) return nb::int_(scalar.as<int64_t>());
  if (scalar.dtype == DType::Float64) return nb::float_(scalar.as<double>());
  return checked(PyComplex_FromCComplex(scalar.as<Py_complex>()));
}

std::optional<Array> fromNumpy(nb::handle object) {
  const std::optional<NumpyLayout> layout = layoutOf(object);
  if (!layout || Stager::active() != nullptr) return std::nullopt;
  // Memory that comes back is not adopted again, or round trips would build a chain of owners.
  if (const Array* leased = Lease::nearest(layout->lowest);
      leased && layout->lowest != layout->end) {
    if (std::optional<Array> view = fromNumpyWithin(object, *leased)) return view;
  }
  return Array::adopt(borrowMemory(object, layout->lowest, layout->end),
                      layout->from(layout->lowest), layout->writable);
}

std::optional<Array> fromNumpyWithin(nb::handle object, const Array& owner) {
  const std::optional<NumpyLayout> layout = layoutOf(object);
  const Storage& storage = owner.buffer().storage;
  if (!layout || layout->lowest < storage.data() ||
      layout->end > storage.data() + storage.bytes()) {
    return std::nullopt;
  }
  return Array::in(owner.view().buffer, layout->from(storage.data()), layout->writable);
}

std::optional<Scalar> scalarOf(nb::handle object) {
  PyObject* value = object.ptr();
  if (PyFloat_CheckExact(value)) return Scalar::python(PyFloat_AS_DOUBLE(value));
  if (Py_IS_TYPE(value, &PyDoubleArrType_Type)) {
    return Scalar::of(DType::Float64, false, PyArrayScalar_VAL(value, Double));
  }
  if (PyLong_CheckExact(value)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow == 0 ? std::optional(Scalar::python(number)) : std::nullopt;
  }
  if (PyBool_Check(value)) return Scalar::of(DType::Bool, true, value == Py_True);
  if (PyComplex_CheckExact(value)) {
    return Scalar::of(DType::Complex128, true, PyComplex_AsCComplex(value));
  }
  for (size_t i = kDTypeCount; i-- > 0;) {
    if (!Py_IS_TYPE(value, descriptors[i]->typeobj)) continue;
    Scalar scalar{static_cast<DType>(i)};
    PyArray_ScalarAsCtype(value, scalar.words.data());
    return scalar;
  }
  if (Stager::active() != nullptr && nb::isinstance<Scalar>(object))
    return nb::cast<Scalar>(object);
  return std::nullopt;
}

Scalar storedAs(nb::handle object, DType dtype) {
  const std::optional<Scalar> given = scalarOf(object);
  if (!given) unsupported("a value that is not a number");
  if (given->isStaged()) return Stager::active()->storedAs(*given, dtype);
  if (given->dtype == dtype) return {dtype, false, given->words};
  if (dtype == DType::Float64 && given->dtype == DType::Int64)
    return Scalar::of(dtype, false, static_cast<double>(given->as<int64_t>()));
  Scalar stored{dtype};
  if (PyArray_Pack(descriptorOf(dtype), stored.words.data(), object.ptr()) < 0) {
    PyErr_Clear();
    unsupported("a number that does not fit the array's type");
  }
  return stored;
}

bool floatErrorsAreHarmless() {
  if (numpyWrapper != nullptr) return false;
  // NumPy replaces the value of this variable whenever the state changes.
  static PyObject* variable =
      nb::object(nb::module_::import_("numpy._core.umath").attr("_extobj_contextvar"))
          .release()
          .ptr();
  static PyObject* known = nullptr;
  static bool harmless = true;
  PyObject* value = nullptr;
  if (PyContextVar_Get(variable, nullptr, &value) < 0) throw nb::python_error();
  nb::object state = nb::steal(value);
  if (value == known) return harmless;
  bool all = true;
  for (const nb::handle mode : nb::module_::import_("numpy").attr("geterr")().attr("values")()) {
    all &= mode.equal(nb::str("ignore")) || mode.equal(nb::str("warn"));
  }
  harmless = all;
  Py_XDECREF(std::exchange(known, state.release().ptr()));
  return all;
}

}  // namespace nf::bindings
