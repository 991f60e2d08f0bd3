#include "runtime/mpi/work.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace nf::mpi {

namespace {

constexpr int64_t kRowsInZone = 8;

}  // namespace

bool KernelWork::isReduced(size_t loop) const {
  const KernelShape& shape = kernel_.shape;
  return nf::isReduced(shape.nest, shape.rank, shape.reducedLoops, static_cast<int>(loop));
}

int64_t KernelWork::resultsInside(size_t loop) const {
  int64_t points = 1;
  for (size_t inner = loop + 1; std::cmp_less(inner, kernel_.shape.rank); ++inner)
    points *= isReduced(inner) ? 1 : constants_[inner];
  return points;
}

void KernelWork::addToKey(std::vector<int64_t>& key) const {
  key.push_back(static_cast<int64_t>(std::hash<std::string>()(kernel_.name())));
  key.append_range(constants_.first(kernel_.shape.rank));
  for (const Addressing::Node& node : addressing_.nodes) {
    if (node.kind == Addressing::Node::Kind::Constant) key.push_back(constants_[node.a]);
  }
  if (inspectedLoop) key.push_back(static_cast<int64_t>(*inspectedLoop));
  if (inspection_) key.append_range(inspection_->bounds);
}

std::vector<Touch> KernelWork::resultsOf(const Box& box) const {
  std::vector<Touch> all;
  for (const Addressing::Result& result : addressing_.results) {
    Touch& touch = all.emplace_back(Touch{result.buffer, true, bytesOf(result.dtype), 0, {}, box});
    for (size_t loop = 0; loop < box.size(); ++loop) {
      touch.strides.push_back(isReduced(loop) ? 0 : touch.bytes * resultsInside(loop));
      if (isReduced(loop)) touch.box[loop] = {0, 1};
    }
  }
  return all;
}

Task KernelWork::describe() const {
  Task task{.extents = {constants_.begin(), constants_.begin() + kernel_.shape.rank}};
  task.touches = [this](const Box& box) {
    return addressing_.touches(constants_, box, inspection_ ? &*inspection_ : nullptr);
  };
  if (inspectedLoop) {
    task.kept = {*inspectedLoop};
    task.isEven = true;
    return task;
  }
  // The parts of a sum of float16 would be rounded too soon.
  const bool merges =
      !kernel_.shape.ordered &&
      std::ranges::none_of(addressing_.results, [](const Addressing::Result& result) {
        return infoOf(result.kind).givesPosition ||
               (result.dtype == DType::Float16 && result.kind <= Reduction::Product);
      });
  for (size_t loop = 0; loop < task.extents.size(); ++loop) {
    // The order of a scatter matters only where its parts meet.
    if (!isReduced(loop) || addressing_.scatter) task.kept.push_back(loop);
    if (isReduced(loop) && merges) task.reduced.push_back(loop);
  }
  // The ranks take turns at one long scan.
  if (kernel_.shape.ordered && task.kept.empty() && kernel_.shape.stateParts > 0)
    task.reduced = {0};
  task.results = [this](const Box& box) { return resultsOf(box); };
  task.adds = addressing_.scatter && addressing_.scatter->adds;
  return task;
}

std::optional<size_t> KernelWork::loopToSplit(const Box& box) const {
  std::optional<size_t> outermost;
  for (size_t loop = 0; loop < box.size() && !addressing_.results.empty(); ++loop) {
    if (isReduced(loop)) continue;
    if (outermost && box[loop].count() < constants_[loop]) return outermost;
    if (!outermost && box[loop].count() > 1) outermost = loop;
  }
  return std::nullopt;
}

std::vector<int64_t> KernelWork::reachOf(const Box& box) const {
  if (box.empty() || isReduced(0) || addressing_.scatter || loopToSplit(box)) return {};
  const std::vector<int64_t> constants = addressing_.narrowed(constants_, box);
  const Box whole = wholeOf(std::span(constants).first(box.size()));
  std::vector<Touch> touches = addressing_.touches(constants, whole);
  std::ranges::move(resultsOf(whole), std::back_inserter(touches));
  std::map<std::tuple<int32_t, bool, int64_t, Range, int64_t>, Range> merged;
  for (const Touch& touch : touches) {
    if (touch.bytes == 0) return {};
    Range row{touch.address, touch.address + touch.bytes};
    for (size_t loop = 1; loop < box.size(); ++loop) {
      const auto [least, most] = std::minmax({touch.strides[loop] * touch.box[loop].first,
                                              touch.strides[loop] * (touch.box[loop].end - 1)});
      row = {row.first + least, row.end + most};
    }
    // What is far apart, as the two ends of a periodic axis are, stays apart.
    const int64_t zone =
        row.first / (std::max(std::abs(touch.strides[0]), row.count()) * kRowsInZone);
    Range& known =
        merged.try_emplace({touch.buffer, touch.writes, touch.strides[0], touch.box[0], zone}, row)
            .first->second;
    known = {std::min(known.first, row.first), std::max(known.end, row.end)};
  }
  std::vector<int64_t> words;
  for (const auto& [key, row] : merged) {
    const auto& [buffer, writes, stride, rows, zone] = key;
    words.insert(words.end(),
                 {buffer, static_cast<int64_t>(writes ? abi::Use::Writes : abi::Use::Reads),
                  row.first, row.end, stride, rows.first, rows.end});
  }
  return words;
}

void KernelWork::run(const Box& box, std::span<const abi::Binding> buffers,
                     std::span<const int64_t> reach, Processor& processor) const {
  if (const std::optional<size_t> loop = loopToSplit(box)) {
    for (Box part = box; part[*loop].first < box[*loop].end; ++part[*loop].first) {
      part[*loop].end = part[*loop].first + 1;
      run(part, buffers, {}, processor);
    }
    return;
  }
  std::vector own(buffers.begin(), buffers.end());
  for (const Addressing::Result& result : addressing_.results) {
    for (size_t loop = 0; loop < box.size(); ++loop) {
      if (!isReduced(loop))
        own[result.buffer].offset += box[loop].first * resultsInside(loop) * bytesOf(result.dtype);
    }
  }
  processor.launch(kernel_, addressing_.narrowed(constants_, box), own, reach);
}

RoutineWork::RoutineWork(std::vector<int64_t> constants)
    : constants_(std::move(constants)), starts_{2} {
  const Routine& routine = routineAt(static_cast<int32_t>(constants_[0]));
  for (const Routine::Operand& operand : routine.operands)
    starts_.push_back(starts_.back() + 1 + (2 * (constants_[1] + operand.core.size())));
  loops_ = constants_[1] + (routine.name == "matmul" ? 1 : 0);
}

bool RoutineWork::canBeDivided(const RoutineCall& call) {
  return call.name() == "matmul" || call.batchRows() * call.batchLength() > 1;
}

Task RoutineWork::describe() const {
  Task task;
  const size_t result = starts_.size() - 2;
  // The result's other axes count too, so that the size of the work is seen.
  for (size_t word = starts_[result] + 1; word < starts_.back(); word += 2)
    task.extents.push_back(constants_[word]);
  for (size_t loop = 0; loop < loops_; ++loop) task.kept.push_back(loop);

  task.touches = [this, result](const Box& box) {
    const Routine& routine = routineAt(static_cast<int32_t>(constants_[0]));
    std::vector<Touch> all;
    for (size_t operand = 0; operand <= result; ++operand) {
      Touch& touch =
          all.emplace_back(Touch{static_cast<int32_t>(operand), operand == result,
                                 bytesOf(routine.operands[operand].dtype),
                                 constants_[starts_[operand]], std::vector<int64_t>(loops_),
                                 Box(box.begin(), box.begin() + static_cast<ptrdiff_t>(loops_))});
      for (size_t axis = 0, word = starts_[operand] + 1; word < starts_[operand + 1];
           ++axis, word += 2) {
        if (axis < loops_ && follows(operand, axis)) {
          touch.strides[axis] = constants_[word + 1];
        } else {
          touch.strides.push_back(constants_[word + 1]);
          touch.box.push_back({0, constants_[word]});
        }
      }
      if (pointsIn(touch.box) == 0) all.pop_back();
    }
    return all;
  };
  return task;
}

void RoutineWork::run(const Box& box, std::span<const abi::Binding> buffers,
                      std::span<const int64_t>, Processor& processor) const {
  std::vector<int64_t> words = constants_;
  for (size_t operand = 0; operand + 1 < starts_.size(); ++operand) {
    for (size_t loop = 0; loop < loops_ && follows(operand, loop); ++loop) {
      int64_t* axis = &words[starts_[operand] + 1 + (2 * loop)];
      words[starts_[operand]] += box[loop].first * axis[1];
      axis[0] = box[loop].count();
    }
  }
  processor.call(words, buffers);
}

}  // namespace nf::mpi
