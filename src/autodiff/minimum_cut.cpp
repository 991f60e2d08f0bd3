#include "autodiff/minimum_cut.h"

#include <algorithm>

namespace nf::autodiff {

size_t MinimumCut::addNode() {
  outgoing_.emplace_back();
  return outgoing_.size() - 1;
}

void MinimumCut::addEdge(size_t from, size_t to, double weight) {
  outgoing_[from].push_back(edges_.size());
  edges_.push_back({to, weight});
  outgoing_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

/// Edmonds and Karp's method, searching from the sink.
std::vector<bool> MinimumCut::solve() {
  for (;;) {
    std::vector<bool> reachesSink(outgoing_.size());
    std::vector<size_t> onward(outgoing_.size());
    std::vector<size_t> queue = {kSink};
    reachesSink[kSink] = true;
    for (size_t i = 0; i < queue.size() && !reachesSink[kSource]; ++i) {
      for (const size_t back : outgoing_[queue[i]]) {
        const size_t from = edges_[back].to;
        if (reachesSink[from] || edges_[back ^ 1].room <= 0) continue;
        reachesSink[from] = true;
        onward[from] = back ^ 1;
        queue.push_back(from);
      }
    }
    if (!reachesSink[kSource]) return reachesSink;
    double flow = kUncuttable;
    for (size_t node = kSource; node != kSink; node = edges_[onward[node]].to) {
      flow = std::min(flow, edges_[onward[node]].room);
    }
    for (size_t node = kSource; node != kSink; node = edges_[onward[node]].to) {
      edges_[onward[node]].room -= flow;
      edges_[onward[node] ^ 1].room += flow;
    }
  }
}

}  // namespace nf::autodiff
