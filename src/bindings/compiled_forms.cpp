#include "bindings/compiled_forms.h"

#include <algorithm>
#include <vector>

#include "array/at_once.h"
#include "array/axis_order.h"
#include "array/elementwise.h"
#include "array/joining.h"
#include "array/recorder.h"
#include "array/views.h"
#include "bindings/arguments.h"
#include "bindings/array_object.h"
#include "bindings/exchange.h"
#include "bindings/operators.h"

namespace nf::bindings {
namespace {

/// A form that gives an array made from the array in its first argument.
template <Array (*Make)(const Array&, const Arguments&)>
nb::object fromArray(const Arguments& arguments) {
  if (!isArray(arguments[0])) return {};
  return wrap(operation([&] { return Make(arrayArgument(arguments[0]), arguments); }),
              arguments[0]);
}

/// A rule would throw for it, which takes longer than NumPy does for a small array.
bool isComplexArray(nb::handle object) {
  return asArrayObject(object) != nullptr && isComplex(arrayOf(object.ptr()).dtype()) &&
         Stager::active() == nullptr;
}

// Reductions

/// Its `out` is the parameter at `Out`, and `keepdims` the one at `Keep`.
template <Array (*Reduce)(const Array&, const ReduceOver&, const Arguments&), int Out,
          int Keep = Out + 1>
nb::object reduction(const Arguments& arguments) {
  if (!isArray(arguments[0]) || !isAbsent(arguments[Out]) || !floatErrorsAreHarmless()) return {};
  return wrapOrScalar(operation([&] {
    const Array array = arrayArgument(arguments[0]);
    return Reduce(array, axesArgument(arguments[1], arguments[Keep], array.rank()), arguments);
  }));
}

template <Reduction Kind>
Array inGivenType(const Array& array, const ReduceOver& over, const Arguments& arguments) {
  return reduce(Kind, array, over, dtypeArgument(arguments[2]));
}

template <Reduction Kind>
Array inOwnType(const Array& array, const ReduceOver& over, const Arguments&) {
  return reduce(Kind, array, over);
}

template <Reduction Kind>
Array inBool(const Array& array, const ReduceOver& over, const Arguments&) {
  return reduce(Kind, array, over, DType::Bool);
}

template <Reduction Kind>
Array position(const Array& array, const ReduceOver& over, const Arguments& arguments) {
  if (!isAbsent(arguments[1])) integerArgument(arguments[1]);  // It cannot be a tuple.
  return findPosition(Kind, array, over);
}

/// For a reduction of all of an array that is plainly given, with only the first `parameters`.
const Array* wholeArray(const Arguments& arguments, size_t parameters = 1) {
  const ArrayObject* object = asArrayObject(arguments[0]);
  const bool isPlain = std::ranges::none_of(std::span(arguments).subspan(parameters),
                                            [](nb::handle one) { return one.is_valid(); });
  return object != nullptr && isPlain ? &object->array : nullptr;
}

std::optional<std::span<const char>> wholeMask(const Arguments& arguments) {
  const Array* array = wholeArray(arguments);
  return array != nullptr ? storedMask(*array) : std::nullopt;
}

template <Reduction Kind>
nb::object anyOrAll(const Arguments& arguments) {
  constexpr bool kIsAny = Kind == Reduction::Sum;
  if (const auto mask = wholeMask(arguments))
    return toPython(Scalar::of(DType::Bool, false, contains(*mask, kIsAny) == kIsAny));
  if (const Array* array = wholeArray(arguments); array != nullptr && beginsWith(*array, kIsAny))
    return toPython(Scalar::of(DType::Bool, false, kIsAny));
  return reduction<inBool<Kind>, 2>(arguments);
}

nb::object countNonzero(const Arguments& arguments) {
  const auto mask = wholeMask(arguments);
  return mask ? toPython(Scalar::count(countTrue(*mask))) : nb::object();
}

/// With nothing to fuse and too little for the threads, NumPy's search of a row is the quicker.
template <Reduction Kind>
nb::object extremePosition(const Arguments& arguments) {
  constexpr int64_t kMostElements = 1 << 17;
  const Array* array = wholeArray(arguments, 2);
  char* data = array != nullptr ? storedData(*array) : nullptr;
  const int64_t size = data != nullptr ? array->size().constant() : 0;
  const std::optional<Extent> axis =
      isAbsent(arguments[1]) ? std::nullopt : integerOf(arguments[1]);
  if (size == 0 || size > kMostElements || !array->view().isContiguous() ||
      !(isAbsent(arguments[1]) ||
        (array->rank() == 2 && (axis == Extent(1) || axis == Extent(-1))))) {
    return isComplexArray(arguments[0]) ? nb::object() : reduction<position<Kind>, 2>(arguments);
  }
  const PyArray_ArrFuncs& functions = *PyDataType_GetArrFuncs(descriptorOf(array->dtype()));
  const auto search = Kind == Reduction::ArgMax ? functions.argmax : functions.argmin;
  if (!axis) {
    npy_intp found = 0;
    search(data, size, &found, nullptr);
    return toPython(Scalar::count(found));
  }
  const int64_t length = array->shape()[1].constant();
  Array result = Array::empty(DType::Int64, {size / length});
  auto* found = reinterpret_cast<npy_intp*>(trace().dataForWriting(result));
  for (int64_t first = 0; first < size; first += length)
    search(data + (first * bytesOf(array->dtype())), length, found++, nullptr);
  return wrap(std::move(result));
}

template <Elementwise Op>
Array byUfunc(const Array& array, const ReduceOver& over, const Arguments&) {
  return reduce(Op, array, over, std::nullopt);
}

Array spanOf(const Array& array, const ReduceOver& over, const Arguments&) {
  return elementwise(Elementwise::Subtract,
                     {reduce(Reduction::Max, array, over), reduce(Reduction::Min, array, over)});
}

Array meanOf(const Array& array, const ReduceOver& over, const Arguments& arguments) {
  return mean(array, over, dtypeArgument(arguments[2]));
}

Array varianceOf(const Array& array, const ReduceOver& over, const Arguments& arguments) {
  if (!isAbsent(arguments[2])) unsupported("a variance in another type");
  return variance(array, over, arguments[4].is_valid() ? integerArgument(arguments[4]) : 0);
}

Array deviationOf(const Array& array, const ReduceOver& over, const Arguments& arguments) {
  return elementwise(Elementwise::Sqrt, {varianceOf(array, over, arguments)});
}

// Creation

enum class Fill : uint8_t { Nothing, Zeros, Ones, Given };

/// The parameters are the shape or the model, the value if it is given, the dtype and the order.
template <Fill With, bool Like>
nb::object creation(const Arguments& arguments) {
  constexpr size_t kDType = With == Fill::Given ? 2 : 1;
  if (Like && !isArray(arguments[0])) return {};
  return wrap(operation([&] {
    std::optional<DType> dtype = dtypeArgument(arguments[kDType]);
    Shape shape;
    Axes order;
    if (Like) {
      const Array model = arrayArgument(arguments[0]);
      shape = model.shape();
      order = copyOrder(model, orderArgument(arguments[kDType + 1], "KCFA"));
      dtype = dtype.value_or(model.dtype());
    } else {
      shape = integersArgument(arguments[0]);
      order = orderArgument(arguments[kDType + 1], "CF") == 'C' ? cOrder(shape.size())
                                                                : fortranOrder(shape.size());
    }
    std::optional<Input> value;
    if (With == Fill::Given) {
      const DType own = scalarOf(arguments[1]).value_or(Scalar()).dtype;
      dtype = dtype.value_or(own);
      if (isInexact(own) && isInteger(*dtype)) unsupported("a fill value that must be truncated");
      value = storedAs(arguments[1], *dtype);
    } else if (With != Fill::Nothing) {
      // Of the array's own type, so that it shares the kernel that fills with any value.
      value = storedAs(With == Fill::Ones ? Py_True : Py_False, dtype.value_or(DType::Float64));
    }
    return create(dtype.value_or(DType::Float64), shape, order, value);
  }));
}

/// `source` itself if it needs no change and no copy is asked for.
nb::object conversion(nb::handle source, nb::handle dtypeGiven, char order, bool mustCopy) {
  if (!isArray(source)) return {};
  Array array = arrayArgument(source);
  const DType dtype = dtypeArgument(dtypeGiven).value_or(array.dtype());
  const View& view = array.view();
  if (!mustCopy && dtype == array.dtype() &&
      (order == 'K' || (order != 'F' && view.isContiguous()) ||
       (order != 'C' && view.isContiguous(true)))) {
    return asArrayObject(source) != nullptr ? nb::borrow(source) : wrap(std::move(array));
  }
  if (dtype != array.dtype() && !floatErrorsAreHarmless()) return {};
  if (isComplexArray(source) && !isComplex(dtype) && dtype != DType::Bool) return {};
  return wrap(operation([&] { return convert(array, dtype, order); }));
}

/// `copy` is the parameter at `Copy`. Only the method has an order before that.
template <int Copy>
nb::object astype(const Arguments& arguments) {
  if (arguments[1].is_none()) return {};
  return conversion(arguments[0], arguments[1],
                    Copy > 2 ? orderArgument(arguments[2], "KCFA") : 'K',
                    flagArgument(arguments[Copy], true));
}

nb::object array(const Arguments& arguments) {
  const bool mustCopy = !arguments[2].is_valid() || arguments[2].ptr() == Py_True;
  if (!mustCopy && !arguments[2].is_none()) return {};
  return conversion(arguments[0], arguments[1], orderArgument(arguments[3], "KCF"), mustCopy);
}

nb::object asarray(const Arguments& arguments) {
  return conversion(arguments[0], arguments[1], orderArgument(arguments[2], "KCF"), false);
}

template <char Order>
nb::object contiguous(const Arguments& arguments) {
  if (!isArray(arguments[0]) || arrayArgument(arguments[0]).rank() == 0) return {};
  return conversion(arguments[0], arguments[1], Order, false);
}

Array copyKeepingOrder(const Array& array, const Arguments& arguments) {
  return copy(array, orderArgument(arguments[1], "KCFA"));
}

Array copyInCOrder(const Array& array, const Arguments& arguments) {
  return copy(array, orderArgument(arguments[1], "CKFA"));
}

nb::object fill(const Arguments& arguments) {
  return operation([&] {
    const Array array = arrayArgument(arguments[0]);
    assign(array, storedAs(arguments[1], array.dtype()));
    return nb::none();
  });
}

// Shapes

Array reshaped(const Array& array, const Arguments& arguments) {
  if (!arguments[1].is_valid()) unsupported("a reshape without a shape");
  return reshape(array, integersArgument(arguments[1]));
}

Array raveled(const Array& array, const Arguments&) { return ravel(array); }
Array flattened(const Array& array, const Arguments&) { return ravel(copy(array, 'C')); }

Array transposed(const Array& array, const Arguments& arguments) {
  if (isAbsent(arguments[1])) return transpose(array, fortranOrder(array.rank()));
  Axes axes;
  for (const Extent axis : integersArgument(arguments[1])) {
    axes.push_back(normalizeAxis(axis.constant(), array.rank()));
  }
  return transpose(array, axes);
}

Array withAxesSwapped(const Array& array, const Arguments& arguments) {
  Axes axes = cOrder(array.rank());
  std::swap(axes[normalizeAxis(integerArgument(arguments[1]), array.rank())],
            axes[normalizeAxis(integerArgument(arguments[2]), array.rank())]);
  return transpose(array, axes);
}

Array squeezed(const Array& array, const Arguments& arguments) {
  const ReduceOver chosen = axesArgument(arguments[1], {}, array.rank());
  Axes kept;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (chosen.axes[axis] && array.shape()[axis] == 1) continue;
    if (chosen.axes[axis] && !isAbsent(arguments[1])) {
      throw Error(ErrorKind::Value, "cannot squeeze out an axis whose size is not one");
    }
    kept.push_back(axis);
  }
  return rearrange(array, kept);
}

Array expanded(const Array& array, const Arguments& arguments) {
  const int rank = array.rank() + integersArgument(arguments[1]).size();
  if (rank > kMaxRank) unsupported("an array with more than 8 axes");
  const ReduceOver added = axesArgument(arguments[1], {}, rank);
  Axes sources;
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    sources.push_back(added.axes[axis] ? kNewAxis : next++);
  }
  return rearrange(array, sources);
}

Array broadcast(const Array& array, const Arguments& arguments) {
  return broadcastTo(array, integersArgument(arguments[1]));
}

template <bool Imaginary>
Array part(const Array& array, const Arguments&) {
  if (!isComplex(array.dtype())) unsupported("a part of a real array");
  return complexPart(array, Imaginary);
}

Array rolled(const Array& array, const Arguments& arguments) {
  const Shape shifts = integersArgument(arguments[1]);
  const Shape axes = isAbsent(arguments[2]) ? Shape{0} : integersArgument(arguments[2]);
  const Array source = isAbsent(arguments[2]) && array.rank() != 1 ? ravel(array) : array;
  Shape pairs = {shifts.size()};
  broadcastInto(pairs, {axes.size()});
  Shape totals(source.rank(), 0);
  for (int i = 0; i < pairs[0].constant(); ++i) {
    Extent& total = totals[normalizeAxis(axes[i % axes.size()].constant(), source.rank())];
    total = total + shifts[i % shifts.size()];
  }
  return reshape(roll(source, totals), array.shape());
}

template <Array (*Join)(std::span<const Array>, int64_t)>
nb::object joined(const Arguments& arguments) {
  return wrap(operation([&] {
    std::vector<Array> arrays;
    for (PyObject* item : itemsArgument(arguments[0])) arrays.push_back(arrayArgument(item));
    return Join(arrays, arguments[1].is_valid() ? integerArgument(arguments[1]) : 0);
  }));
}

// Elementwise operations and products

nb::object where(const Arguments& arguments) {
  return callElementwise(Elementwise::Where,
                         std::array{arguments[0].ptr(), arguments[1].ptr(), arguments[2].ptr()});
}

nb::object clip(const Arguments& arguments) {
  const auto [array, low, high] =
      std::array{arguments[0].ptr(), arguments[1].ptr(), arguments[2].ptr()};
  if (!isArray(array) || (isAbsent(low) && isAbsent(high))) return {};
  if (isAbsent(high))
    return callElementwise(Elementwise::Maximum, std::array{array, low}, arguments[3]);
  if (isAbsent(low))
    return callElementwise(Elementwise::Minimum, std::array{array, high}, arguments[3]);
  return callElementwise(Elementwise::Clip, std::array{array, low, high}, arguments[3]);
}

nb::object rounded(const Arguments& arguments) {
  const Array* array = wholeArray(arguments);
  if (array == nullptr || array->rank() == 0) return {};
  if (isInteger(array->dtype())) return fromArray<copyKeepingOrder>(arguments);
  if (!isFloat(array->dtype())) return {};
  return callElementwise(Elementwise::Rint, std::array{arguments[0].ptr()});
}

nb::object differences(const Arguments& arguments) {
  const int64_t order = arguments[1].is_valid() ? integerArgument(arguments[1]) : 1;
  if (!isArray(arguments[0]) || order < 1 || !floatErrorsAreHarmless()) return {};
  return wrap(operation([&] {
    Array array = arrayArgument(arguments[0]);
    const int axis =
        normalizeAxis(arguments[2].is_valid() ? integerArgument(arguments[2]) : -1, array.rank());
    const auto part = [&](const Subscript& slice) {
      PerAxis<Subscript> entries(axis, {});
      entries.push_back(slice);
      return subscript(array, entries);
    };
    const auto op = array.dtype() == DType::Bool ? Elementwise::NotEqual : Elementwise::Subtract;
    for (int64_t i = 0; i < order; ++i)
      array = elementwise(op, {part({.start = 1}), part({.stop = -1})});
    return array;
  }));
}

nb::object conjugated(const Arguments& arguments) {
  if (!isComplex(arrayArgument(arguments[0]).dtype())) return nb::borrow(arguments[0]);
  return callElementwise(Elementwise::Conjugate, std::array{arguments[0].ptr()});
}

nb::object matrixProduct(const Arguments& arguments) {
  return callMatmul(arguments[0], arguments[1]);
}

nb::object dot(const Arguments& arguments) {
  const auto isSmall = [](nb::handle a) { return isArray(a) && arrayArgument(a).rank() <= 2; };
  return isSmall(arguments[0]) && isSmall(arguments[1]) ? matrixProduct(arguments) : nb::object();
}

using enum Reduction;

const auto kForms = std::to_array<CompiledForm>({
    {"sum", "a axis= dtype= out= keepdims=", reduction<inGivenType<Sum>, 3>},
    {"prod", "a axis= dtype= out= keepdims=", reduction<inGivenType<Product>, 3>},
    {"min", "a axis= out= keepdims=", reduction<inOwnType<Min>, 2>},
    {"amin", "a axis= out= keepdims=", reduction<inOwnType<Min>, 2>},
    {"max", "a axis= out= keepdims=", reduction<inOwnType<Max>, 2>},
    {"amax", "a axis= out= keepdims=", reduction<inOwnType<Max>, 2>},
    {"nanmin", "a axis= out= keepdims=", reduction<byUfunc<Elementwise::Fmin>, 2>},
    {"nanmax", "a axis= out= keepdims=", reduction<byUfunc<Elementwise::Fmax>, 2>},
    {"ptp", "a axis= out= keepdims=", reduction<spanOf, 2>},
    {"any", "a axis= out= keepdims=", anyOrAll<Sum>},
    {"all", "a axis= out= keepdims=", anyOrAll<Product>},
    {"count_nonzero", "a", countNonzero},
    {"argmin", "a axis= out= * keepdims=", extremePosition<ArgMin>},
    {"argmax", "a axis= out= * keepdims=", extremePosition<ArgMax>},
    {"mean", "a axis= dtype= out= keepdims=", reduction<meanOf, 3>},
    {"var", "a axis= dtype= out= ddof= keepdims=", reduction<varianceOf, 3, 5>},
    {"std", "a axis= dtype= out= ddof= keepdims=", reduction<deviationOf, 3, 5>},

    {"empty", "shape dtype= order=", creation<Fill::Nothing, false>},
    {"zeros", "shape dtype= order=", creation<Fill::Zeros, false>},
    {"ones", "shape dtype= order=", creation<Fill::Ones, false>},
    {"full", "shape fill_value dtype= order=", creation<Fill::Given, false>},
    {"empty_like", "prototype dtype= order=", creation<Fill::Nothing, true>},
    {"zeros_like", "a dtype= order=", creation<Fill::Zeros, true>},
    {"ones_like", "a dtype= order=", creation<Fill::Ones, true>},
    {"full_like", "a fill_value dtype= order=", creation<Fill::Given, true>},
    {"array", "object dtype= * copy= order=", array},
    {"asarray", "a dtype= order=", asarray},
    {"asanyarray", "a dtype= order=", asarray},
    {"ascontiguousarray", "a dtype=", contiguous<'C'>},
    {"asfortranarray", "a dtype=", contiguous<'F'>},
    {"astype", "x dtype * copy=", astype<2>},
    {".astype", "a dtype order= * copy=", astype<3>},
    {"copy", "a order=", fromArray<copyKeepingOrder>},
    {".copy", "a order=", fromArray<copyInCOrder>},
    {".fill", "a value", fill},

    {"reshape", "a shape", fromArray<reshaped>},
    {".reshape", "a *shape=", fromArray<reshaped>},
    {"ravel", "a", fromArray<raveled>},
    {".flatten", "a", fromArray<flattened>},
    {"transpose", "a axes=", fromArray<transposed>},
    {".transpose", "a *axes=", fromArray<transposed>},
    {"swapaxes", "a axis1 axis2", fromArray<withAxesSwapped>},
    {"squeeze", "a axis=", fromArray<squeezed>},
    {"expand_dims", "a axis", fromArray<expanded>},
    {"broadcast_to", "array shape", fromArray<broadcast>},
    {".real", "a", fromArray<part<false>>},
    {".imag", "a", fromArray<part<true>>},
    {"roll", "a shift axis=", fromArray<rolled>},
    {"concatenate", "arrays axis=", joined<concatenate>},
    {"stack", "arrays axis=", joined<stack>},

    {"where", "condition x y", where},
    {"clip", "a a_min a_max out=", clip},
    {".clip", "a min= max= out=", clip},
    {"round", "a", rounded},
    {"around", "a", rounded},
    {"diff", "a n= axis=", differences},
    {".conj", "a", conjugated},
    {".conjugate", "a", conjugated},
    {"matmul", "x1 x2", matrixProduct},
    {"dot", "a b", dot},
});

}  // namespace

nb::object callReduce(Elementwise op, const Arguments& arguments) {
  const ArrayObject* object = asArrayObject(arguments[0]);
  if (object == nullptr || object->array.rank() == 0 || infoOf(op).arity != 2 ||
      !isAbsent(arguments[3]) || !floatErrorsAreHarmless()) {
    return {};
  }
  return wrapOrScalar(operation([&] {
    const Array array = arrayArgument(arguments[0]);
    const nb::object axis = arguments[1].is_valid() ? nb::borrow(arguments[1]) : nb::int_(0);
    return reduce(op, array, axesArgument(axis, arguments[4], array.rank()),
                  dtypeArgument(arguments[2]));
  }));
}

const CompiledForm* findCompiledForm(std::string_view name) {
  for (const auto table : {std::span<const CompiledForm>(kForms), selectionForms()}) {
    const auto found = std::ranges::find(table, name, &CompiledForm::name);
    if (found != table.end()) return &*found;
  }
  return name.starts_with('.') ? findCompiledForm(name.substr(1)) : nullptr;
}

}  // namespace nf::bindings
