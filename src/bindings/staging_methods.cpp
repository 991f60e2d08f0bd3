// The methods of `Staging` that only pass a call on to the builder.

#include "bindings/staged_function.h"

namespace nf::bindings {

/// A buffer is given by the `id` of its handle.
void addDerivativeMethods(nb::class_<Staging>& type) {
  type.def("make_derivative",
           [](Staging& self, int32_t body, int32_t number, bool isForward, nb::handle budget) {
             self.builder().makeDerivative(body, number, isForward, extentArgument(budget));
           })
      .def("make_rule",
           [](Staging& self, int32_t body, int32_t number, const ValueIds& inputs,
              const ValueIds& outputs) { self.builder().makeRule(body, number, inputs, outputs); })
      .def("make_later", &Staging::makeLater)
      .def("pull", [](Staging& self, int32_t number) { self.builder().pull(number); })
      .def("shadow",
           [](Staging& self, ValueId buffer) {
             return Handle{self.builder().shadow(buffer), ValueKind::Buffer};
           })
      .def("is_dense",
           [](Staging&, nb::handle array) {
             const View view = arrayArgument(array).view();
             return view.isContiguous() || view.isContiguous(true);
           })
      .def("freeze", [](Staging& self, ValueId buffer) { self.builder().freeze(buffer); })
      .def("detached_copy",
           [](Staging& self, nb::handle array, const std::vector<int32_t>& numbers) {
             return wrap(self.builder().detachedCopy(arrayArgument(array), numbers));
           });
}

/// An element is an array without axes.
void addThreadMethods(nb::class_<Staging>& type) {
  type.def("begin_kernel",
           [](Staging& self) {
             const auto [block, ids] = self.builder().beginKernel();
             Objects indexes;
             for (const ValueId id : ids) indexes.push_back(self.staged(DType::Int64, true, id));
             return std::pair(block, indexes);
           })
      .def("thread_memory",
           [](Staging& self, nb::handle bytes, bool isShared) {
             return Handle{self.builder().threadMemory(extentArgument(bytes), isShared),
                           ValueKind::Buffer};
           })
      .def("atomic",
           [](Staging& self, const std::string& function, nb::handle element, nb::handle value,
              const nb::args& expected) {
             return toPython(self.builder().atomic(
                 function, arrayArgument(element), scalarArgument(value),
                 expected.empty() ? std::nullopt : std::optional(scalarArgument(expected[0]))));
           })
      .def("barrier", [](Staging& self) { self.builder().barrier(); })
      .def("fence", [](Staging& self) { self.builder().fence(); })
      .def("warp_barrier",
           [](Staging& self, nb::handle members) {
             self.builder().warpBarrier(extentArgument(members));
           })
      .def("shuffle",
           [](Staging& self, nb::handle value, nb::handle lane, nb::handle members) {
             return toPython(self.builder().shuffle(scalarArgument(value), extentArgument(lane),
                                                    extentArgument(members)));
           })
      .def("ballot",
           [](Staging& self, nb::handle condition, nb::handle members) {
             return toPython(Scalar::count(
                 self.builder().ballot(scalarArgument(condition), extentArgument(members)), true));
           })
      .def("make_launch", [](Staging& self, int32_t body, const Objects& sizes) {
        ValueIds ids;
        for (const nb::object& size : sizes)
          ids.push_back(self.builder().idOf(extentArgument(size)));
        self.builder().makeLaunch(body, ids);
      });
}

void addScalarMethods(nb::class_<Staging>& type) {
  type.def("ufunc", &Staging::ufunc)
      .def("cast", &Staging::cast)
      .def("integer", &Staging::integer)
      .def("stored_as",
           [](Staging&, nb::handle value, nb::handle dtype) {
             return toPython(storedAs(value, typeArgument(dtype)));
           })
      .def("signature",
           [](Staging&, std::string_view name, const nb::args& operands) {
             std::vector<Input> inputs;
             for (const nb::handle operand : operands) inputs.emplace_back(scalarArgument(operand));
             return dtypeObject(
                 resolve(findByName<Elementwise>(kElementwise, name).value_or(Elementwise::Add),
                         inputs)
                     .computed);
           })
      .def("is_at_least",
           [](Staging& self, nb::handle a, nb::handle b, bool mayGuard) {
             const std::optional<Extent> left = integerOf(a);
             const std::optional<Extent> right = integerOf(b);
             return left && right && self.builder().isAtLeast(*left, *right, mayGuard);
           })
      .def("checked_index",
           [](Staging&, nb::handle index, nb::handle extent) {
             return toPython(
                 Scalar::count(checkedIndex(extentArgument(index), extentArgument(extent)), true));
           })
      .def("offset",
           [](Staging&, nb::handle start, nb::handle count, nb::handle step) {
             return toPython(Scalar::count(
                 extentArgument(start) + extentArgument(count) * extentArgument(step), true));
           })
      .def("complex",
           [](Staging& self, nb::handle re, nb::handle im) {
             return toPython(self.builder().complex(scalarArgument(re), scalarArgument(im)));
           })
      .def("complex_part",
           [](Staging& self, const Scalar& number, bool imaginary) {
             return toPython(self.builder().complexPart(number, imaginary));
           })
      .def("are_equal",
           [](Staging& self, nb::handle a, nb::handle b) {
             return self.builder().areEqual(extentArgument(a), extentArgument(b));
           })
      .def("specialize",
           [](Staging& self, nb::handle value, int64_t limit) {
             return self.builder().specialize(extentArgument(value), limit);
           })
      .def("counters_in",
           [](Staging& self, nb::handle value) {
             return self.builder().countersIn(extentArgument(value));
           })
      .def("fail_if", [](Staging& self, nb::handle condition, const std::string& exception,
                         const std::string& message) {
        self.builder().failIf(scalarArgument(condition), exception, message);
      });
}

}  // namespace nf::bindings
