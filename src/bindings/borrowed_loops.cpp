#include "bindings/borrowed_loops.h"

#define NO_IMPORT_UFUNC
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <numpy/ufuncobject.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "array/elementwise.h"
#include "array/positions.h"
#include "array/recorder.h"
#include "array/routines.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"

namespace nf::bindings {
namespace {

constexpr int kElementCost = 100;
constexpr int kRowCost = 60;

int32_t borrowLoop(nb::handle object, std::span<const DType> dtypes) {
  // It lives for good, since routines do.
  const PyUFuncObject& ufunc = *reinterpret_cast<PyUFuncObject*>(object.inc_ref().ptr());
  Routine routine{.name = ufunc.name, .kind = Routine::Kind::Rows, .cost = kElementCost};
  for (int i = 0; i < ufunc.nargs; ++i) {
    std::vector<int>& core = routine.operands.emplace_back(Routine::Operand{dtypes[i]}).core;
    if (ufunc.core_enabled == 0) continue;
    core.assign(ufunc.core_dim_ixs + ufunc.core_offsets[i],
                ufunc.core_dim_ixs + ufunc.core_offsets[i] + ufunc.core_num_dims[i]);
    if (core.size() > 1) routine.kind = Routine::Kind::Matrices;
    routine.cost = routine.kind == Routine::Kind::Matrices ? 1 : kRowCost;
  }
  for (ptrdiff_t loop = 0; loop < ufunc.ntypes && ufunc.functions != nullptr; ++loop) {
    const auto numberOf = [](DType dtype) { return descriptorOf(dtype)->type_num; };
    if (ufunc.functions[loop] != nullptr &&
        std::ranges::equal(std::span(ufunc.types + (loop * ufunc.nargs), ufunc.nargs), dtypes, {},
                           {}, numberOf)) {
      routine.loop = ufunc.functions[loop];
      routine.data = ufunc.data != nullptr ? ufunc.data[loop] : nullptr;
      return addRoutine(std::move(routine));
    }
  }
  unsupported("this operation on this type");
}

struct Sorter {
  PyArray_ArrFuncs* functions;
  NPY_SORTKIND kind;
  int64_t bytes;
};

void sortRows(char** operands, const intptr_t* extents, const intptr_t* strides, void* data) {
  const auto& [functions, kind, bytes] = *static_cast<Sorter*>(data);
  for (intptr_t row = 0; row < extents[0]; ++row) {
    char* sorted = operands[1] + (row * strides[1]);
    std::memcpy(sorted, operands[0] + (row * strides[0]), extents[1] * bytes);
    functions->sort[kind](sorted, extents[1], nullptr);
  }
}

void argsortRows(char** operands, const intptr_t* extents, const intptr_t* strides, void* data) {
  const Sorter& sorter = *static_cast<Sorter*>(data);
  for (intptr_t row = 0; row < extents[0]; ++row) {
    char* values = operands[0] + (row * strides[0]);
    const std::span order(reinterpret_cast<npy_intp*>(operands[1] + (row * strides[1])),
                          extents[1]);
    std::iota(order.begin(), order.end(), 0);
    if (sorter.functions->argsort[sorter.kind](values, order.data(), extents[1], nullptr) >= 0) {
      continue;
    }
    // NumPy's stable sort found no memory, and this one needs none.
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](npy_intp a, npy_intp b) {
      const int sign = sorter.functions->compare(values + (a * sorter.bytes),
                                                 values + (b * sorter.bytes), nullptr);
      return sign != 0 ? sign < 0 : a < b;
    });
  }
}

/// `name` is "sort" or "argsort", or one of them after "stable ".
int32_t borrowSort(const std::string& name, DType dtype) {
  const bool givesOrder = name.ends_with("argsort");
  const bool isStable = name.starts_with("stable");
  const Sorter sorter{PyDataType_GetArrFuncs(descriptorOf(dtype)),
                      isStable ? NPY_STABLESORT : NPY_QUICKSORT, bytesOf(dtype)};
  if (sorter.functions->sort[sorter.kind] == nullptr ||
      sorter.functions->argsort[sorter.kind] == nullptr || (isStable && !givesOrder)) {
    unsupported("this kind of sort");
  }
  return addRoutine({name,
                     givesOrder ? argsortRows : sortRows,
                     new Sorter(sorter),
                     {{dtype, {0}}, {givesOrder ? DType::Int64 : dtype, {0}}},
                     Routine::Kind::Rows,
                     kRowCost});
}

/// One routine for two that take rows of even and of odd length.
int32_t byParity(const std::string& name, int32_t even, int32_t odd) {
  using Both = std::array<const Routine*, 2>;
  Routine routine = routineAt(even);
  routine.name = name;
  routine.data = new Both{&routineAt(even), &routineAt(odd)};
  routine.loop = [](char** operands, const intptr_t* extents, const intptr_t* strides, void* data) {
    const Routine& chosen = *(*static_cast<Both*>(data))[extents[1] % 2];
    chosen.loop(operands, extents, strides, chosen.data);
  };
  return addRoutine(std::move(routine));
}

/// Importing may run Python and so let other threads in, which a rank at work cannot allow.
nb::dict membersOf(const char* module) {
  PyObject* known = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  return nb::borrow<nb::dict>(
      PyModule_GetDict(known != nullptr ? known : nb::module_::import_(module).ptr()));
}

int32_t newLoopOfNumpy(const std::string& name, std::span<const DType> dtypes) {
  if (name.ends_with("sort")) return borrowSort(name, dtypes.front());
  if (name == kPositionsRoutine) return positionsRoutine();
  if (name == "rfft") {
    const int32_t even = newLoopOfNumpy(name + "_n_even", dtypes);
    return byParity(name, even, newLoopOfNumpy(name + "_n_odd", dtypes));
  }
  for (const char* module :
       {"numpy._core.umath", "numpy", "numpy.linalg._umath_linalg", "numpy.fft._pocketfft_umath"}) {
    const nb::object ufunc = membersOf(module).get(name.c_str(), nb::none());
    if (ufunc.type().is(nb::object(membersOf("numpy")["add"]).type()))
      return borrowLoop(ufunc, dtypes);
  }
  unsupported("this operation on this type");
}

int32_t loopOfNumpy(std::string_view name, std::span<const DType> dtypes) {
  const nb::gil_scoped_acquire lock;  // The passes for derivatives run without it.
  static auto& known = *new std::map<std::string, int32_t>;
  std::string key(name);
  for (const DType dtype : dtypes) key += static_cast<char>(dtype);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  return known[key] = newLoopOfNumpy(std::string(name), dtypes);
}

nb::object callInto(int32_t routine, nb::handle result, const nb::args& inputs) {
  if (!floatErrorsAreHarmless()) unsupported("floating-point errors that must be raised");
  return operation([&] {
    std::vector<Array> arrays;
    for (const nb::handle input : inputs) {
      Argument argument;
      if (!argument.take(input)) unsupported("an argument that is not an array of numbers");
      arrays.push_back(asArray(argument.input(), routineAt(routine).operands[arrays.size()].dtype));
    }
    callRoutine(routine, arrays, arrayArgument(result));
    return nb::none();
  });
}

}  // namespace

void addBorrowedLoops(nb::module_& module) {
  findRoutine = loopOfNumpy;
  module.def("borrow_loop", [](const std::string& name, const nb::args& types) {
    std::vector<DType> dtypes;
    for (const nb::handle type : types) dtypes.push_back(dtypeArgument(type).value_or(DType::Bool));
    return loopOfNumpy(name, dtypes);
  });
  module.def("call_routine", callInto);
}

}  // namespace nf::bindings
