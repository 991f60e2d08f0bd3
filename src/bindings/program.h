// One compiled variant of a function under `jit`.
#pragma once

#include <functional>
#include <vector>

#include "bindings/inputs.h"
#include "engine/engine.h"
#include "staging/interface.h"

namespace nf::bindings {

/// How a value passes between Python and compiled code. An array takes a word each for its handle,
/// its offset, its extents and its strides, and anything else takes one.
struct Form {
  enum class Kind : uint8_t { Scalar, Array, Object };
  Kind kind = Kind::Object;
  DType dtype = DType::Bool;
  bool weak = false;
  int rank = 0;
  bool writable = true;
  bool isNewView = false;  ///< It cannot be an array that Python has already.
  bool isNumpys =
      false;  ///< It is for a library, which gets a NumPy view whatever the caller uses.
};

/// A place where the program calls Python.
struct Site {
  nb::object function;  ///< Gives a tuple if there are several results.
  std::vector<Form> inputs;
  std::vector<Form> results;
  /// After the results come the values of these reads, which the call may have changed. It must
  /// not change any other.
  std::vector<std::pair<int32_t, Form>> reloads;
  bool ends = false;  ///< What it gives is the function's result.
  /// For a deferred call: where its inputs are.
  int32_t firstWord = 0;
  std::string file;
  int line = 0;
};

/// What a program has left for later. Each call gives a result.
struct Continuation {
  std::function<nb::object()> resume;
};

struct Program {
  std::vector<Read> reads;
  std::vector<staging::Guard> guards;
  std::vector<staging::Failure> failures;
  std::vector<Site> sites;
  /// Each read that the program writes to, and the word that names its pending site.
  std::vector<std::pair<int32_t, int32_t>> written;
  int32_t wordCount = 0;
  /// That of its numfuse arrays, or the usual one if it gets none.
  Device* device = nullptr;
  bool makesNumfuseArrays = false;
  bool hasContinuation = false;
  /// Raises, given an exception's name, a message, a list of values for it, a file and a line.
  nb::object fail;
  engine::CompiledProgram code;

  /// Gives `None` if the call does not fit this variant, and otherwise a tuple: of the
  /// function's result, or empty if there is no code and the function must run in Python.
  /// A `Continuation` follows the result if there is one.
  nb::object call(nb::handle function, nb::handle positional, nb::handle keywords) const;
};

}  // namespace nf::bindings
