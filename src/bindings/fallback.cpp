#include "bindings/fallback.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <vector>

#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "bindings/function_object.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf::bindings {
namespace {

/// Arrays nested deeper than this in lists reach NumPy through the buffer protocol.
constexpr int kMaxDepth = 4;

bool isPlainSequence(nb::handle object) {
  return PyTuple_CheckExact(object.ptr()) || PyList_CheckExact(object.ptr());
}

std::span<PyObject*> itemsOf(const nb::tuple& tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), tuple.size()};
}

/// `sequence` itself if `convert` changes none of its items, and otherwise one like it.
template <class Convert>
nb::object convertItems(nb::handle sequence, Convert convert) {
  nb::object items;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence.ptr()); ++i) {
    const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(sequence.ptr(), i));
    const nb::object converted = convert(item);
    if (converted.is(item)) continue;
    if (!items.is_valid()) items = checked(PySequence_List(sequence.ptr()));
    items[i] = converted;
  }
  if (!items.is_valid()) return nb::borrow(sequence);
  if (PyList_Check(sequence.ptr())) return items;
  if (PyTuple_CheckExact(sequence.ptr())) return checked(PyList_AsTuple(items.ptr()));
  return sequence.type().attr("_make")(items);
}

class Translator {
 public:
  nb::object finish(nb::handle returned, Fallback kind) {
    nb::object translated = result(returned, kind == Fallback::ForNumpy);
    writeBackLists();
    if (kind != Fallback::Uncounted && sawArrays_) {
      const profile::Span mark("fallback", "");
      ++stats.numpyFallbacks;
    }
    return translated;
  }

  nb::object argument(nb::handle value, int depth = 0) {
    if (const ArrayObject* object = asArrayObject(value)) {
      sawArrays_ = true;
      // NumPy may test whether two arguments are the same object.
      for (const Given& given : recent()) {
        if (given.original.is(value)) return given.view;
      }
      return given_.emplace_back(Given{nb::borrow(value), toNumpy(object->array)}).view;
    }
    if (PyArray_CheckExact(value.ptr())) given_.push_back({nb::borrow(value), nb::borrow(value)});
    if (value.ptr() == reinterpret_cast<PyObject*>(arrayType)) {
      return nb::borrow(reinterpret_cast<PyObject*>(&PyArray_Type));
    }
    if (const nb::handle original = numpyOriginalOf(value); original.is_valid()) {
      return nb::borrow(original);
    }
    if (depth == kMaxDepth || !isPlainSequence(value)) return nb::borrow(value);
    nb::object converted =
        convertItems(value, [&](nb::handle item) { return argument(item, depth + 1); });
    if (PyList_CheckExact(value.ptr()) && !converted.is(value)) {
      lists_.push_back({nb::borrow(value), converted, nb::tuple(value), nb::tuple(converted)});
    }
    return converted;
  }

  /// NumPy was given copies of the lists that hold arrays, and `shuffle` for one changes them.
  void writeBackLists() const {
    for (const CopiedList& list : lists_) {
      const nb::tuple now(list.copy);
      if (std::ranges::equal(itemsOf(now), itemsOf(list.copiedItems))) continue;
      std::unordered_map<PyObject*, PyObject*> originals;
      for (size_t i = 0; i < std::min(list.copiedItems.size(), list.ownItems.size()); ++i) {
        originals[itemsOf(list.copiedItems)[i]] = itemsOf(list.ownItems)[i];
      }
      nb::list items;
      for (PyObject* item : itemsOf(now)) {
        items.append(nb::handle(originals.try_emplace(item, item).first->second));
      }
      list.original[nb::slice(nb::none(), nb::none(), nb::none())] = items;
    }
  }

  nb::object result(nb::handle value, bool staysNumpy) {
    PyObject* object = value.ptr();
    if (PyArray_CheckExact(object)) return arrayResult(value, staysNumpy);
    const bool holdsArrays = PyList_CheckExact(object) && PyList_GET_SIZE(object) > 0 &&
                             PyArray_CheckExact(PyList_GET_ITEM(object, 0));
    if (holdsArrays || PyTuple_CheckExact(object) ||
        (PyTuple_Check(object) && nb::hasattr(value, "_make"))) {
      return convertItems(value, [&](nb::handle item) { return result(item, staysNumpy); });
    }
    return nb::borrow(value);
  }

 private:
  struct Given {
    nb::object original;
    nb::object view;
  };

  struct CopiedList {
    nb::object original;
    nb::object copy;
    nb::tuple ownItems;
    nb::tuple copiedItems;
  };

  /// Keeps a call with a long list of arrays from taking quadratic time.
  std::span<const Given> recent() const {
    return std::span(given_).last(std::min<size_t>(given_.size(), 8));
  }

  nb::object arrayResult(nb::handle value, bool staysNumpy) {
    for (const Given& given : given_) {
      if (given.view.is(value)) return given.original;
    }
    if (staysNumpy) return nb::borrow(value);
    sawArrays_ = true;
    if (!PyArray_CHKFLAGS(reinterpret_cast<PyArrayObject*>(value.ptr()), NPY_ARRAY_OWNDATA)) {
      for (const Given& given : given_) {
        const ArrayObject* owner = asArrayObject(given.original);
        if (owner == nullptr) continue;
        if (std::optional<Array> view = fromNumpyWithin(value, owner->array)) {
          return wrap(std::move(*view), given.original);
        }
      }
    }
    std::optional<Array> array = fromNumpy(value);
    return array ? wrap(std::move(*array)) : nb::borrow(value);
  }

  std::vector<Given> given_;
  std::vector<CopiedList> lists_;
  bool sawArrays_ = false;
};

}  // namespace

nb::object callNumpy(nb::handle function, const CallArguments& arguments, Fallback kind) {
  if (Stager* stager = Stager::active()) {
    throw std::exchange(stager->lastError, std::nullopt)
        .value_or(Error(ErrorKind::Unsupported, "it has no compiled form"));
  }
  const std::span given(arguments.values, arguments.size());
  // Scripts call NumPy on plain numbers all the time.
  if (numpyWrapper == nullptr && !profile::isOn() &&
      std::ranges::all_of(given, [](PyObject* value) { return scalarOf(value).has_value(); })) {
    nb::object result = checked(PyObject_Vectorcall(function.ptr(), arguments.values,
                                                    arguments.positional, arguments.keywords));
    return scalarOf(result) ? result : Translator().finish(result, kind);
  }
  Translator translator;
  std::vector<nb::object> owned;
  std::vector<PyObject*> values = {function.ptr()};
  owned.reserve(arguments.size());
  values.reserve(arguments.size() + 1);
  for (PyObject* value : given) {
    values.push_back(owned.emplace_back(translator.argument(value)).ptr());
  }
  std::optional<profile::Span> span;
  if (profile::isOn()) {
    span.emplace("numpy", nb::str(nb::getattr(function, "__name__", function)).c_str(),
                 profile::here());
  }
  const size_t skipped = numpyWrapper != nullptr ? 0 : 1;
  const nb::object result = checked(PyObject_Vectorcall(
      numpyWrapper != nullptr ? numpyWrapper : function.ptr(), values.data() + skipped,
      arguments.positional + 1 - skipped, arguments.keywords));
  span.reset();
  return translator.finish(result, kind);
}

nb::object callNumpyMethod(const char* name, std::initializer_list<PyObject*> arguments) {
  const nb::object method = nb::handle(reinterpret_cast<PyObject*>(&PyArray_Type)).attr(name);
  return callNumpy(method, {arguments.begin(), arguments.size(), nullptr});
}

}  // namespace nf::bindings
