#include "transforms/reach.h"

#include "runtime/abi.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

class Reaches {
 public:
  Reaches(const IndexAnalysis& analysis, const Index& space, size_t outer)
      : analysis_(analysis), space_(space), outer_(outer) {}

  struct Reach {
    int64_t buffer;
    abi::Use use;
    Polynomial low;
    Polynomial high;
    Polynomial stride;
    Polynomial firstRow;
    Polynomial endRow;
  };
  std::vector<Reach> all;

  bool add(int64_t buffer, abi::Use use, const Polynomial& address, Type element) {
    const Reach whole{buffer, use, 0, bytesOf(dtypeOf(element)), 0, 0, space_[outer_]};
    for (const Atom atom : analysis_.varyingAtoms(address)) {
      const IndexAnalysis::Wrap* wrap = analysis_.wrapOf(atom);
      if (wrap == nullptr || !analysis_.dependsOnLoop(wrap->index, outer_)) continue;
      // A roll along the rows is two pieces.
      const Polynomial shift = analysis_.invariantPart(wrap->index);
      if (wrap->index - shift != Polynomial::of(IndexAnalysis::loopAtom(outer_))) return false;
      const Polynomial step = address.coefficientOf(atom);
      const Polynomial unwrapped = address + step * (wrap->index - Polynomial::of(atom));
      Reach before = whole;
      Reach after = whole;
      before.endRow = after.firstRow = wrap->extent - shift;
      return addLinear(before, unwrapped) && addLinear(after, unwrapped - step * wrap->extent);
    }
    return addLinear(whole, address);
  }

 private:
  bool addLinear(Reach reach, const Polynomial& address) {
    const Atom row = IndexAnalysis::loopAtom(outer_);
    const Polynomial inRow = address.without([&](Atom atom) { return atom == row; });
    const std::optional<Interval> range = analysis_.rangeOf(inRow, space_);
    if (!range || analysis_.dependsOnLoop(inRow, outer_)) return false;
    reach.low = range->first;
    reach.high = reach.high + range->last;
    reach.stride = address.coefficientOf(row);
    for (Reach& known : all) {
      if (known.buffer != reach.buffer || known.use != reach.use || known.stride != reach.stride ||
          known.firstRow != reach.firstRow || known.endRow != reach.endRow) {
        continue;
      }
      const std::optional<bool> startsLower = isAtMost(reach.low, known.low);
      const std::optional<bool> endsHigher = isAtMost(known.high, reach.high);
      if (!startsLower || !endsHigher) continue;
      if (*startsLower) known.low = reach.low;
      if (*endsHigher) known.high = reach.high;
      return true;
    }
    all.push_back(reach);
    return true;
  }

  std::optional<bool> isAtMost(const Polynomial& a, const Polynomial& b) const {
    if (analysis_.isNonNegative(b - a)) return true;
    return analysis_.isNonNegative(a - b) ? std::optional(false) : std::nullopt;
  }

  const IndexAnalysis& analysis_;
  const Index& space_;
  size_t outer_;
};

}  // namespace

SmallVector<Polynomial, 0> reachOf(const IndexAnalysis& analysis, const PointProgram& program,
                                   ArrayRef<Value> buffers) {
  const auto* outer = llvm::find_if(program.space, [](const Polynomial& n) { return n != 1; });
  const ArrayRef<Polynomial> space = program.space;
  const ArrayRef<Polynomial> kept = program.leading ? space.drop_front(program.reducedLoops)
                                                    : space.drop_back(program.reducedLoops);
  if (program.leading ? program.ordered || outer >= kept.begin() : outer >= kept.end()) return {};
  Reaches reaches(analysis, program.space, outer - program.space.begin());
  using enum abi::Use;
  const auto add = [&](Value buffer, abi::Use use, const Polynomial& address, Type element) {
    const Value* bound = llvm::find(buffers, buffer);
    return bound == buffers.end() || reaches.add(bound - buffers.begin(), use, address, element);
  };
  using Kind = PointProgram::Node::Kind;
  for (const PointProgram::Node& node : program.nodes) {
    if (node.kind == Kind::Gather || node.kind == Kind::Search ||
        (node.kind == Kind::Load && !add(node.host, Reads, node.indexes.front(), node.type))) {
      return {};
    }
  }
  for (PointProgram::Output output : program.outputs) {
    if (output.scatter) return {};
    const Type element =
        output.reduce ? output.reduce.getType().getElementType() : program.nodes[output.node].type;
    if (output.reduce && output.reduce.getKind() != Reduction::Scan) {
      for (const Polynomial& extent : kept) {
        output.address = output.address * extent +
                         Polynomial::of(IndexAnalysis::loopAtom(&extent - space.begin()));
      }
      output.address = output.address * bytesOf(dtypeOf(element));
    }
    const abi::Use use = output.reduce && program.leading ? WritesAtEnd : Writes;
    if (!add(output.buffer, use, output.address, element)) return {};
  }
  SmallVector<Polynomial, 0> words;
  for (const auto& [buffer, use, low, high, stride, firstRow, endRow] : reaches.all) {
    words.append({buffer, static_cast<int64_t>(use), low, high, stride, firstRow, endRow});
  }
  return words;
}

}  // namespace nf::transforms
