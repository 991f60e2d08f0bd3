// The small launches of a time loop, which cost a device less as one graph than one by one.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "runtime/driver.h"

namespace nf {

/// A launch waits here only if the very same one has been made lately.
class LaunchQueue {
 public:
  void add(Driver& driver, const BlockLaunch& launch);
  bool isEmpty() const { return count_ == 0; }
  /// Anything else that the driver is asked to do must come after this.
  void flush(Driver& driver);
  /// Before an entry's address can come to mean other code.
  void forgetGraphs() { sequences_.clear(); }

 private:
  struct Sequence {
    int runs = 0;
    std::function<void()> graph;
  };

  std::array<size_t, 1024> recent_{};
  /// Each launch's entry, its blocks, the count of its words, and those.
  std::vector<int64_t> waiting_;
  size_t count_ = 0;
  size_t firstHash_ = 0;
  std::map<std::vector<int64_t>, Sequence> sequences_;
};

}  // namespace nf
