// What `numfuse.export` needs of a staging. python/numfuse/_export/programs.py uses these.

#include "bindings/staged_function.h"
#include "engine/export.h"

namespace nf::bindings {
namespace {

using Terms = std::vector<std::pair<int64_t, std::vector<int32_t>>>;

Terms termsOf(const staging::Guard& polynomial) {
  Terms terms;
  for (const auto& [coefficient, words] : polynomial.terms) terms.emplace_back(coefficient, words);
  return terms;
}

/// The first word of a read, and for an array what the later ones are and the extents that it must
/// have. `None` unless it is an input.
nb::object describeInput(const Staging& self, int32_t index) {
  const Read& read = self.readAt(index);
  if (read.expect == Read::Expect::Number)
    return nb::make_tuple(read.word, nb::list(), nb::list(), 0);
  if (read.expect != Read::Expect::Array) return nb::none();
  nb::list parts;
  nb::list extents;
  if (read.hasOffset()) parts.append(nb::make_tuple("offset", 0));
  for (int axis = 0; axis < read.form.extents.size(); ++axis) {
    extents.append(read.form.extents[axis].constant());
    if (read.form.extents[axis] == ArrayForm::kAny) parts.append(nb::make_tuple("extent", axis));
    if (!read.form.dense && read.form.strides[axis] == ArrayForm::kAny)
      parts.append(nb::make_tuple("stride", axis));
  }
  return nb::make_tuple(read.word, parts, extents,
                        ArrayForm::leastExtent(read.form.extents.size()));
}

/// An array in C order whose memory the caller gives, and the word for that.
nb::tuple outputArray(Staging& self, nb::handle dtype, const Objects& shape) {
  const int32_t word = self.builder().wordCount();
  const ValueId buffer = self.builder().inputBuffer(-2 - word);
  Strided elements{typeArgument(dtype),
                   0,
                   {},
                   Shape(static_cast<int>(shape.size()), ArrayForm::kAny),
                   cOrder(static_cast<int>(shape.size())),
                   true};
  for (const nb::object& extent : shape) elements.shape.push_back(extentArgument(extent));
  elements.makeDense();
  return nb::make_tuple(wrap(Array::in(self.builder().buffer(buffer), elements, true)), word);
}

nb::tuple describeRoutine(int32_t number) {
  const Routine& routine = routineAt(number);
  nb::list operands;
  for (const auto& [dtype, core] : routine.operands)
    operands.append(nb::make_tuple(dtypeObject(dtype), static_cast<int>(dtype), core));
  return nb::make_tuple(number, routine.name, static_cast<int>(routine.kind), routine.cost,
                        operands);
}

nb::dict exportProgram(Staging& self, int number, const std::string& processor, bool fastMath,
                       std::vector<int32_t> routines) {
  ProgramBuilder& builder = self.builder();
  nb::list guards;
  for (const staging::Guard& guard : builder.guards()) guards.append(termsOf(guard));
  nb::list failures;
  for (const auto& [exception, message, file, line] : builder.failures())
    failures.append(nb::make_tuple(exception, message, file, line));
  trace().waitUntilIdle();
  const engine::ExportedProgram program =
      engine::exportProgram(builder.finish(), number, processor, fastMath, std::move(routines));
  nb::list described;
  for (const int32_t routine : program.routines) described.append(describeRoutine(routine));
  nb::dict all;
  all["code"] = nb::bytes(program.object.data(), program.object.size());
  all["symbol"] = program.symbol;
  all["features"] = program.features;
  all["routines"] = described;
  all["written"] = program.writtenWords;
  all["obstacles"] = program.obstacles;
  all["word_count"] = builder.wordCount();
  all["guards"] = guards;
  all["failures"] = failures;
  return all;
}

}  // namespace

void addExportMethods(nb::class_<Staging>& type) {
  type.def("describe_input", describeInput)
      .def("output_array", outputArray)
      .def("output_extent",
           [](Staging& self) {
             const int32_t word = self.builder().wordCount();
             return nb::make_tuple(
                 toPython(Scalar::count(self.builder().inputInteger(std::nullopt, 0), true)), word);
           })
      .def("in_words",
           [](Staging& self, nb::handle extent) -> std::optional<Terms> {
             const std::optional<staging::Guard> polynomial =
                 self.builder().inWords(extentArgument(extent));
             return polynomial ? std::optional(termsOf(*polynomial)) : std::nullopt;
           })
      .def("export", exportProgram);
}

}  // namespace nf::bindings
