// Which of NVIDIA's libraries does a routine.
#pragma once

#include <set>

#include "runtime/cuda/fourier.h"
#include "runtime/cuda/solver.h"

namespace nf::cuda {

/// Each is opened when it is first wanted. The device's context must be current.
class Libraries {
 public:
  explicit Libraries(Driver& driver) : driver_(driver) {}

  /// Whether a library for the call is installed, and can follow its layout.
  bool take(const RoutineCall& call);
  void call(const RoutineCall& call, const abi::Binding* buffers);

 private:
  template <class Library, class... Arguments>
  bool open(std::unique_ptr<Library>& library, const char* name, Arguments&... arguments);

  Driver& driver_;
  std::set<std::string_view> missing_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Fourier> fourier_;
  std::unique_ptr<Solver> solver_;
};

}  // namespace nf::cuda
