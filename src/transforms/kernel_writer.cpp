#include "transforms/kernel_writer.h"

#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;
using Node = PointProgram::Node;

constexpr int64_t kWidestBorder = 16;
constexpr int64_t kLeastInterior = 32;

class KernelWriter {
 public:
  KernelWriter(MLIRContext* context, const IndexAnalysis& analysis, const PointProgram& program)
      : analysis_(analysis),
        program_(program),
        location_(UnknownLoc::get(context)),
        indexes_(context),
        body_(context),
        values_(program.nodes.size()) {}

  WrittenKernel write() && {
    createKernel();
    const SmallVector<Value> results = emitResults();
    for (const PointProgram::Output& output : program_.outputs) {
      if (output.scatter) emit(output.offset);
    }
    for (auto [output, value] : llvm::zip(program_.outputs, results)) emitOutput(output, value);
    for (const auto& [value, load] : program_.passedOn) {
      if (values_[value] && values_[load]) {
        PassOnOp::create(body_, location_, values_[value], values_[load]);
      }
    }
    block_->getOperations().splice(block_->begin(), indexBlock_.getOperations());
    numberFootprints();
    return std::move(result_);
  }

 private:
  /// Addresses that differ by a constant share an anchor, and so a register.
  struct Anchor {
    Polynomial address;
    Value value;
  };
  struct Binding {
    Value argument;
    std::vector<Anchor> strides;
    std::vector<Anchor> anchors;
    int elementBytes = 0;
    bool isPointwise = true;  ///< It has just one address.
  };

  void createKernel() {
    const size_t rank = program_.space.size();
    const size_t firstReduced = program_.leading ? 0 : rank - program_.reducedLoops;
    auto block = std::make_unique<Block>();
    int reduced = 0;
    for (size_t loop = 0; loop < rank; ++loop) {
      // A kernel that reduces needs a loop for that, and one along its columns.
      const bool isNeeded = program_.reducedLoops > 0 &&
                            (loop + 1 == rank || loop + 1 == firstReduced + program_.reducedLoops);
      if (program_.space[loop] == 1 && !isNeeded) {
        atoms_[IndexAnalysis::loopAtom(loop)] = nullptr;
        continue;
      }
      reduced += loop >= firstReduced && loop < firstReduced + program_.reducedLoops ? 1 : 0;
      result_.extents.push_back(program_.space[loop]);
      atoms_[IndexAnalysis::loopAtom(loop)] = block->addArgument(body_.getIndexType(), location_);
    }
    result_.kernel = KernelOp::create(body_, location_, "kernel", result_.extents.size(), reduced,
                                      program_.leading, program_.ordered, program_.across);
    block_ = block.release();
    result_.kernel->getBodyRegion().push_back(block_);
    indexes_.setInsertionPointToEnd(&indexBlock_);
    body_.setInsertionPointToEnd(block_);
  }

  Value addConstant(std::variant<Polynomial, Value> source, Type type) {
    const size_t position = result_.extents.size() + result_.constants.size();
    result_.constants.push_back(std::move(source));
    return block_->insertArgument(position, type, location_);
  }
  Value addSize(const Polynomial& size) { return addConstant(size, body_.getIndexType()); }

  Binding& bind(Value buffer) {
    Binding& binding = bindings_[buffer];
    if (!binding.argument) {
      result_.buffers.push_back(buffer);
      binding.argument = block_->addArgument(buffer.getType(), location_);
    }
    return binding;
  }

  /// For a buffer that is not touched at one address for each point.
  Value bindLoosely(Value buffer) {
    Binding& binding = bind(buffer);
    binding.isPointwise = false;
    return binding.argument;
  }

  void emitOutput(PointProgram::Output output, Value value) {
    if (output.reduce) {
      const Value address = output.reduce.getKind() == Reduction::Scan
                                ? emitAddress(output.buffer, output.address, value.getType())
                                : Value();
      AccumulateOp::create(body_, location_, output.reduce.getFunctionAttr(), value,
                           bindLoosely(output.buffer), address, output.reduce.getStepAttr());
    } else if (output.scatter) {
      const Type element = elementTypeOf(output.scatter.getView().getType());
      const Value address = emitAddress(output.buffer, output.address, element);
      UpdateAtOp::create(body_, location_, output.scatter.getFunction(), value,
                         bindLoosely(output.buffer), address, emit(output.offset), element);
    } else {
      const Value address = emitAddress(output.buffer, output.address, value.getType());
      const auto store =
          StoreOp::create(body_, location_, value, bind(output.buffer).argument, address);
      if (output.isCold) store->setAttr(kColdAttribute, body_.getUnitAttr());
    }
  }

  Value sum(Value a, Value b) { return arith::AddIOp::create(indexes_, location_, a, b); }
  Value isLess(Value a, Value b) {
    return arith::CmpIOp::create(indexes_, location_, arith::CmpIPredicate::slt, a, b);
  }

  Value emitAtom(Atom atom) {
    if (auto found = atoms_.find(atom); found != atoms_.end()) return found->second;
    const IndexAnalysis::Wrap& wrap = *analysis_.wrapOf(atom);
    const Value index = emitIndex(wrap.index);
    const Value extent = addSize(wrap.extent);
    const Value isInside = isLess(index, extent);
    const Value beyond = arith::SubIOp::create(indexes_, location_, index, extent);
    return atoms_[atom] = arith::SelectOp::create(indexes_, location_, isInside, index, beyond);
  }

  /// `strides` has the arguments for the factors that earlier indexes of the same kind used.
  Value emitIndex(const Polynomial& index, std::vector<Anchor>& strides) {
    Value result = addSize(analysis_.invariantPart(index));
    for (const Atom atom : analysis_.varyingAtoms(index)) {
      const Value position = emitAtom(atom);
      if (!position) continue;
      const Polynomial factor = index.coefficientOf(atom);
      auto stride = llvm::find_if(strides, [&](const Anchor& a) { return a.address == factor; });
      if (stride == strides.end()) {
        const std::optional<int64_t> known = factor.asConstant();
        stride = strides.insert(
            stride, {factor, known ? indexConstant(indexes_, *known) : addSize(factor)});
      }
      result = sum(result, arith::MulIOp::create(indexes_, location_, position, stride->value));
    }
    return result;
  }
  Value emitIndex(const Polynomial& index) {
    std::vector<Anchor> strides;
    return emitIndex(index, strides);
  }

  Value emitAddress(Value buffer, const Polynomial& address, Type element) {
    Binding& binding = bind(buffer);
    const int bytes = bytesOf(dtypeOf(element));
    binding.isPointwise &= binding.anchors.empty() || (binding.anchors.front().address == address &&
                                                       binding.elementBytes == bytes);
    binding.elementBytes = bytes;
    for (const Anchor& anchor : binding.anchors) {
      if (const std::optional<int64_t> distance = (address - anchor.address).asConstant()) {
        return *distance == 0 ? anchor.value
                              : sum(anchor.value, indexConstant(indexes_, *distance));
      }
    }
    return binding.anchors.emplace_back(Anchor{address, emitIndex(address, binding.strides)}).value;
  }

  Value emitCondition(ArrayRef<Polynomial> tests) {
    Value all;
    for (const Polynomial& test : tests) {
      auto known = llvm::find_if(tests_, [&](const Anchor& a) { return a.address == test; });
      if (known == tests_.end()) {
        const Value index = emitIndex(test);
        known = tests_.insert(known, {test, isLess(index, indexConstant(indexes_, 0))});
        if (hasInterior_ && isBorder(test))
          known->value.getDefiningOp()->setAttr(kBorderAttribute, body_.getUnitAttr());
      }
      all = all ? arith::AndIOp::create(indexes_, location_, all, known->value) : known->value;
    }
    return all;
  }

  /// Whether the test fails only within a few points of an end of the nest.
  bool isBorder(const Polynomial& test) const {
    const std::optional<Interval> range = analysis_.rangeOf(test, program_.space);
    return range && range->last.asConstant() && range->last.constantTerm() < kWidestBorder &&
           range->first.asConstant().value_or(-kLeastInterior) <= -kLeastInterior;
  }

  using Emit = function_ref<SmallVector<Value>(bool isThen)>;
  ValueRange emitBranch(TypeRange types, ArrayRef<Polynomial> tests, Emit side) {
    auto branch = scf::IfOp::create(body_, location_, types, emitCondition(tests), true);
    for (Region& region : branch->getRegions()) {
      const OpBuilder::InsertionGuard guard(body_);
      body_.setInsertionPointToEnd(&region.front());
      const std::vector<Value> outside = values_;
      scf::YieldOp::create(body_, location_, side(region.getRegionNumber() == 0));
      values_ = outside;
    }
    return branch.getResults();
  }

  /// Where pieces reach nearly everywhere, as in the adjoint of a stencil, the interior gets
  /// straight code of its own.
  SmallVector<Value> emitResults() {
    const auto all = [&](bool isInterior) {
      isInterior_ = isInterior;
      return llvm::map_to_vector(program_.outputs,
                                 [&](const auto& output) { return emit(output.node); });
    };
    SmallVector<Polynomial, 0> borders;
    int choices = 0;
    for (const Node& node : program_.nodes) {
      if (node.kind != Node::Kind::Choice) continue;
      const auto own =
          llvm::filter_to_vector<0>(node.indexes, [&](auto& test) { return isBorder(test); });
      choices += own.size() == node.indexes.size() ? 1 : 0;
      llvm::copy_if(own, std::back_inserter(borders),
                    [&](auto& test) { return !llvm::is_contained(borders, test); });
    }
    if (choices == 0) return all(false);
    hasInterior_ = true;
    const auto types = llvm::map_to_vector(
        program_.outputs, [&](const auto& output) { return program_.nodes[output.node].type; });
    const ValueRange results = emitBranch(types, borders, all);
    results.front().getDefiningOp()->setAttr(kBorderAttribute, body_.getUnitAttr());
    return results;
  }

  Value emitChoice(const Node& node) {
    const auto tests = llvm::filter_to_vector<0>(
        node.indexes, [&](auto& test) { return !(isInterior_ && isBorder(test)); });
    if (tests.empty()) return emit(node.operands.front());
    return emitBranch(node.type, tests, [&](bool isThen) {
      return SmallVector<Value>{emit(node.operands[isThen ? 0 : 1])};
    })[0];
  }

  Value emit(PointProgram::NodeId id) {
    if (!values_[id]) {
      const Value value = emit(program_.nodes[id]);
      values_[id] = value;
    }
    return values_[id];
  }

  Value emit(const Node& node) {
    switch (node.kind) {
      case Node::Kind::Load: {
        const Value address = emitAddress(node.host, node.indexes.front(), node.type);
        return LoadOp::create(body_, location_, node.type, bind(node.host).argument, address);
      }
      case Node::Kind::Gather: {
        const Value offset = emit(node.operands.front());
        const Value address = emitAddress(node.host, node.indexes.front(), node.type);
        return LoadAtOp::create(body_, location_, node.type, bindLoosely(node.host), address,
                                offset);
      }
      case Node::Kind::Search: {
        const Value key = emit(node.operands.front());
        const auto sizes =
            llvm::map_to_vector(node.indexes, [&](const Polynomial& n) { return addSize(n); });
        return BisectOp::create(body_, location_, node.type, bindLoosely(node.host), sizes[0],
                                sizes[1], sizes[2], key, node.right);
      }
      case Node::Kind::Scalar: {
        Value& argument = scalars_[node.host];
        if (!argument) argument = addConstant(node.host, node.type);
        return argument;
      }
      case Node::Kind::Position:
        return PositionOp::create(body_, location_, node.type, emitIndex(node.indexes.front()));
      case Node::Kind::Map: {
        SmallVector<Value, 3> inputs;
        for (const PointProgram::NodeId operand : node.operands) inputs.push_back(emit(operand));
        return MapOp::create(body_, location_, node.type, node.function, inputs);
      }
      case Node::Kind::Choice: return emitChoice(node);
      case Node::Kind::Undefined: break;
    }
    return UndefinedOp::create(body_, location_, node.type, ValueRange());
  }

  /// A buffer's footprint is the position of the first one that is touched just as it is.
  void numberFootprints() {
    for (const Value buffer : result_.buffers) {
      const Binding& own = bindings_[buffer];
      const auto* first = llvm::find_if(result_.buffers, [&](Value candidate) {
        const Binding& other = bindings_[candidate];
        return own.isPointwise && other.isPointwise && other.elementBytes == own.elementBytes &&
               other.anchors.front().address == own.anchors.front().address;
      });
      result_.footprints.push_back(
          own.isPointwise ? static_cast<int32_t>(first - result_.buffers.begin()) : -1);
    }
  }

  const IndexAnalysis& analysis_;
  const PointProgram& program_;
  Location location_;
  WrittenKernel result_;
  Block* block_ = nullptr;
  /// Index arithmetic goes first, outside every branch.
  Block indexBlock_;
  OpBuilder indexes_;
  OpBuilder body_;
  std::vector<Value> values_;
  /// Null for a loop of extent 1, whose index is 0.
  llvm::DenseMap<Atom, Value> atoms_;
  llvm::DenseMap<Value, Value> scalars_;
  llvm::DenseMap<Value, Binding> bindings_;
  std::vector<Anchor> tests_;
  bool hasInterior_ = false;
  bool isInterior_ = false;
};

}  // namespace

WrittenKernel writeKernel(MLIRContext* context, const IndexAnalysis& analysis,
                          const PointProgram& program) {
  return KernelWriter(context, analysis, program).write();
}

}  // namespace nf::transforms
