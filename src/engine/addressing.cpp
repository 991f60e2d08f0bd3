#include "engine/addressing.h"

#include "dialect/builders.h"
#include "dialect/content_hash.h"
#include "dialect/threads.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace nf::engine {
namespace {

using namespace mlir;
using namespace ir;
using Kind = Addressing::Node::Kind;

/// The offset that data gives an access, if that can be worked out beforehand.
Value offsetOf(Operation& op) {
  auto kernel = dyn_cast<KernelOp>(op.getParentOp());
  if (!kernel || (kernel.getOrdered() && !kernel.getOps<StoreOp>().empty())) return {};
  if (auto load = dyn_cast<LoadAtOp>(op)) return load.getOffset();
  if (auto update = dyn_cast<UpdateAtOp>(op)) return update.getOffset();
  return {};
}

void addInspector(KernelOp original, Addressing& addressing) {
  OwningOpRef<KernelOp> kernel = original.clone();
  Block& body = *kernel->getBody();
  const Location location = kernel->getLoc();
  OpBuilder builder = OpBuilder::atBlockEnd(&body);
  const SmallVector<Operation*> writes = llvm::filter_to_vector(
      llvm::make_pointer_range(body), llvm::IsaPred<StoreOp, UpdateAtOp, AccumulateOp, PassOnOp>);
  for (const Value offset : llvm::map_to_vector(body, offsetOf)) {
    if (!offset) continue;
    for (const Reduction kind : {Reduction::Min, Reduction::Max}) {
      AccumulateOp::create(builder, location, builder.getStringAttr(infoOf(kind).name), offset,
                           body.addArgument(builder.getType<BufferType>(), location), Value(),
                           nullptr);
    }
  }
  for (Operation* write : writes) write->erase();
  eraseDeadOperations(body);
  kernel->walk([](Operation* op) { op->removeAttr(kBorderAttribute); });
  for (size_t loop = 0; loop < kernel->getRank(); ++loop) {
    if (!body.getArgument(loop).use_empty()) addressing.loopsOfOffsets.push_back(loop);
  }
  if (kernel->getRank() == 0) body.insertArgument(0U, builder.getIndexType(), location);
  kernel->setRank(std::max(kernel->getRank(), 1U));
  kernel->setLoops(kernel->getRank());
  kernel->setLeading(false);
  kernel->setOrdered(false);
  kernel->setAcross(false);
  kernel->setSymName("k" + contentHash(textOf(*kernel)));
  addressing.inspector = textOf(*kernel);
}

class Reader {
 public:
  explicit Reader(KernelOp kernel) {
    int64_t word = 0;
    int32_t buffer = 0;
    for (const BlockArgument argument : kernel.getBody()->getArguments()) {
      if (isa<BufferType>(argument.getType())) {
        buffers_[argument] = buffer++;
        continue;
      }
      if (argument.getType().isIndex())
        nodes_[argument] = add({word < kernel.getRank() ? Kind::Loop : Kind::Constant, word});
      word += wordsOf(dtypeOf(argument.getType()));
    }
    read(*kernel.getBody(), Addressing::kNone);
    if (result.lookups > 0) addInspector(kernel, result);
  }

  Addressing result;

 private:
  int64_t add(const Addressing::Node& node) {
    result.nodes.push_back(node);
    return std::ssize(result.nodes) - 1;
  }

  void read(Block& block, int64_t guard) {
    for (Operation& op : block) {
      if (auto branch = dyn_cast<scf::IfOp>(op)) {
        const int64_t holds = nodes_.lookup(branch.getCondition());
        for (const auto& [side, test] : {std::pair(branch.thenBlock(), holds),
                                         {branch.elseBlock(), add({Kind::Not, holds})}}) {
          read(*side, guard == Addressing::kNone ? test : add({Kind::And, guard, test}));
        }
      } else if (isa<arith::ArithDialect>(op.getDialect())) {
        readArithmetic(op);
      } else {
        readAccess(op, guard);
      }
    }
  }

  void readArithmetic(Operation& op) {
    Addressing::Node node{llvm::TypeSwitch<Operation*, Kind>(&op)
                              .Case([](arith::AddIOp) { return Kind::Add; })
                              .Case([](arith::SubIOp) { return Kind::Subtract; })
                              .Case([](arith::MulIOp) { return Kind::Multiply; })
                              .Case([](arith::CmpIOp) { return Kind::Less; })
                              .Case([](arith::AndIOp) { return Kind::And; })
                              .Case([](arith::SelectOp) { return Kind::Select; })
                              .Default(Kind::Literal)};
    if (auto constant = dyn_cast<arith::ConstantIndexOp>(op)) node.a = constant.value();
    for (auto [field, operand] : llvm::zip(std::array{&node.a, &node.b, &node.c}, op.getOperands()))
      *field = nodes_.lookup(operand);
    nodes_[op.getResult(0)] = add(node);
  }

  void readAccess(Operation& op, int64_t guard) {
    const auto note = [&](Value buffer, bool writes, Type element, Value address) {
      result.accesses.push_back({buffers_.lookup(buffer), writes, dtypeOf(element),
                                 address ? nodes_.lookup(address) : Addressing::kNone, guard,
                                 offsetOf(op) ? result.lookups++ : Addressing::kNone});
    };
    if (const ElementAccess access(&op); access.buffer)
      note(access.buffer, isa<StoreOp>(op), access.type, access.address);
    if (isa<LoadAtOp, BisectOp>(op))
      note(op.getOperand(0), false, op.getResult(0).getType(),
           offsetOf(op) ? op.getOperand(1) : nullptr);
    if (auto update = dyn_cast<UpdateAtOp>(op)) {
      const Type element = update.getElementType();
      note(update.getBuffer(), true, element, offsetOf(op) ? update.getAddress() : nullptr);
      result.scatter = {buffers_.lookup(update.getBuffer()), dtypeOf(element),
                        elementwiseNamed(update.getFunction()) == Elementwise::Add &&
                            update.getValue().getType() == element};
    }
    auto accumulate = dyn_cast<AccumulateOp>(op);
    if (!accumulate) return;
    const Type term = accumulate.getValue().getType();
    if (accumulate.getAddress())
      return note(accumulate.getBuffer(), true, term, accumulate.getAddress());
    const Reduction kind = accumulate.getKind();
    result.results.push_back({buffers_.lookup(accumulate.getBuffer()),
                              infoOf(kind).givesPosition ? DType::Int64 : dtypeOf(term), kind});
  }

  llvm::DenseMap<Value, int64_t> nodes_;
  llvm::DenseMap<Value, int32_t> buffers_;
};

}  // namespace

Addressing addressingOf(KernelOp kernel) { return Reader(kernel).result; }

}  // namespace nf::engine
