#include "transforms/point_program.h"

#include <unordered_map>

#include "dialect/builders.h"
#include "dialect/control.h"
#include "dialect/overlap.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/settings.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;
using Node = PointProgram::Node;
using NodeId = PointProgram::NodeId;

constexpr int64_t kMaxUnrolledNodes = 1500;
constexpr int64_t kMostTinyPoints = 9;
constexpr int kMostTinyCost = 20;
/// Rows of a multiple of this many elements fill their vectors.
constexpr int64_t kUsualLanes = 8;

class Composer {
 public:
  Composer(IndexAnalysis& analysis, PointProgram& program)
      : analysis_(analysis), program_(program) {}

  void addScatter(ScatterOp scatter, const Index& index) {
    program_.ordered = !scatter.getDistinct();
    if (program_.ordered) program_.reducedLoops = static_cast<int>(program_.space.size());
    const Element place = analysis_.locate({scatter.getView(), index});
    program_.outputs.push_back({nodeFor({scatter.getValue(), index}), bufferOf(place.value),
                                analysis_.addressOf(place), nullptr, scatter,
                                nodeFor({scatter.getOffsets(), index})});
  }

  void addWrite(WriteOp write, const Index& index) {
    if (auto reduce = write.getValue().getDefiningOp<ReduceOp>()) {
      program_.reducedLoops = static_cast<int>(reduce.getLoops());
      program_.leading = reduce.getLeading();
      program_.ordered = isOrdered(reduce.getKind());
      const Polynomial address =
          reduce.getKind() == Reduction::Scan
              ? analysis_.addressOf(analysis_.locate({write.getView(), index}))
              : 0;
      program_.outputs.push_back(
          {nodeFor({reduce.getSource(), index}), bufferOf(write.getView()), address, reduce});
      return;
    }
    if (write.getOrdered()) {
      program_.reducedLoops = 1;
      program_.leading = program_.ordered = true;
    }
    const NodeId node = nodeFor({write.getValue(), index});
    const Element place = analysis_.locate({write.getView(), index});
    memory_[place] = node;
    const PointProgram::Output store{.node = node,
                                     .buffer = bufferOf(place.value),
                                     .address = analysis_.addressOf(place),
                                     .isCold = write->hasAttr(kColdAttribute)};
    llvm::erase_if(program_.outputs, [&](const PointProgram::Output& earlier) {
      return earlier.buffer == store.buffer && earlier.address == store.address;
    });
    program_.outputs.push_back(store);
  }

 private:
  NodeId nodeFor(const Element& element) {
    if (auto found = values_.find(element); found != values_.end()) return found->second;
    const NodeId node = compose(element);
    values_.emplace(element, node);
    return node;
  }

  NodeId compose(const Element& element) {
    Operation* op = element.value.getDefiningOp();
    Node node{.kind = Node::Kind::Undefined,
              .type = elementTypeOf(element.value.getType()),
              .origin = op->getLoc()};
    if (auto read = dyn_cast<ReadOp>(op)) {
      const Element place = analysis_.locate({read.getView(), element.index});
      if (auto known = memory_.find(place); known != memory_.end()) return known->second;
      node.kind = Node::Kind::Load;
      node.host = bufferOf(place.value);
      node.indexes = {analysis_.addressOf(place)};
      return memory_[place] = add(node);
    }
    for (const Element& source : analysis_.sourcesOf(element, program_.space)) {
      node.operands.push_back(nodeFor(source));
    }
    if (auto map = dyn_cast<MapOp>(op)) {
      node.kind = Node::Kind::Map;
      node.function = map.getFunctionAttr();
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      const Element place = analysis_.locate({gather.getView(), element.index});
      node.kind = Node::Kind::Gather;
      node.host = bufferOf(place.value);
      node.indexes = {analysis_.addressOf(place)};
    } else if (auto search = dyn_cast<SearchOp>(op)) {
      const Access table = accessOf(analysis_, search);
      const Polynomial address = analysis_.addressOf(table.element);
      node.kind = Node::Kind::Search;
      node.host = table.buffer;
      node.indexes = {analysis_.invariantPart(address),
                      address.coefficientOf(IndexAnalysis::loopAtom(0)), table.space.front()};
      node.right = search.getRight();
    } else if (auto splat = dyn_cast<SplatOp>(op)) {
      node.kind = Node::Kind::Scalar;
      node.host = splat.getScalar();
    } else if (isa<IotaOp>(op)) {
      node.kind = Node::Kind::Position;
      node.indexes = {element.index.front()};
    } else if (node.operands.size() == 1) {
      return node.operands.front();
    } else if (auto insert = dyn_cast<InsertOp>(op)) {
      node.kind = Node::Kind::Choice;
      node.indexes = analysis_.choose(insert, element.index, program_.space).conditions;
    }
    return add(node);
  }

  NodeId add(const Node& node) {
    program_.nodes.push_back(node);
    return static_cast<NodeId>(program_.nodes.size() - 1);
  }

  IndexAnalysis& analysis_;
  PointProgram& program_;
  std::unordered_map<Element, NodeId, Element::Hash> values_;
  /// What each located element holds at this stage.
  std::unordered_map<Element, NodeId, Element::Hash> memory_;
};

void forEachIndex(PointProgram& program, function_ref<void(Polynomial&, bool isTest)> visit) {
  for (Node& node : program.nodes) {
    for (Polynomial& index : node.indexes) visit(index, node.kind == Node::Kind::Choice);
  }
  for (PointProgram::Output& output : program.outputs) visit(output.address, false);
}

/// Whether stepping `outer` by one is, to every index, the same as running off the end of `inner`.
bool canMerge(IndexAnalysis& analysis, PointProgram& program, size_t outer, size_t inner) {
  bool can = true;
  forEachIndex(program, [&](const Polynomial& index, bool isTest) {
    for (const Atom atom : analysis.varyingAtoms(index)) {
      if (!isTest && analysis.wrapOf(atom) == nullptr) continue;
      can &= !analysis.dependsOnLoop(Polynomial::of(atom), outer) &&
             !analysis.dependsOnLoop(Polynomial::of(atom), inner);
    }
    can &= index.coefficientOf(IndexAnalysis::loopAtom(outer)) ==
           index.coefficientOf(IndexAnalysis::loopAtom(inner)) * program.space[inner];
  });
  return can;
}

/// A loop that is merged into the next one is left with an extent of 1.
void mergeLoops(IndexAnalysis& analysis, PointProgram& program) {
  const Index space = program.space;
  const size_t rank = space.size();
  const size_t boundary = program.leading ? program.reducedLoops : rank - program.reducedLoops;
  for (size_t inner = 1; inner < rank; ++inner) {
    const size_t outer = inner - 1;
    // Ranks divide an array by its shape, which each kernel must then show.
    const bool isWanted =
        settings.isDistributed && program.space[outer] != 1 && !space[inner].asConstant();
    if (inner == boundary || isWanted || !canMerge(analysis, program, outer, inner)) continue;
    forEachIndex(program, [&](Polynomial& index, bool) {
      index = index.without([&](Atom atom) { return atom == IndexAnalysis::loopAtom(outer); });
    });
    program.space[inner] = program.space[inner] * program.space[outer];
    program.space[outer] = 1;
  }
}

/// One point does all the iterations of the `unrolled` innermost loops.
PointProgram compose(IndexAnalysis& analysis, ArrayRef<Operation*> writes, size_t unrolled) {
  PointProgram program;
  const Index space = loopNestOf(analysis, writes.front()->getOperand(0)).second;
  Index index = IndexAnalysis::loopIndexes(space.size());
  program.space.assign(space.begin(), space.end() - unrolled);
  Composer composer(analysis, program);
  for (int64_t component = 0;; ++component) {
    int64_t rest = component;
    for (size_t loop = space.size(); loop-- > program.space.size();) {
      index[loop] = rest % space[loop].constantTerm();
      rest /= space[loop].constantTerm();
    }
    if (rest > 0) break;
    for (Operation* write : writes) {
      if (auto scatter = dyn_cast<ScatterOp>(write)) {
        composer.addScatter(scatter, index);
      } else {
        composer.addWrite(cast<WriteOp>(write), index);
      }
    }
  }
  mergeLoops(analysis, program);
  return program;
}

/// Vectors along short axes would be nearly empty, so they run along the next one.
size_t countLoopsToUnroll(const PointProgram& program, const Index& unmerged) {
  if (program.reducedLoops > 0 || unmerged.size() < 2 || program.space.end()[-2] == 1) return 0;
  // Many lanes of narrow elements, each loaded by itself, would take seconds to compile.
  const auto isNarrow = [](const Node& node) { return bytesOf(dtypeOf(node.type)) < 4; };
  const bool isWide =
      llvm::none_of(
          program.nodes,
          [&](const Node& node) { return node.kind == Node::Kind::Load && isNarrow(node); }) &&
      llvm::none_of(program.outputs,
                    [&](const auto& one) { return isNarrow(program.nodes[one.node]); });
  const int64_t most = isWide ? kMaxComponents : kShortAxis;
  size_t loops = 0;
  int64_t components = 1;
  for (const Polynomial& extent : llvm::reverse(unmerged)) {
    const int64_t count = extent.asConstant().value_or(0);
    components *= count;
    const bool isTooLarge =
        components > most || components * std::ssize(program.nodes) > kMaxUnrolledNodes;
    const bool isShort = count <= kShortAxis || (loops == 0 && count % kUsualLanes != 0);
    if (count < 1 || !isShort || (isTooLarge && (loops > 0 || count > kShortAxis))) break;
    ++loops;
  }
  return loops;
}

/// In a loop, a few cheap points are best left to scalars, which stay in registers from one
/// statement to the next.
bool isTiny(const PointProgram& program, Operation* write) {
  int64_t points = 1;
  for (const Polynomial& extent : program.space) {
    points *= std::min(extent.asConstant().value_or(0), kMostTinyPoints + 1);
    if (points < 1 || points > kMostTinyPoints) return false;
  }
  const auto isCostly = [](const Node& node) {
    return node.function && infoOf(elementwiseNamed(node.function)).cost > kMostTinyCost;
  };
  return program.reducedLoops == 0 &&
         isInLoop(write->getBlock(), write->getParentOfType<func::FuncOp>()) &&
         llvm::none_of(program.nodes, isCostly);
}

/// How many of the loads and stores would take a vector along `loop` lane by lane.
int countFar(const PointProgram& program, size_t loop) {
  const auto isFarAlong = [&](const Polynomial& address) {
    return isFar(address.coefficientOf(IndexAnalysis::loopAtom(loop))) ? 1 : 0;
  };
  int count = 0;
  for (const Node& node : program.nodes) {
    if (node.kind == Node::Kind::Load) count += isFarAlong(node.indexes.front());
  }
  for (const PointProgram::Output& output : program.outputs) count += isFarAlong(output.address);
  return count;
}

bool isBestAcross(const PointProgram& program) {
  const size_t rank = program.space.size();
  const size_t kept = rank - program.reducedLoops;
  if (program.reducedLoops == 0 || kept == 0) return false;
  if (program.leading) {
    const bool isLoop = llvm::none_of(program.outputs, [](auto one) { return one.reduce; });
    return isLoop && countFar(program, 0) < countFar(program, rank - 1);
  }
  const bool isOneLoop = llvm::all_of(ArrayRef(program.space).drop_front(kept).drop_back(),
                                      [](const Polynomial& extent) { return extent == 1; });
  const int64_t width = program.space[kept - 1].asConstant().value_or(kShortAxis + 1);
  return !program.ordered && isOneLoop && width > kShortAxis && countFar(program, kept - 1) == 0 &&
         countFar(program, rank - 1) > 0;
}

/// Keeps in registers what one step of an ordered loop loads or stores and the next one loads.
void passOnValues(PointProgram& program) {
  const auto isChoice = [](const Node& node) { return node.kind == Node::Kind::Choice; };
  if (llvm::any_of(program.nodes, isChoice)) return;
  const Atom step = IndexAnalysis::loopAtom(0);
  for (auto [load, node] : llvm::enumerate(program.nodes)) {
    if (node.kind != Node::Kind::Load) continue;
    const Polynomial& own = node.indexes.front();
    if (!own.contains(IndexAnalysis::loopAtom(program.space.size() - 1))) continue;
    const Polynomial next = own + own.coefficientOf(step);
    std::optional<NodeId> source;
    for (auto [id, other] : llvm::enumerate(program.nodes)) {
      if (other.kind == Node::Kind::Load && other.host == node.host && other.type == node.type &&
          other.indexes.front() == next) {
        source = id;
      }
    }
    for (const PointProgram::Output& output : program.outputs) {
      if (output.buffer == node.host && output.address == next) source = output.node;
    }
    if (source) program.passedOn.emplace_back(*source, load);
  }
}

}  // namespace

PointProgram buildPointProgram(IndexAnalysis& analysis, ArrayRef<Operation*> writes,
                               function_ref<bool(Value)> unread) {
  PointProgram program = compose(analysis, writes, 0);
  const Index space = loopNestOf(analysis, writes.front()->getOperand(0)).second;
  const size_t loops =
      isTiny(program, writes.front()) ? space.size() : countLoopsToUnroll(program, space);
  if (loops > 0) program = compose(analysis, writes, loops);
  llvm::erase_if(program.outputs, [&](const auto& output) { return unread(output.buffer); });
  program.across = isBestAcross(program);
  if (program.across && program.leading) passOnValues(program);
  return program;
}

}  // namespace nf::transforms
