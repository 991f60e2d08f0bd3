#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace nf::autodiff {

/// A network with a source and a sink.
class MinimumCut {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  static constexpr double kUncuttable = std::numeric_limits<double>::infinity();

  size_t addNode();
  void addEdge(size_t from, size_t to, double weight = kUncuttable);
  /// Which nodes are on the sink's side of the lightest cut. Of equal cuts it is the nearest to the
  /// sink. Every path must have an edge that can be cut.
  std::vector<bool> solve();

 private:
  /// Each is followed by its reverse.
  struct Edge {
    size_t to;
    double room;
  };
  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> outgoing_{2};
};

}  // namespace nf::autodiff
