// The object through which Python writes one program.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "array/promotion.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/devices.h"
#include "bindings/program.h"
#include "staging/program_builder.h"
#include "support/profile.h"

namespace nf::bindings {

using staging::ProgramBuilder;
using staging::ValueId;
using staging::ValueIds;
using ValueKind = ProgramBuilder::ValueKind;
using Objects = std::vector<nb::object>;

/// A buffer or an object of the program.
struct Handle {
  ValueId id;
  ValueKind kind;
};

template <class Enum>
Enum choose(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw nb::value_error("no such choice");
  return static_cast<Enum>(found - names.begin());
}

inline Scalar scalarArgument(nb::handle object) {
  const std::optional<Scalar> scalar = scalarOf(object);
  if (!scalar) unsupported("a number that compiled code cannot hold");
  return *scalar;
}

inline DType typeArgument(nb::handle object) {
  return dtypeArgument(object).value_or(DType::Float64);
}

/// The values here are numbers, `Scalar`s, `Handle`s and arrays.
class Staging {
 public:
  ProgramBuilder& builder() {
    if (!builder_) throw nb::value_error("this staging has ended");
    return *builder_;
  }
  void close() { builder_.reset(); }
  const Read& readAt(int32_t index) const { return program_.reads.at(index); }

  // Reads

  int32_t read(std::string_view access, int32_t parent, nb::object key, bool canChange) {
    program_.reads.push_back({.access = choose<Read::Access>(
                                  access, {"argument", "constant", "attribute", "item", "call"}),
                              .parent = parent,
                              .key = std::move(key),
                              .canChange = canChange});
    return static_cast<int32_t>(program_.reads.size() - 1);
  }

  void expect(int32_t index, std::string_view what, nb::object expected) {
    Read& read = program_.reads.at(index);
    read.expect = choose<Read::Expect>(
        what, {"anything", "absent", "identical", "equal", "type", "unique", "same"});
    if (read.expect == Read::Expect::Same) read.other = nb::cast<int32_t>(expected);
    read.expected = std::move(expected);
  }

  /// If an input `isOpen`, no guard depends on its value, or no extent of it counts as short.
  nb::object inputNumber(int32_t index, nb::handle example, bool isOpen) {
    const std::optional<Scalar> scalar = scalarOf(example);
    if (!scalar) return nb::none();
    Read& read = program_.reads.at(index);
    read.expect = Read::Expect::Number;
    read.expected = nb::borrow(example.type());
    read.word = builder().wordCount();
    return staged(
        scalar->dtype, scalar->weak,
        scalar->dtype == DType::Int64
            ? builder().idOf(builder().inputInteger(
                  isOpen ? std::nullopt : std::optional(scalar->as<int64_t>()), std::nullopt))
            : builder().inputScalar(scalar->dtype));
  }

  /// `example` is a NumPy array.
  nb::object inputArray(int32_t index, nb::handle example, bool mayOverlap, nb::handle original,
                        bool isOpen) {
    const std::optional<NumpyLayout> layout = layoutOf(example);
    if (!layout) return nb::none();
    if (const ArrayObject* own = asArrayObject(original))
      device_ = commonDevice(device_, own->array.buffer().device);
    Read& read = program_.reads.at(index);
    const ArrayForm form =
        isOpen ? ArrayForm::open(layout->dtype, layout->shape.size()) : ArrayForm::of(*layout);
    read.expect = Read::Expect::Array;
    read.form = form;
    read.mayOverlap = mayOverlap;
    read.word = builder().wordCount();
    const ValueId buffer = builder().inputBuffer(mayOverlap ? -1 : index);
    Strided elements{form.dtype, 0, form.extents, form.strides, form.order, form.distinct};
    if (read.hasOffset()) elements.offset = builder().inputInteger(std::nullopt, 0);
    const int rank = form.extents.size();
    for (int axis = 0; axis < rank; ++axis) {
      if (form.extents[axis] == ArrayForm::kAny) {
        elements.shape[axis] = builder().inputInteger(layout->shape[axis].constant(),
                                                      isOpen ? 0 : ArrayForm::leastExtent(rank));
      }
      if (!form.dense && form.strides[axis] == ArrayForm::kAny) {
        elements.strides[axis] =
            builder().inputInteger(layout->strides[axis].constant(), std::nullopt);
      }
    }
    if (form.dense) elements.makeDense();
    return wrap(Array::in(builder().buffer(buffer), elements, form.writable));
  }

  Handle inputObject(int32_t index) {
    program_.reads.at(index).objectWord = builder().wordCount();
    return {builder().inputObject(), ValueKind::Object};
  }

  // Scalars

  nb::object ufunc(std::string_view name, const nb::args& operands) {
    const std::optional<Elementwise> op = findByName<Elementwise>(kElementwise, name);
    if (!op || std::cmp_not_equal(infoOf(*op).arity, operands.size()))
      unsupported("it has no compiled form");
    std::vector<Scalar> scalars;
    for (const nb::handle operand : operands) scalars.push_back(scalarArgument(operand));
    return toPython(builder().ufunc(*op, scalars));
  }

  nb::object cast(nb::handle value, nb::handle dtype, bool weak) {
    const Scalar result = builder().cast(scalarArgument(value), typeArgument(dtype), weak);
    return staged(result.dtype, weak, result.staged);
  }

  nb::object integer(std::string_view name, nb::handle a, nb::handle b) {
    const auto op = choose<ExtentOp>(
        name, {"add", "subtract", "multiply", "floor_divide", "remainder", "minimum", "maximum"});
    return toPython(builder().pythonInteger(op, scalarArgument(a), scalarArgument(b)));
  }

  // Arrays

  nb::tuple parts(nb::handle object) {
    const Array array = arrayArgument(object);
    const Strided elements = array.view().strided();
    nb::list leaves;
    for (const ValueId id : idsOf(array)) {
      leaves.append(nb::len(leaves) == 0 ? nb::cast(Handle{id, ValueKind::Buffer})
                                         : staged(DType::Int64, true, id));
    }
    nb::list order;
    for (const int axis : elements.order) order.append(axis);
    return nb::make_tuple(leaves, nb::tuple(order), elements.distinct, array.isWritable());
  }

  nb::object assemble(nb::handle dtype, const Objects& leaves, const std::vector<int>& order,
                      bool distinct, bool writable) {
    Strided elements = stridedOf(typeArgument(dtype), idsOf(leaves));
    std::ranges::copy(order, elements.order.begin());
    elements.distinct = distinct;
    return wrap(Array::in(builder().buffer(idOf(leaves.front())), elements, writable));
  }

  // Control flow

  std::pair<int32_t, Objects> beginBlock(const Objects& carried, nb::handle count) {
    const auto [block, ids] = builder().beginBlock(
        idsOf(carried), count.is_none() ? std::nullopt : std::optional(extentArgument(count)));
    Objects models = carried;
    if (!count.is_none()) models.insert(models.begin(), nb::int_(0));
    return {block, like(models, ids)};
  }

  /// `type` is "buffer", "object", or a dtype and whether it is weak.
  nb::object undefined(nb::handle type) {
    if (nb::isinstance<nb::str>(type)) {
      const auto kind =
          choose<ValueKind>(nb::cast<std::string_view>(type), {"", "buffer", "object"});
      return nb::cast(Handle{builder().undefined({kind}), kind});
    }
    const DType dtype = typeArgument(type[0]);
    return staged(dtype, nb::cast<bool>(type[1]), builder().undefined({ValueKind::Scalar, dtype}));
  }

  Objects makeIf(nb::handle condition, int32_t then, const Objects& thenResults, int32_t otherwise,
                 const Objects& otherResults) {
    const ValueIds first = idsIn(then, thenResults);
    return like(thenResults, builder().makeIf(scalarArgument(condition), then, first, otherwise,
                                              idsIn(otherwise, otherResults)));
  }

  Objects makeLoop(int32_t body, const Objects& initial, const Objects& next, nb::handle goOn) {
    const ValueIds first = idsOf(initial);
    return like(initial, builder().makeLoop(
                             body, first, idsIn(body, next),
                             goOn.is_none() ? std::nullopt : std::optional(scalarArgument(goOn))));
  }

  void makeLater(int32_t body) {
    builder().makeLater(body);
    program_.hasContinuation = true;
  }

  // Calls

  /// A result is `None` for an object, a dtype and whether it is weak for a scalar, or a dtype, a
  /// rank and whether it is writable for an array. `fresh` arrays are new and in C order.
  Objects callback(nb::object function, const Objects& inputs, const Objects& results, bool fresh,
                   const std::vector<std::pair<int32_t, nb::object>>& reloads, bool ends,
                   bool takesNumpy, std::string_view effect) {
    auto [site, ids] = siteFor(std::move(function), inputs);
    site.ends = ends;
    for (Form& input : site.inputs) input.isNumpys = takesNumpy;
    for (const nb::object& result : results) site.results.push_back(formOf(result));
    std::vector<Form> forms = site.results;
    for (const auto& [index, type] : reloads)
      forms.push_back(site.reloads.emplace_back(index, formOf(type)).second);
    std::vector<ProgramBuilder::ValueType> types;
    int32_t freshTypes = 0;
    for (const Form& form : forms) {
      if (form.kind == Form::Kind::Array) {
        freshTypes = static_cast<int32_t>(types.size()) + 1;
        types.push_back({ValueKind::Buffer});
        types.resize(types.size() + 1 + (2 * static_cast<size_t>(form.rank)), {ValueKind::Scalar});
      } else {
        types.push_back(
            {form.kind == Form::Kind::Object ? ValueKind::Object : ValueKind::Scalar, form.dtype});
      }
    }
    const ValueIds outputs = builder().callback(
        addSite(std::move(site)), ids, types, fresh ? freshTypes : 0,
        choose<CallEffect>(effect, {"anything", "arguments", "repeatable", "shows", "none"}));
    Objects values;
    auto next = outputs.begin();
    for (const Form& form : forms) {
      if (form.kind == Form::Kind::Array) {
        const ValueIds own(next, next + 2 + (2 * static_cast<ptrdiff_t>(form.rank)));
        next += std::ssize(own);
        Strided elements = stridedOf(form.dtype, own);
        elements.offset = 0;
        elements.distinct = form.writable;
        if (fresh) elements.makeDense();
        values.push_back(wrap(Array::in(builder().buffer(own.front()), elements, form.writable)));
      } else if (form.kind == Form::Kind::Object) {
        values.push_back(nb::cast(Handle{*next++, ValueKind::Object}));
      } else {
        values.push_back(staged(form.dtype, form.weak, *next++));
      }
    }
    return values;
  }

  /// Calls `function`, which writes to what the read `index` reads, before Python next runs.
  void defer(int32_t index, nb::object function, const Objects& inputs) {
    auto written = std::ranges::find(program_.written, index, &std::pair<int32_t, int32_t>::first);
    if (written == program_.written.end())
      written = program_.written.emplace(written, index, builder().takeWords(1));
    auto [site, ids] = siteFor(std::move(function), inputs);
    site.firstWord =
        builder().defer(static_cast<int32_t>(program_.sites.size()), ids, written->second);
    addSite(std::move(site));
  }

  /// An array among `inputs` stands for the address of its first element.
  nb::object callC(nb::handle address, const Objects& inputs, nb::handle result) {
    ValueIds ids;
    for (const nb::object& input : inputs) {
      const ValueIds own =
          asArrayObject(input) != nullptr ? idsOf(arrayArgument(input)) : ValueIds{idOf(input)};
      ids.insert(ids.end(), own.begin(), own.begin() + std::min<ptrdiff_t>(std::ssize(own), 2));
    }
    const std::optional<DType> dtype = dtypeArgument(result);
    const std::optional<ValueId> id = builder().callC(extentArgument(address), ids, dtype);
    return id && dtype ? staged(*dtype, false, *id) : nb::none();
  }

  // Results

  /// Without `compiles`, the program only tells which calls must run in Python.
  Program finish(bool compiles, bool fastMath, bool makesNumfuseArrays, nb::object fail) {
    program_.guards = builder().guards();
    program_.failures = builder().failures();
    program_.wordCount = builder().wordCount();
    program_.makesNumfuseArrays = makesNumfuseArrays;
    program_.fail = std::move(fail);
    program_.device = device_.value_or(Placement::usual);
    if (compiles) {
      trace().waitUntilIdle();
      const auto compile = [&, module = builder().finish()] {
        program_.code = engine::compileProgram(module, fastMath, program_.device != nullptr);
      };
      profile::isOn() ? compile() : trace().runAlone(compile);
    }
    return std::move(program_);
  }

  std::vector<engine::Remark> explain() {
    trace().waitUntilIdle();
    builder().noteExamples();
    return engine::explainProgram(builder().finish(),
                                  device_.value_or(Placement::usual) != nullptr);
  }

  nb::object staged(DType dtype, bool weak, ValueId id) {
    if (dtype == DType::Int64) return toPython(Scalar::count(builder().extentOf(id), weak));
    return toPython({.dtype = dtype, .weak = weak, .staged = id});
  }

 private:
  ValueId idOf(nb::handle leaf) {
    return nb::isinstance<Handle>(leaf) ? nb::cast<Handle>(leaf).id
                                        : builder().idOf(scalarArgument(leaf));
  }
  ValueIds idsOf(const Objects& leaves) {
    ValueIds ids;
    for (const nb::object& leaf : leaves) ids.push_back(idOf(leaf));
    return ids;
  }
  ValueIds idsIn(int32_t block, const Objects& leaves) {
    builder().enter(block);
    ValueIds ids = idsOf(leaves);
    builder().leave();
    return ids;
  }
  ValueIds idsOf(const Array& array) {
    const Strided elements = array.view().strided();
    ValueIds ids = {array.buffer().staged, builder().idOf(elements.offset)};
    for (const Shape* numbers : {&elements.shape, &elements.strides}) {
      for (const Extent number : *numbers) ids.push_back(builder().idOf(number));
    }
    return ids;
  }
  /// The inverse, in C order.
  Strided stridedOf(DType dtype, const ValueIds& ids) {
    const int rank = static_cast<int>(ids.size() - 2) / 2;
    Strided elements{dtype, builder().extentOf(ids[1]), {}, {}, cOrder(rank), true};
    for (int axis = 0; axis < rank; ++axis) {
      builder().assumeExtent(ids[2 + axis]);
      elements.shape.push_back(builder().extentOf(ids[2 + axis]));
      elements.strides.push_back(builder().extentOf(ids[2 + rank + axis]));
    }
    return elements;
  }

  Objects like(const Objects& models, const ValueIds& ids) {
    Objects values;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (nb::isinstance<Handle>(models[i])) {
        values.push_back(nb::cast(Handle{ids[i], nb::cast<Handle>(models[i]).kind}));
      } else {
        const Scalar model = scalarArgument(models[i]);
        values.push_back(staged(model.dtype, model.weak, ids[i]));
      }
    }
    return values;
  }

  static Form formOf(nb::handle type) {
    if (type.is_none()) return {};
    const DType dtype = typeArgument(type[0]);
    if (nb::len(type) == 2) return {Form::Kind::Scalar, dtype, nb::cast<bool>(type[1])};
    return {Form::Kind::Array, dtype, false, nb::cast<int>(type[1]), nb::cast<bool>(type[2])};
  }

  std::pair<Site, ValueIds> siteFor(nb::object function, const Objects& inputs) {
    Site site{.function = std::move(function),
              .file = builder().here().file,
              .line = builder().here().line};
    ValueIds ids;
    for (const nb::object& input : inputs) {
      if (const ArrayObject* own = asArrayObject(input)) {
        const Array& array = own->array;
        site.inputs.push_back({Form::Kind::Array, array.dtype(), false, array.rank(),
                               array.isWritable(), own->base != nullptr});
        llvm::append_range(ids, idsOf(array));
        continue;
      }
      const std::optional<Scalar> scalar = scalarOf(input);
      site.inputs.push_back(scalar ? Form{Form::Kind::Scalar, scalar->dtype, scalar->weak}
                                   : Form{});
      ids.push_back(idOf(input));
    }
    return {std::move(site), ids};
  }

  int32_t addSite(Site site) {
    program_.sites.push_back(std::move(site));
    return static_cast<int32_t>(program_.sites.size() - 1);
  }

  std::unique_ptr<mlir::MLIRContext> context_ = engine::createContext();
  std::optional<ProgramBuilder> builder_{std::in_place, context_.get()};
  Program program_;
  std::optional<Device*> device_;
};

void addScalarMethods(nb::class_<Staging>& type);
void addDerivativeMethods(nb::class_<Staging>& type);
void addThreadMethods(nb::class_<Staging>& type);
void addExportMethods(nb::class_<Staging>& type);

inline nb::object dtypeObject(DType dtype) {
  return nb::borrow(reinterpret_cast<PyObject*>(descriptorOf(dtype)));
}

}  // namespace nf::bindings
