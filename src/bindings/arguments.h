// Python's values as the arguments of NumPy's rules. Whatever is not plainly valid is `unsupported`
// here, so that NumPy gets to judge it.
#pragma once

#include <optional>
#include <span>

#include "array/operand.h"
#include "array/reductions.h"
#include "bindings/python.h"

namespace nf::bindings {

/// An array or a number.
class Argument {
 public:
  Argument() = default;
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;

  /// Gives false for any other object.
  bool take(nb::handle object);
  const Input& input() const { return input_; }

 private:
  std::optional<Array> wrapped_;
  Input input_;
};

/// A numfuse array or a NumPy one.
Array arrayArgument(nb::handle object);
bool isArray(nb::handle object);
/// Such an array, or outside `jit` a list or tuple of numbers as `numpy.array` reads it.
std::optional<Array> arrayLike(nb::handle object, std::optional<DType> ofList = std::nullopt);

inline bool isAbsent(nb::handle object) { return !object.is_valid() || object.is_none(); }
/// An `int` or one of NumPy's integers, but not a `bool`, and small enough to be an extent.
std::optional<Extent> integerOf(nb::handle object);
Extent extentArgument(nb::handle object);
inline int64_t integerArgument(nb::handle object) { return extentArgument(object).constant(); }
/// One integer, or a tuple or list of them.
Shape integersArgument(nb::handle object);
bool flagArgument(nb::handle object, bool absent = false);
std::optional<DType> dtypeArgument(nb::handle object);
/// One of the letters in `allowed`, of which the first is the default.
char orderArgument(nb::handle object, std::string_view allowed);
/// `None` for all the axes, one of them, or a tuple.
ReduceOver axesArgument(nb::handle axes, nb::handle keepAxes, int rank);

/// The items of a tuple or a list.
std::span<PyObject* const> itemsArgument(nb::handle object);

}  // namespace nf::bindings
