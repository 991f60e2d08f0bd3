#include "bindings/function_object.h"

#include <nanobind/stl/string_view.h>
#include <structmember.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "bindings/array_object.h"
#include "bindings/compiled_forms.h"
#include "bindings/exchange.h"
#include "bindings/fallback.h"
#include "bindings/operators.h"

namespace nf::bindings {
namespace {

/// Sorts a call's arguments into the parameters of a `CompiledForm`.
class Parameters {
 public:
  explicit Parameters(std::string_view text) {
    bool keywordOnly = false;
    while (!text.empty()) {
      std::string_view word = text.substr(0, text.find(' '));
      text.remove_prefix(std::min(word.size() + 1, text.size()));
      if (word == "*") {
        keywordOnly = true;
        continue;
      }
      gathersRest_ |= word.starts_with('*');
      if (word.ends_with('=')) {
        word.remove_suffix(1);
      } else {
        ++required_;
      }
      names_.emplace_back(word);
      if (!keywordOnly) ++positional_;
    }
  }

  /// Gives false for a call that does not fit. `rest` keeps a gathered tuple alive.
  bool bind(const CallArguments& call, Arguments& bound, nb::object& rest) const {
    std::copy_n(call.values, std::min(call.positional, positional_), bound.begin());
    if (call.positional > positional_) {
      if (!gathersRest_) return false;
      nb::list items;
      for (size_t i = positional_ - 1; i < call.positional; ++i)
        items.append(nb::handle(call.values[i]));
      bound[positional_ - 1] = rest = std::move(items);
    }
    for (size_t i = call.positional; i < call.size(); ++i) {
      PyObject* keyword = PyTuple_GET_ITEM(call.keywords, i - call.positional);
      const auto name = std::ranges::find_if(names_, [&](const std::string& candidate) {
        return PyUnicode_CompareWithASCIIString(keyword, candidate.c_str()) == 0;
      });
      if (name == names_.end() || bound[name - names_.begin()].is_valid()) return false;
      bound[name - names_.begin()] = call.values[i];
    }
    return std::all_of(bound.begin(), bound.begin() + required_,
                       [](nb::handle value) { return value.is_valid(); });
  }

 private:
  std::vector<std::string> names_;
  size_t positional_ = 0;
  int required_ = 0;
  bool gathersRest_ = false;
};

/// At most one of the first two is set. The composition gets the calls that it declines.
struct Compiled {
  const CompiledForm* form = nullptr;
  std::optional<Elementwise> ufunc;
  PyObject* composition = nullptr;  ///< Returns `NotImplemented` to leave a call to NumPy.
  Parameters parameters{""};
  bool reduces = false;  ///< It is the ufunc's method of that name.
};

struct FunctionObject {
  PyObject header;
  vectorcallfunc call;
  PyObject* original;
  PyObject* attributes;  ///< Its `__dict__`, or null.
  Compiled* compiled;    ///< Null if there is no compiled form.
  Fallback fallback;
  /// NumPy gives the same bits, and sooner, if no array has more elements than this.
  int64_t fewElements;
};

PyTypeObject* functionType = nullptr;
PyTypeObject* methodType = nullptr;

nb::object callForm(const Compiled& compiled, const CallArguments& call) {
  Arguments bound;
  nb::object rest;
  if (!compiled.parameters.bind(call, bound, rest)) return {};
  if (!compiled.ufunc) return compiled.form->call(bound);
  if (compiled.reduces) return callReduce(*compiled.ufunc, bound);
  const size_t arity = infoOf(*compiled.ufunc).arity;
  nb::handle out = bound[arity];
  if (call.positional == arity && out.is_valid() && PyTuple_CheckExact(out.ptr()) &&
      nb::len(out) == 1) {
    out = PyTuple_GET_ITEM(out.ptr(), 0);
  }
  return call.positional < arity ? nb::object()
                                 : callElementwise(*compiled.ufunc, {call.values, arity}, out);
}

/// Compositions take only numfuse's arrays, so beside one a small table of NumPy's becomes one too.
nb::object callComposition(PyObject* composition, const CallArguments& call) {
  constexpr npy_intp kMostBytes = 64 << 10;
  const auto isTable = [](PyObject* value) {
    return PyArray_CheckExact(value) &&
           PyArray_NBYTES(reinterpret_cast<PyArrayObject*>(value)) <= kMostBytes;
  };
  const std::span positional(call.values, call.positional);
  std::vector<PyObject*> values;
  std::vector<nb::object> wrapped;
  if (std::ranges::any_of(positional, isTable) &&
      std::ranges::any_of(positional,
                          [](PyObject* value) { return asArrayObject(value) != nullptr; })) {
    values.assign(call.values, call.values + call.size());
    for (PyObject*& value : std::span(values).first(call.positional)) {
      if (std::optional<Array> own = isTable(value) ? fromNumpy(value) : std::nullopt)
        value = wrapped.emplace_back(wrap(std::move(*own))).ptr();
    }
  }
  nb::object result = checked(PyObject_Vectorcall(
      composition, values.empty() ? call.values : values.data(), call.positional, call.keywords));
  for (const auto [given, original] : std::views::zip(values, positional)) {
    if (result.is(given)) return nb::borrow(original);
  }
  return result.ptr() == Py_NotImplemented ? nb::object() : result;
}

nb::object callCompiled(const Compiled& compiled, const CallArguments& call) {
  if (compiled.form != nullptr || compiled.ufunc) {
    nb::object result = unlessDeclined([&] { return callForm(compiled, call); });
    const auto isNumber = [](PyObject* value) { return scalarOf(value).has_value(); };
    // A ufunc of numbers alone is NumPy's.
    if (result.is_valid() || compiled.composition == nullptr ||
        (compiled.ufunc && call.keywords == nullptr && Stager::active() == nullptr &&
         std::ranges::all_of(std::span(call.values, call.positional), isNumber))) {
      return result;
    }
  }
  if (numpyWrapper != nullptr) return {};  // It must not see the values in between.
  return callComposition(compiled.composition, call);
}

bool isQuickerInNumpy(const FunctionObject& function, std::span<PyObject* const> values) {
  if (function.fewElements == 0 || Stager::active() != nullptr) return false;
  bool hasArray = false;
  for (PyObject* value : values) {
    if (const ArrayObject* object = asArrayObject(value)) {
      const Array& array = object->array;
      if (array.buffer().device != nullptr || array.size().constant() > function.fewElements)
        return false;
      hasArray = true;
    } else if (PyArray_Check(value) || PyTuple_Check(value) || PyList_Check(value)) {
      return false;
    }
  }
  return hasArray;
}

PyObject* call(PyObject* self, PyObject* const* values, size_t flags, PyObject* keywords);

/// A call with `device=`, which is the keyword at `position`, is one without it and then a move.
nb::object callOnDevice(PyObject* self, const CallArguments& arguments, size_t position) {
  std::vector values(arguments.values, arguments.values + arguments.size());
  Device* device = deviceNamed(values[arguments.positional + position]);
  values.erase(values.begin() + static_cast<ptrdiff_t>(arguments.positional + position));
  nb::list names(nb::handle(arguments.keywords));
  nb::del(names[position]);
  const Placement placement(device);
  const nb::tuple others(names);
  return movedTo(device, checked(call(self, values.data(), arguments.positional,
                                      others.empty() ? nullptr : others.ptr())));
}

PyObject* call(PyObject* self, PyObject* const* values, size_t flags, PyObject* keywords) {
  const auto& function = *reinterpret_cast<FunctionObject*>(self);
  const CallArguments arguments{values, static_cast<size_t>(PyVectorcall_NARGS(flags)), keywords};
  for (size_t i = 0; arguments.positional + i < arguments.size(); ++i) {
    if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i), "device") == 0 &&
        values[arguments.positional + i] != Py_None && Stager::active() == nullptr) {
      return guarded([&] { return callOnDevice(self, arguments, i); });
    }
  }
  return compiledOr(
      std::span(values, arguments.size()),
      [&] {
        if (isQuickerInNumpy(function, std::span(values, arguments.size())))
          return callNumpy(function.original, arguments, Fallback::Uncounted);
        return function.compiled != nullptr ? callCompiled(*function.compiled, arguments)
                                            : nb::object();
      },
      [&] { return callNumpy(function.original, arguments, function.fallback); });
}

void deallocate(PyObject* self) {
  auto* function = reinterpret_cast<FunctionObject*>(self);
  PyTypeObject* type = Py_TYPE(self);
  Py_DECREF(function->original);
  Py_XDECREF(function->attributes);
  if (function->compiled != nullptr) Py_XDECREF(function->compiled->composition);
  delete function->compiled;
  PyObject_Free(self);
  Py_DECREF(type);
}

PyObject* bindMethod(PyObject* self, PyObject* instance, PyObject*) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, call), READONLY, nullptr},
    {"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, attributes), READONLY, nullptr},
    {"__wrapped__", T_OBJECT, offsetof(FunctionObject, original), READONLY, nullptr},
    {},
};

PyTypeObject* createType(const char* name, bool isMethod) {
  std::vector slots = {slot(Py_tp_dealloc, deallocate), slot(Py_tp_call, PyVectorcall_Call),
                       slot(Py_tp_members, members)};
  if (isMethod) slots.push_back(slot(Py_tp_descr_get, bindMethod));
  slots.push_back({});
  const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                         Py_TPFLAGS_DISALLOW_INSTANTIATION |
                         (isMethod ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{name, sizeof(FunctionObject), 0, flags, slots.data()};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

std::unique_ptr<Compiled> findCompiled(std::string_view name, nb::handle composition) {
  constexpr std::string_view kReduce = ".reduce";
  Compiled compiled{.form = findCompiledForm(name), .reduces = name.ends_with(kReduce)};
  if (compiled.reduces) name.remove_suffix(kReduce.size());
  if (compiled.form == nullptr) compiled.ufunc = findByName<Elementwise>(kElementwise, name);
  if (compiled.form != nullptr) {
    compiled.parameters = Parameters(compiled.form->parameters);
  } else if (compiled.ufunc && compiled.reduces) {
    compiled.parameters = Parameters("array axis= dtype= out= keepdims=");
  } else if (compiled.ufunc) {
    compiled.parameters = Parameters(infoOf(*compiled.ufunc).arity == 1 ? "x out=" : "x1 x2 out=");
  } else if (composition.is_none()) {
    return nullptr;
  }
  if (!composition.is_none()) compiled.composition = composition.inc_ref().ptr();
  return std::make_unique<Compiled>(std::move(compiled));
}

nb::object create(PyTypeObject* type, nb::handle original, std::string_view form,
                  nb::handle composition, bool counted, int64_t fewElements) {
  std::unique_ptr<Compiled> found = findCompiled(form, composition);
  FunctionObject* function = PyObject_New(FunctionObject, type);
  if (function == nullptr) throw nb::python_error();
  function->call = call;
  function->attributes = nullptr;
  function->original = original.inc_ref().ptr();
  function->compiled = found.release();
  function->fallback = counted ? Fallback::Counted : Fallback::Uncounted;
  function->fewElements = fewElements;
  return nb::steal(&function->header);
}

/// `context` has the functions that stand for ufuncs, and the method for all other calls.
PyObject* overrideUfunc(PyObject* context, PyObject* const* values, Py_ssize_t count,
                        PyObject* keywords) {
  const bool isCall = count > 3 && PyUnicode_CheckExact(values[2]) &&
                      PyUnicode_CompareWithASCIIString(values[2], "__call__") == 0;
  PyObject* known = isCall ? PyDict_GetItem(PyTuple_GET_ITEM(context, 0), values[1]) : nullptr;
  if (known != nullptr) return PyObject_Vectorcall(known, values + 3, count - 3, keywords);
  return PyObject_Vectorcall(PyTuple_GET_ITEM(context, 1), values, count, keywords);
}

}  // namespace

nb::handle numpyOriginalOf(nb::handle object) {
  if (!Py_IS_TYPE(object.ptr(), functionType)) return {};
  return reinterpret_cast<FunctionObject*>(object.ptr())->original;
}

void addFunctionTypes(nb::module_& module) {
  functionType = createType("numfuse._core.Function", false);
  methodType = createType("numfuse._core.Method", true);
  module.attr("Function") = nb::handle(reinterpret_cast<PyObject*>(functionType));
  module.attr("Method") = nb::handle(reinterpret_cast<PyObject*>(methodType));
  // NumPy's scalars call it for every `a[i] * b`.
  module.def("ufunc_override", [](const nb::dict& functions, nb::handle otherwise) {
    static PyMethodDef definition{
        "__array_ufunc__",
        reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(overrideUfunc)),
        METH_FASTCALL | METH_KEYWORDS, nullptr};
    const nb::object function =
        checked(PyCFunction_New(&definition, nb::make_tuple(functions, otherwise).ptr()));
    return checked(PyInstanceMethod_New(function.ptr()));
  });
  for (const auto& [name, type] :
       {std::pair("function", functionType), std::pair("method", methodType)}) {
    module.def(
        name,
        [type](nb::handle original, std::string_view form, nb::handle composition, bool counted,
               int64_t few) { return create(type, original, form, composition, counted, few); },
        nb::arg("original"), nb::arg("form") = "", nb::arg("composition").none() = nb::none(),
        nb::arg("counted") = true, nb::arg("few") = 0);
  }
}

}  // namespace nf::bindings
