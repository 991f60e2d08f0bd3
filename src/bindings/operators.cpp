#include "bindings/operators.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/products.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "bindings/fallback.h"

namespace nf::bindings {
namespace {

/// A name that can be a template argument.
template <size_t Size>
struct Name {
  constexpr Name(const char (&text)[Size]) { std::ranges::copy(text, letters); }  // NOLINT
  char letters[Size]{};                                                           // NOLINT
};

std::string dunder(const char* prefix, const char* name) {
  return std::string("__") + prefix + name + "__";
}

nb::object binaryInNumpy(const char* name, PyObject* a, PyObject* b) {
  if (PyArray_Check(b)) {
    // Python lets a subclass of NumPy's array go first, and cannot tell that `a` stands for one.
    const std::array operands = {a, b};
    return callNumpy(nb::module_::import_("operator").attr(dunder("", name).c_str()),
                     {operands.data(), operands.size(), nullptr});
  }
  if (asArrayObject(a) != nullptr) return callNumpyMethod(dunder("", name).c_str(), {a, b});
  return callNumpyMethod(dunder("r", name).c_str(), {b, a});
}

/// NumPy's `**` has shortcuts, which differ from `power` for bool and for complex numbers.
nb::object callOperator(Elementwise op, PyObject* a, PyObject* b, nb::handle out) {
  if (op == Elementwise::Power && PyLong_CheckExact(b) && integerOf(b) == Extent(2)) {
    return callElementwise(Elementwise::Square, std::array{a}, out);
  }
  if (op == Elementwise::Power && asArrayObject(a) != nullptr && isComplex(arrayOf(a).dtype())) {
    if (PyLong_CheckExact(b) && integerOf(b) == Extent(-1)) {
      return callElementwise(Elementwise::Reciprocal, std::array{a}, out);
    }
    if (PyFloat_CheckExact(b) && PyFloat_AS_DOUBLE(b) == 0.5) {
      return callElementwise(Elementwise::Sqrt, std::array{a}, out);
    }
  }
  return callElementwise(op, std::array{a, b}, out);
}

template <Elementwise Op, Name Method>
PyObject* unary(PyObject* a) {
  return compiledOr(
      std::array{a}, [&] { return callElementwise(Op, std::array{a}); },
      [&] { return callNumpyMethod(dunder("", Method.letters).c_str(), {a}); });
}

template <Elementwise Op, Name Method>
PyObject* binary(PyObject* a, PyObject* b) {
  return compiledOr(
      std::array{a, b}, [&] { return callOperator(Op, a, b, {}); },
      [&] { return binaryInNumpy(Method.letters, a, b); });
}

template <Elementwise Op, Name Method>
PyObject* inPlace(PyObject* a, PyObject* b) {
  return compiledOr(
      std::array{a, b}, [&] { return callOperator(Op, a, b, a); },
      [&] { return callNumpyMethod(dunder("i", Method.letters).c_str(), {a, b}); });
}

template <binaryfunc Power>
PyObject* withoutModulus(PyObject* a, PyObject* b, PyObject* modulus) {
  return modulus == Py_None ? Power(a, b) : Py_NewRef(Py_NotImplemented);
}

PyObject* matrixProduct(PyObject* a, PyObject* b) {
  return compiledOr(
      std::array{a, b}, [&] { return callMatmul(a, b); },
      [&] { return binaryInNumpy("matmul", a, b); });
}

PyObject* compare(PyObject* a, PyObject* b, int relation) {
  using enum Elementwise;
  // In the order of Py_LT to Py_GE.
  static constexpr std::array kRelations = {binary<Less, "lt">,    binary<LessEqual, "le">,
                                            binary<Equal, "eq">,   binary<NotEqual, "ne">,
                                            binary<Greater, "gt">, binary<GreaterEqual, "ge">};
  return kRelations[relation](a, b);
}

template <Elementwise Op, Name Method>
void addBinary(std::vector<PyType_Slot>& slots, int plain, int assigning) {
  slots.push_back(slot(plain, binary<Op, Method>));
  slots.push_back(slot(assigning, inPlace<Op, Method>));
}

}  // namespace

nb::object callElementwise(Elementwise op, std::span<PyObject* const> operands, nb::handle out) {
  const bool hasOut = !isAbsent(out);
  if (Stager::active() != nullptr && !hasOut && op != Elementwise::Where &&
      std::ranges::all_of(operands,
                          [](nb::handle operand) { return scalarOf(operand).has_value(); })) {
    std::vector<Scalar> scalars;
    for (PyObject* operand : operands) scalars.push_back(scalarOf(operand).value_or(Scalar()));
    return toPython(Stager::active()->ufunc(op, scalars));
  }
  if ((!hasOut && std::ranges::none_of(operands, isArray)) || !floatErrorsAreHarmless()) return {};
  std::optional<Array> result = operation([&]() -> std::optional<Array> {
    std::array<Argument, 3> arguments;
    std::array<Input, 3> inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!arguments[i].take(operands[i])) return std::nullopt;
      inputs[i] = arguments[i].input();
    }
    Argument target;
    if (hasOut && (!target.take(out) || target.input().array() == nullptr)) return std::nullopt;
    if (hasOut) target.input().array()->buffer().transient = false;
    return elementwise(op, {inputs.data(), operands.size()}, target.input().array());
  });
  if (!result) return {};
  if (hasOut) return nb::borrow(out);
  return op == Elementwise::Where ? wrap(std::move(*result)) : wrapOrScalar(std::move(*result));
}

nb::object callMatmul(nb::handle a, nb::handle b) {
  if (!isArray(a) || !isArray(b) || !floatErrorsAreHarmless()) return {};
  return wrapOrScalar(operation([&] {
    const Array left = arrayArgument(a);
    return matmul(left, arrayArgument(b));
  }));
}

void addOperatorSlots(std::vector<PyType_Slot>& slots) {
  using enum Elementwise;
  addBinary<Add, "add">(slots, Py_nb_add, Py_nb_inplace_add);
  addBinary<Subtract, "sub">(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  addBinary<Multiply, "mul">(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  addBinary<Divide, "truediv">(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  addBinary<FloorDivide, "floordiv">(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  addBinary<Remainder, "mod">(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  addBinary<LeftShift, "lshift">(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  addBinary<RightShift, "rshift">(slots, Py_nb_rshift, Py_nb_inplace_rshift);
  addBinary<BitwiseAnd, "and">(slots, Py_nb_and, Py_nb_inplace_and);
  addBinary<BitwiseOr, "or">(slots, Py_nb_or, Py_nb_inplace_or);
  addBinary<BitwiseXor, "xor">(slots, Py_nb_xor, Py_nb_inplace_xor);
  slots.insert(slots.end(), {
                                slot(Py_nb_power, withoutModulus<binary<Power, "pow">>),
                                slot(Py_nb_inplace_power, withoutModulus<inPlace<Power, "pow">>),
                                slot(Py_nb_negative, unary<Negative, "neg">),
                                slot(Py_nb_positive, unary<Positive, "pos">),
                                slot(Py_nb_absolute, unary<Absolute, "abs">),
                                slot(Py_nb_invert, unary<Invert, "invert">),
                                slot(Py_nb_matrix_multiply, matrixProduct),
                                slot(Py_tp_richcompare, compare),
                            });
}

}  // namespace nf::bindings
