// `numfuse._core`. python/numfuse/_core.pyi describes what it has.

#define NF_DEFINE_NUMPY_API
#include "bindings/python.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "array/at_once.h"
#include "array/axis_order.h"
#include "array/recorder.h"
#include "bindings/array_object.h"
#include "bindings/borrowed_loops.h"
#include "bindings/cluster.h"
#include "bindings/exchange.h"
#include "bindings/fallback.h"
#include "bindings/function_object.h"
#include "bindings/interpreter.h"
#include "bindings/staging.h"
#include "engine/engine.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf::bindings {
namespace {

Array& ownArray(nb::handle object) {
  ArrayObject* own = asArrayObject(object);
  if (own == nullptr) throw nb::type_error("expected a numfuse array");
  return own->array;
}

nb::dict currentStats() {
  nb::dict totals;
  totals["kernels_launched"] = stats.kernelsLaunched.load();
  totals["graphs_launched"] = stats.graphsLaunched.load();
  totals["kernels_compiled"] = stats.kernelsCompiled.load();
  totals["compile_seconds"] = static_cast<double>(stats.compileNanoseconds.load()) / 1e9;
  totals["cache_hits"] = stats.cacheHits.load();
  totals["numpy_fallbacks"] = stats.numpyFallbacks.load();
  totals["peak_bytes"] = stats.peakBytes.load();
  totals["messages_sent"] = stats.messagesSent.load();
  totals["bytes_sent"] = stats.bytesSent.load();
  totals["gathers"] = stats.gathers.load();
  return totals;
}

void configure(int threads, bool eager, const nb::bytes& cacheDirectory,
               const nb::bytes& dumpDirectory, const std::string& passes,
               std::optional<int> optLevel, bool tiles, bool verify) {
  settings = {threads, eager, cacheDirectory.c_str(), dumpDirectory.c_str(), passes, optLevel,
              tiles,   verify};
}

void setMember(const nb::type_object& owner, const nb::str& name, nb::handle member) {
  // Only `setattr` updates the type's slots, but for these two it would change the type itself.
  if (!name.equal(nb::str("__class__")) && !name.equal(nb::str("__doc__"))) {
    return nb::setattr(owner, name, member);
  }
  auto* type = reinterpret_cast<PyTypeObject*>(owner.ptr());
  nb::handle(type->tp_dict)[name] = member;
  PyType_Modified(type);
}

nb::object callForNumpy(nb::handle function, const nb::tuple& positional,
                        const nb::dict& keywords) {
  std::vector<PyObject*> values;
  for (const nb::handle value : positional) values.push_back(value.ptr());
  for (const auto [name, value] : keywords) values.push_back(value.ptr());
  const nb::tuple names(keywords);
  return callNumpy(function,
                   {values.data(), positional.size(), names.empty() ? nullptr : names.ptr()},
                   Fallback::ForNumpy);
}

void watchLines(nb::callable current) {
  static PyObject* function = nullptr;
  function = current.release().ptr();
  profile::currentLine = [] { return nb::cast<int32_t>(nb::handle(function)()); };
}

nb::list takeEvents() {
  nb::list events;
  for (const profile::Event& event : profile::takeEvents()) {
    events.append(nb::make_tuple(event.kind, event.name, event.line, event.thread, event.start,
                                 event.duration, event.own));
  }
  return events;
}

void defineModule(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  loadNumpyDTypes();
  floatErrorsAreHarmless();  // Its first call imports, which must not race with another thread.
  trace().hooks.plan = engine::planFor;
  addInterpreterSharing(module);

  module.attr("ndarray") = createArrayType();
  addFunctionTypes(module);
  addStagingTypes(module);
  addBorrowedLoops(module);
  addDeviceFunctions(module);
  addClusterFunctions(module);
  module.def("set_member", setMember, nb::arg(), nb::arg(), nb::arg().none());
  module.def("set_array_metaclass", [](const nb::type_object& metaclass) {
    Py_SET_TYPE(arrayType, reinterpret_cast<PyTypeObject*>(metaclass.inc_ref().ptr()));
  });

  module.def("configure", configure, nb::arg("threads"), nb::arg("eager"),
             nb::arg("cache_directory"), nb::arg("dump_directory"), nb::arg("passes"),
             nb::arg("opt_level").none(), nb::arg("tiles"), nb::arg("verify"));
  module.def(
      "sync",
      [] {
        trace().sync();
        Device::synchronizeAll();
      },
      "Finish all recorded work whose results are still reachable. Only timing needs this.");
  module.def("work_at_once", [](bool on) { worksAtOnce = on; });
  module.def("stats", currentStats, "Return the running totals of this process.");

  module.def("watch_lines", watchLines);
  module.def("take_events", takeEvents);
  module.def("run_through", [](nb::callable wrapper) { numpyWrapper = wrapper.release().ptr(); });

  module.def("call_for_numpy", callForNumpy);
  module.def("to_numpy", [](nb::handle array) { return toNumpy(ownArray(array)); });
  module.def("share_forever", [](nb::handle array) {
    nb::object view = toNumpy(ownArray(array));
    ownArray(array).buffer().addressGivenOut = true;
    return view;
  });
  module.def("axis_order", [](nb::handle array) {
    nb::list axes;
    for (const int axis : copyOrder(ownArray(array), 'K')) axes.append(axis);
    return nb::tuple(axes);
  });
  module.def("contiguity", [](nb::handle array) {
    const View& view = ownArray(array).view();
    return nb::make_tuple(view.isContiguous(), view.isContiguous(true));
  });
  module.def("is_writable", [](nb::handle array) { return ownArray(array).isWritable(); });
  module.def("memory_is_writable",
             [](nb::handle array) { return !ownArray(array).buffer().readOnly; });
  module.def("set_writable", [](nb::handle array, bool on) { ownArray(array).setWritable(on); });
  module.def("become",
             [](nb::handle array, nb::handle other) { ownArray(array) = ownArray(other); });
  module.def("count_views", [](nb::handle array) {
    const Buffer& buffer = ownArray(array).buffer();
    return buffer.handles - 1 + (buffer.isShared() ? 1 : 0);
  });
}

}  // namespace
}  // namespace nf::bindings

NB_MODULE(_core, module) { nf::bindings::defineModule(module); }  // NOLINT
