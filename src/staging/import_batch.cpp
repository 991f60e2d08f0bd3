#include "staging/import_batch.h"

#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "staging/statement_writer.h"

namespace nf::staging {
namespace {

using namespace mlir;
using namespace ir;

class Importer : StatementWriter {
 public:
  Importer(ModuleOp module, Batch& batch) : StatementWriter(module.getContext()), batch_(batch) {
    builder_.setInsertionPointToEnd(module.getBody());
    function_ =
        func::FuncOp::create(builder_, location_, "batch", builder_.getFunctionType({}, {}));
    block_ = function_.addEntryBlock();
    builder_.setInsertionPointToEnd(block_);
  }

  void run() {
    for (size_t i = 0; i < batch_.sizeCount() + batch_.otherNumberCount(); ++i) {
      block_->addArgument(builder_.getIndexType(), location_);
    }
    std::vector<Statement> statements;
    statements.reserve(batch_.statements().size());
    const auto generalize = [](View& view) { view = Batch::generalized(view).value_or(view); };
    for (const Statement* given : batch_.statements()) {
      Statement& statement = statements.emplace_back(*given);
      generalize(statement.destination);
      for (Operand& operand : statement.operands()) {
        generalize(operand.view);
        if (operand.isScalar()) {
          scalars_[&operand] = block_->addArgument(typeOf(operand.dtype()), location_);
        }
      }
    }
    SmallVector<Value> results;
    for (const Batch::BufferUse& use : batch_.buffers()) {
      buffers_.push_back(importBuffer(use));
      if (use.survives && !use.pinned) results.push_back(buffers_.back());
    }
    for (auto [number, statement] : llvm::enumerate(statements)) {
      location_ = FileLineColLoc::get(builder_.getContext(), "", number, 0);
      write(statement);
    }
    func::ReturnOp::create(builder_, location_, results);

    function_.setType(builder_.getFunctionType(block_->getArgumentTypes(), ValueRange(results)));
    SmallVector<DictionaryAttr> attributes(block_->getNumArguments());
    std::fill_n(attributes.begin(), batch_.sizeCount(),
                builder_.getDictionaryAttr(builder_.getNamedAttr(
                    kLeastAttribute, builder_.getI64IntegerAttr(Batch::kLeastSize))));
    function_.setAllArgAttrs(attributes);
  }

 private:
  Value valueOf(Size size) {
    const std::pair key(size.argument, size.constant);
    if (auto found = sizes_.find(key); found != sizes_.end()) return found->second;
    if (size.argument == Size::kConstant)
      return sizes_[key] = indexConstant(builder_, size.constant);
    const Value argument = block_->getArgument(size.argument);
    if (size.constant == 0) return argument;
    const Value shift = valueOf({Size::kConstant, size.constant});
    return sizes_[key] = arith::AddIOp::create(builder_, location_, argument, shift);
  }
  Value otherNumber(Size size) {
    if (size.argument != Size::kConstant) size.argument += static_cast<int32_t>(batch_.sizeCount());
    return valueOf(size);
  }

  Value numberOf(Extent number, Role role) override {
    if (role == Role::Step) return otherNumber(batch_.step(number));
    return valueOf(role == Role::Start ? batch_.start(number) : batch_.extent(number));
  }
  Value bytesValueOf(Extent bytes, DType dtype) override {
    return otherNumber(batch_.bytes(bytes, dtype));
  }
  Value bufferOf(const Buffer& buffer) override { return buffers_[buffer.marks.number]; }
  Value scalarOf(const Operand& operand) override { return scalars_[&operand]; }

  Value importBuffer(const Batch::BufferUse& use) {
    const Type type = builder_.getType<BufferType>();
    const Value argument = use.stored ? block_->addArgument(type, location_) : Value();
    if (use.pinned) return argument;
    const Value bytes = bytesIn(use.buffer->layout);
    if (use.stored) return TakeOp::create(builder_, location_, type, argument, bytes);
    return AllocOp::create(builder_, location_, type, bytes);
  }

  Batch& batch_;
  func::FuncOp function_;
  Block* block_;
  SmallVector<Value> buffers_;
  llvm::DenseMap<const Operand*, Value> scalars_;
  llvm::DenseMap<std::pair<int32_t, int32_t>, Value> sizes_;
};

}  // namespace

OwningOpRef<ModuleOp> importBatch(MLIRContext& context, Batch& batch) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  Importer(*module, batch).run();
  return module;
}

}  // namespace nf::staging
