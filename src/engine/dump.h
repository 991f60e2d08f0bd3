#pragma once

#include <chrono>
#include <string>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"
#include "support/profile.h"

namespace nf::engine {

/// Times one compilation for `stats`, and writes its stages to the `NUMFUSE_DUMP` folder.
class Dump {
 public:
  explicit Dump(llvm::StringRef subject);
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump();

  /// Ends a stage, which began where the last one ended.
  void stage(llvm::StringRef name, llvm::StringRef extension,
             llvm::function_ref<void(llvm::raw_ostream&)> print);

 private:
  using Clock = std::chrono::steady_clock;

  profile::Span span_;
  std::string prefix_;
  int stages_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point stageStart_ = start_;
};

}  // namespace nf::engine
