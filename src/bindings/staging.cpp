#include "bindings/staging.h"

#include "bindings/staged_function.h"

namespace nf::bindings {
namespace {

PyObject* notCompiled = nullptr;
PyObject* noDerivative = nullptr;

template <ExtentOp Op>
nb::object onExtents(nb::handle a, nb::handle b) {
  return toPython(Scalar::count(apply<Op>(extentArgument(a), extentArgument(b)), true));
}

}  // namespace

void raiseNotCompiled(const Error& error) {
  const nb::object details = nb::make_tuple(error.what(), error.kind() != ErrorKind::Unsupported);
  PyErr_SetObject(notCompiled, details.ptr());
}

void addStagingTypes(nb::module_& module) {
  notCompiled = PyErr_NewException("numfuse._core.NotCompiled", PyExc_Exception, nullptr);
  module.attr("NotCompiled") = nb::handle(notCompiled);
  noDerivative = PyErr_NewException("numfuse._core.NoDerivative", PyExc_Exception, nullptr);
  module.attr("NoDerivative") = nb::handle(noDerivative);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raiseNotCompiled(error);
    } catch (const engine::NoDerivative& error) {
      PyErr_SetObject(noDerivative, nb::cast(error.reason).ptr());
    }
  });
  nb::set_leak_warnings(false);  // Programs live in the modules whose globals they hold.

  // Its operators are for the compositions in Python, which do arithmetic on shapes as rules do.
  nb::class_<Scalar>(module, "Scalar")
      .def("__add__", onExtents<ExtentOp::Add>)
      .def("__radd__", onExtents<ExtentOp::Add>)
      .def("__sub__", onExtents<ExtentOp::Subtract>)
      .def("__rsub__",
           [](nb::handle a, nb::handle b) { return onExtents<ExtentOp::Subtract>(b, a); })
      .def("__neg__", [](nb::handle a) { return onExtents<ExtentOp::Subtract>(nb::int_(0), a); })
      .def("__mul__", onExtents<ExtentOp::Multiply>)
      .def("__rmul__", onExtents<ExtentOp::Multiply>)
      .def("__floordiv__", onExtents<ExtentOp::FloorDivide>)
      .def("__mod__", onExtents<ExtentOp::Remainder>)
      .def("__lt__", onExtents<ExtentOp::Less>)
      .def("__gt__", [](nb::handle a, nb::handle b) { return onExtents<ExtentOp::Less>(b, a); })
      .def("__bool__", [](nb::handle self) { return integerArgument(self) != 0; })
      .def_prop_ro("dtype", [](const Scalar& self) { return dtypeObject(self.dtype); })
      .def_ro("weak", &Scalar::weak)
      .def_ro("id", &Scalar::staged);
  module.def("least", onExtents<ExtentOp::Min>);
  module.def("most", onExtents<ExtentOp::Max>);
  module.def("is_staging", [] { return Stager::active() != nullptr; });
  module.def("require_equal", [](nb::handle a, nb::handle b, const char* message) {
    require(equal(extentArgument(a), extentArgument(b)), ErrorKind::Value, message);
  });
  module.def("require_nonzero", [](nb::handle a, const char* message) {
    require(1 - equal(extentArgument(a), 0), ErrorKind::ZeroDivision, message);
  });
  module.def("require_at_least", [](nb::handle a, nb::handle b, const char* message) {
    require(less(extentArgument(b) - 1, extentArgument(a)), ErrorKind::Value, message);
  });
  nb::class_<Handle>(module, "Handle")
      .def_prop_ro("is_buffer", [](const Handle& self) { return self.kind == ValueKind::Buffer; })
      .def_ro("id", &Handle::id);
  nb::class_<Program>(module, "Program").def("call", &Program::call);
  nb::class_<Continuation>(module, "Continuation").def("__call__", [](const Continuation& self) {
    return self.resume();
  });

  const auto orNone = nb::arg().none();
  nb::class_<Staging> type(module, "Staging");
  type.def(nb::init<>())
      .def("close", &Staging::close)
      .def("move_to", [](Staging& self, const std::string& file,
                         int line) { self.builder().moveTo(file, line); })
      .def("read", &Staging::read, nb::arg(), nb::arg(), orNone, nb::arg())
      .def("expect", &Staging::expect, nb::arg(), nb::arg(), orNone)
      .def("input_number", &Staging::inputNumber, nb::arg(), orNone, nb::arg("is_open") = false)
      .def("input_array", &Staging::inputArray)
      .def("input_object", &Staging::inputObject)
      .def("parts", &Staging::parts)
      .def("assemble", &Staging::assemble)
      .def("begin_block", &Staging::beginBlock, nb::arg(), orNone)
      .def("enter", [](Staging& self, int32_t block) { self.builder().enter(block); })
      .def("leave", [](Staging& self) { self.builder().leave(); })
      .def("undefined", &Staging::undefined)
      .def("make_if", &Staging::makeIf)
      .def("make_loop", &Staging::makeLoop, nb::arg(), nb::arg(), nb::arg(), orNone)
      .def("callback", &Staging::callback)
      .def("defer", &Staging::defer)
      .def("call_c", &Staging::callC, nb::arg(), nb::arg(), orNone)
      .def("finish", &Staging::finish)
      .def("explain", &Staging::explain);
  addScalarMethods(type);
  addDerivativeMethods(type);
  addThreadMethods(type);
  addExportMethods(type);
}

}  // namespace nf::bindings
