#include "transforms/point_program.h"

#include <unordered_map>

#include "dialect/builders.h"
#include "dialect/overlap.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;
using Node = PointProgram::Node;
using NodeId = PointProgram::NodeId;

class Composer {
 public:
  Composer(IndexAnalysis& analysis, PointProgram& program)
      : analysis_(analysis), program_(program) {}

  void addScatter(ScatterOp scatter, const Index& index) {
    program_.ordered = !scatter.getDistinct();
    if (program_.ordered) program_.reducedLoops = static_cast<int>(program_.space.size());
    const Element place = analysis_.locate({scatter.getView(), index});
    program_.outputs.push_back({nodeFor({scatter.getValue(), index}),
                                rootOf(place.value).getBuffer(), analysis_.addressOf(place),
                                nullptr, scatter, nodeFor({scatter.getOffsets(), index})});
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
      program_.outputs.push_back({nodeFor({reduce.getSource(), index}),
                                  rootOf(write.getView()).getBuffer(), address, reduce});
      return;
    }
    const NodeId node = nodeFor({write.getValue(), index});
    const Element place = analysis_.locate({write.getView(), index});
    memory_[place] = node;
    const PointProgram::Output store{node, rootOf(place.value).getBuffer(),
                                     analysis_.addressOf(place)};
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
      node.host = rootOf(place.value).getBuffer();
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
      node.host = rootOf(place.value).getBuffer();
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
  const size_t rank = program.space.size();
  const size_t boundary = program.leading ? program.reducedLoops : rank - program.reducedLoops;
  for (size_t inner = 1; inner < rank; ++inner) {
    const size_t outer = inner - 1;
    if (inner == boundary || !canMerge(analysis, program, outer, inner)) continue;
    forEachIndex(program, [&](Polynomial& index, bool) {
      index = index.without([&](Atom atom) { return atom == IndexAnalysis::loopAtom(outer); });
    });
    program.space[inner] = program.space[inner] * program.space[outer];
    program.space[outer] = 1;
  }
}

/// With `unrolled` set, one point does that many iterations of the innermost loop.
PointProgram compose(IndexAnalysis& analysis, ArrayRef<Operation*> writes, int64_t unrolled) {
  PointProgram program;
  program.space = loopNestOf(analysis, writes.front()->getOperand(0)).second;
  Index index = IndexAnalysis::loopIndexes(program.space.size());
  if (unrolled > 0) program.space.pop_back();
  Composer composer(analysis, program);
  for (int64_t component = 0; component < std::max<int64_t>(unrolled, 1); ++component) {
    if (unrolled > 0) index.back() = component;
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

}  // namespace

PointProgram buildPointProgram(IndexAnalysis& analysis, ArrayRef<Operation*> writes,
                               function_ref<bool(Value)> unread) {
  PointProgram program = compose(analysis, writes, 0);
  // Vectors along a short axis would be nearly empty, so run them along the next one.
  if (program.reducedLoops == 0 && program.space.size() > 1) {
    const std::optional<int64_t> inner = program.space.back().asConstant();
    const bool isMerged = program.space.end()[-2] == 1;
    if (inner && *inner <= kShortAxis && !isMerged) program = compose(analysis, writes, *inner);
  }
  llvm::erase_if(program.outputs, [&](const auto& output) { return unread(output.buffer); });
  return program;
}

}  // namespace nf::transforms
