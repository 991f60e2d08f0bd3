#include "runtime/mpi/candidates.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace nf::mpi {
namespace {

/// Only so many of the outermost loops are divided in pairs.
constexpr size_t kLoopsInPairs = 3;

Box cellOf(const Candidate& grid, size_t number) {
  Box box(grid.cuts.size());
  for (size_t loop = box.size(); loop-- > 0; number /= grid.cuts[loop].size() - 1) {
    const size_t part = number % (grid.cuts[loop].size() - 1);
    box[loop] = {grid.cuts[loop][part], grid.cuts[loop][part + 1]};
  }
  return box;
}

void cutEvenly(std::vector<int64_t>& cuts, int parts) {
  const int64_t extent = cuts.back();
  cuts = {0};
  for (int part = 0; part < parts; ++part) cuts.push_back(shareOf(extent, part, parts).end);
}

}  // namespace

std::vector<std::optional<Box>> Candidate::boxes(int rankCount) const {
  std::vector<std::optional<Box>> all(rankCount);
  if (ranks.empty()) all.assign(rankCount, cellOf(*this, 0));
  for (size_t cell = 0; cell < ranks.size(); ++cell) {
    // A reduction of nothing has results all the same.
    if (Box box = cellOf(*this, cell); pointsIn(box) > 0 || ranks.size() == 1)
      all[ranks[cell]] = std::move(box);
  }
  return all;
}

Candidate replicated(const Task& task) {
  Candidate whole;
  for (const int64_t extent : task.extents) whole.cuts.push_back({0, extent});
  return whole;
}

Candidate alone(const Task& task, int rank) { return {replicated(task).cuts, {rank}}; }

std::vector<Candidate> evenCandidates(const Task& task, int ranks) {
  const Candidate whole{replicated(task).cuts, everyRank(ranks)};
  std::vector<Candidate> all;
  for (const std::vector<size_t>* loops : {&task.kept, &task.reduced}) {
    for (size_t outer = 0; outer < loops->size(); ++outer) {
      cutEvenly(all.emplace_back(whole).cuts[(*loops)[outer]], ranks);
      for (size_t inner = outer + 1; inner < std::min(loops->size(), kLoopsInPairs); ++inner) {
        for (int parts = 2; parts < ranks; ++parts) {
          if (ranks % parts != 0) continue;
          Candidate& grid = all.emplace_back(whole);
          cutEvenly(grid.cuts[(*loops)[outer]], ranks / parts);
          cutEvenly(grid.cuts[(*loops)[inner]], parts);
        }
      }
    }
  }
  return all;
}

std::optional<int> ownerOf(const Task& task, size_t buffer, const Box& box) {
  Box point = box;
  for (Range& range : point) range.end = std::min(range.end, range.first + 1);
  std::vector<Touch> touches = task.touches(point);
  std::ranges::reverse(touches);  // Stores come last, and matter most.
  for (const Touch& touch : touches) {
    if (std::cmp_not_equal(touch.buffer, buffer) || touch.bytes == 0) continue;
    int64_t address = touch.address;
    for (size_t i = 0; i < touch.box.size(); ++i) address += touch.strides[i] * touch.box[i].first;
    const std::vector<Directory::Segment> held =
        task.buffers[buffer].directory->within({address, address + 1});
    if (!held.empty()) return held[0].holders[0];
  }
  return std::nullopt;
}

std::optional<Candidate> byOwners(const Task& task, size_t buffer, int ranks) {
  Candidate grid = replicated(task);
  size_t cells = 1;
  for (const std::vector<size_t>* loops : {&task.kept, &task.reduced}) {
    if (cells > 1) break;
    for (const size_t loop : *loops) {
      auto ownerAt = [&, box = wholeOf(task.extents)](int64_t index) mutable {
        box[loop].first = index;
        return ownerOf(task, buffer, box);
      };
      std::vector<int64_t>& cuts = grid.cuts[loop];
      const int64_t last = task.extents[loop] - 1;
      for (int64_t start = 0;
           start < last && ownerAt(start) != ownerAt(last) && std::ssize(cuts) <= ranks;) {
        const std::optional<int> owner = ownerAt(start);
        int64_t beyond = last;
        while (beyond - start > 1) {
          const int64_t middle = std::midpoint(start, beyond);
          (ownerAt(middle) == owner ? start : beyond) = middle;
        }
        cuts.insert(cuts.end() - 1, start = beyond);
      }
      cells *= cuts.size() - 1;
      if (std::cmp_greater(cells, ranks)) return std::nullopt;
    }
  }
  std::set<int> taken;
  for (size_t cell = 0; cell < cells; ++cell) {
    const std::optional<int> owner = ownerOf(task, buffer, cellOf(grid, cell));
    if (!owner || !taken.insert(*owner).second) return std::nullopt;
    grid.ranks.push_back(*owner);
  }
  return grid;
}

}  // namespace nf::mpi
