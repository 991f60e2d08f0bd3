#include <map>
#include <unordered_map>

#include "dialect/builders.h"
#include "dialect/content_hash.h"
#include "dialect/overlap.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "transforms/kernel_writer.h"
#include "transforms/passes.h"

namespace nf::transforms {
namespace {

using namespace mlir;
using namespace ir;

std::string nameByContents(KernelOp kernel) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  return "k" + contentHash(text);
}

class Outliner {
 public:
  explicit Outliner(func::FuncOp function)
      : function_(function),
        kernels_(function->getParentOp()),
        builder_(function.front().getTerminator()) {}

  void run() {
    std::map<int64_t, SmallVector<Operation*>> groups;
    for (Operation& op : function_.front()) {
      if (!isStatement(&op)) continue;
      const auto number = op.getAttrOfType<IntegerAttr>(kGroupAttribute);
      groups[number ? number.getInt() : std::ssize(groups)].push_back(&op);
    }
    for (const auto& [number, statements] : groups) {
      for (Operation* statement : statements) {
        for (const Access& access : footprintOf(analysis_, statement).accesses) {
          lastGroup_[access.buffer] = number;
        }
      }
    }
    for (const Value result : function_.front().getTerminator()->getOperands()) {
      lastGroup_.erase(result);
    }
    for (const auto& [number, statements] : groups) {
      if (auto swap = dyn_cast<SwapOp>(statements.front())) {
        SwapOp::create(builder_, swap.getLoc(), swap.getFirst(), swap.getSecond());
      } else if (auto matmul = dyn_cast<MatmulOp>(statements.front())) {
        callMatmul(matmul);
      } else {
        dispatch(number, llvm::map_to_vector(statements, llvm::CastTo<WriteOp>));
      }
    }
    for (const auto& [number, statements] : groups) {
      for (Operation* statement : statements) statement->erase();
    }
    eraseDeadOperations(function_.front());
  }

 private:
  Value hostValueOf(const Polynomial& size) {
    if (auto found = sizes_.find(size); found != sizes_.end()) return found->second;
    const Location location = builder_.getUnknownLoc();
    Value total;
    for (const Polynomial::Term& term : size.terms()) {
      Value product = term.coefficient == 1 && !term.atoms.empty()
                          ? Value()
                          : indexConstant(builder_, term.coefficient);
      for (const Atom atom : term.atoms) {
        const Value factor = analysis_.hostValueOf(atom);
        product = product ? arith::MulIOp::create(builder_, location, product, factor) : factor;
      }
      total = total ? arith::AddIOp::create(builder_, location, total, product) : product;
    }
    return sizes_[size] = total ? total : indexConstant(builder_, 0);
  }

  void dispatch(int64_t group, ArrayRef<WriteOp> writes) {
    const PointProgram program = buildPointProgram(analysis_, writes, [&](Value buffer) {
      return isOwned(buffer) && lastGroup_.lookup_or(buffer, -1) == group;
    });
    if (program.outputs.empty()) return;
    WrittenKernel written = writeKernel(builder_.getContext(), analysis_, program);
    const std::string name = nameByContents(*written.kernel);
    if (kernels_.lookup(name) == nullptr) {
      written.kernel->setSymName(name);
      kernels_.insert(written.kernel.release());
    }
    SmallVector<Value> extents;
    for (const Polynomial& extent : written.extents) extents.push_back(hostValueOf(extent));
    SmallVector<Value> constants;
    for (const auto& constant : written.constants) {
      const auto* size = std::get_if<Polynomial>(&constant);
      constants.push_back(size != nullptr ? hostValueOf(*size) : std::get<Value>(constant));
    }
    DispatchOp::create(builder_, writes.front()->getLoc(), name, extents, constants,
                       written.buffers, written.footprints);
  }

  void callMatmul(MatmulOp matmul) {
    SmallVector<Value> constants = analysis_.extentValuesOf(matmul.getA());
    constants.push_back(analysis_.extentValuesOf(matmul.getB()).back());
    const size_t rank = constants.size() - 1;
    SmallVector<Value> buffers;
    for (const Value view : matmul->getOperands()) {
      const Access access = accessTo(analysis_, view, false);
      const Polynomial address = analysis_.addressOf(access.element);
      buffers.push_back(access.buffer);
      constants.push_back(hostValueOf(analysis_.invariantPart(address)));
      for (size_t axis = 0; axis < rank; ++axis) {
        constants.push_back(hostValueOf(address.coefficientOf(IndexAnalysis::loopAtom(axis))));
      }
    }
    CallMatmulOp::create(builder_, matmul.getLoc(), elementTypeOf(matmul.getOut().getType()),
                         rank - 2, constants, buffers);
  }

  struct Hash {
    size_t operator()(const Polynomial& size) const { return hash_value(size); }
  };

  func::FuncOp function_;
  SymbolTable kernels_;
  OpBuilder builder_;
  IndexAnalysis analysis_;
  /// The last group to touch each buffer that is not returned.
  llvm::DenseMap<Value, int64_t> lastGroup_;
  std::unordered_map<Polynomial, Value, Hash> sizes_;
};

}  // namespace

void outlineKernels(func::FuncOp function) { Outliner(function).run(); }

}  // namespace nf::transforms
