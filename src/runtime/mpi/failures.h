// How what goes wrong on one rank becomes known to all.
#pragma once

#include <exception>
#include <utility>

#include "runtime/mpi/network.h"

namespace nf::mpi {

/// A rank whose work has failed goes on sending and receiving so that the others
/// do not wait for ever. The ranks compare notes only after something new, which is when things
/// fail.
class Failures {
 public:
  explicit Failures(Network& network) : network_(network) {}

  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (...) {
      if (!own_) own_ = std::current_exception();
    }
  }
  /// All ranks call this at the same points.
  void noteNovelty() { hasNovelty_ = true; }
  /// And this. It throws the first rank's failure, if there is one, on every rank.
  void compareNotes();
  /// Whether the exception that is under way came from there.
  bool takeAgreement() { return std::exchange(hasAgreed_, false); }

 private:
  Network& network_;
  std::exception_ptr own_;
  bool hasNovelty_ = false;
  bool hasAgreed_ = false;
};

}  // namespace nf::mpi
