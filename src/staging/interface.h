// What a staged program needs of its caller, besides its inputs. This header has no MLIR in it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nf::staging {

/// What to raise when a check fails. In the message, {0} to {7} are the values of `abi::Status`.
struct Failure {
  std::string exception;
  std::string message;
  std::string file;
  int line = 0;
};

/// A polynomial of input words that must not be negative.
struct Guard {
  struct Term {
    int64_t coefficient;
    std::vector<int32_t> words;
  };
  std::vector<Term> terms;
};

}  // namespace nf::staging
