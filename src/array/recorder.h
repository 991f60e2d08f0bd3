// Where NumPy's rules send their statements: to the trace, or to the function being staged.
#pragma once

#include <initializer_list>

#include "array/trace.h"

namespace nf {

/// While one exists, the arrays that its thread makes are values of a program that runs later.
class Stager : public ExtentContext {
 public:
  /// Null unless this thread is staging.
  static Stager* active() { return static_cast<Stager*>(innermost()); }

  /// Gives a new buffer its `staged` number.
  virtual void allocate(const BufferRef& buffer) = 0;
  virtual void record(Statement statement) = 0;
  /// The element of an array without axes.
  virtual Scalar load(const Array& array) = 0;
  virtual void store(const Array& array, const Scalar& value) = 0;
  /// What assigning `value` to an element of type `dtype` stores, checked as NumPy checks it.
  virtual Scalar storedAs(const Scalar& value, DType dtype) = 0;
  /// As NumPy's ufunc.
  virtual Scalar ufunc(Elementwise op, std::span<const Scalar> operands) = 0;
  virtual Extent extentOf(const Scalar& integer) = 0;
  /// Arranges that the buffer's facts go when they may no longer hold.
  virtual void noteFacts(const BufferRef& buffer) = 0;

  /// Why the latest operation that was left to NumPy has no compiled form, if a rule said.
  std::optional<Error> lastError;
};

/// The destination's elements must be distinct, except in a scatter.
inline void record(const Action& action, const Array& destination, std::span<const Input> inputs) {
  if (Stager* stager = Stager::active()) [[unlikely]] {
    stager->record(Statement(action, destination.view(), inputs));
  } else {
    trace().record(action, destination, inputs);
  }
}
inline void record(const Action& action, const Array& destination,
                   std::initializer_list<Input> inputs) {
  record(action, destination, std::span(inputs.begin(), inputs.size()));
}

/// Runs `body`, which may record, as one operation of the user's.
template <class Body>
auto operation(Body body) {
  return Stager::active() != nullptr ? body() : trace().operation(body);
}

}  // namespace nf
