// The loops, branches and calls of a `ProgramBuilder`.

#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "staging/program_builder.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;

void ProgramBuilder::enter(BlockId block) {
  forgetFacts();
  open_.push_back(block);
  builder_.setInsertionPointToEnd(scopes_[block].block);
}

void ProgramBuilder::leave() {
  forgetFacts();
  open_.pop_back();
  builder_.setInsertionPointToEnd(scopes_[open_.back()].block);
}

std::pair<ProgramBuilder::BlockId, ValueIds> ProgramBuilder::beginBlock(
    const ValueIds& carried, std::optional<Extent> count) {
  auto block = std::make_unique<Block>();
  ValueIds arguments;
  if (count) {
    arguments.push_back(
        add(block->addArgument(builder_.getIndexType(), location_),
            {.kind = AtomInfo::Kind::Counter, .a = polynomialOf(*count), .least = 0}));
  }
  for (const ValueId id : carried) {
    const Value model = entries_[id].value;
    arguments.push_back(
        add(block->addArgument(model ? model.getType() : builder_.getIndexType(), location_)));
  }
  Block* pointer = block.get();
  scopes_.push_back({std::move(block), pointer, count, location_});
  const auto id = static_cast<BlockId>(scopes_.size() - 1);
  enter(id);
  return {id, arguments};
}

ValueId ProgramBuilder::undefined(ValueType type) {
  return add(UndefinedOp::create(builder_, location_, typeOf(type), ValueRange()));
}

void ProgramBuilder::close(BlockId block, const ValueIds& results) {
  enter(block);
  scf::YieldOp::create(builder_, location_, operandsOf(results));
  leave();
}

ValueIds ProgramBuilder::makeIf(const Scalar& condition, BlockId then, const ValueIds& thenResults,
                                BlockId otherwise, const ValueIds& otherResults) {
  close(then, thenResults);
  close(otherwise, otherResults);
  const TypeRange types = scopes_[then].block->back().getOperandTypes();
  if (types != scopes_[otherwise].block->back().getOperandTypes()) {
    throw std::logic_error("the sides of a branch give different types");
  }
  auto op = scf::IfOp::create(builder_, location_, types, valueOf(condition), false, false);
  op.getThenRegion().push_back(scopes_[then].detached.release());
  op.getElseRegion().push_back(scopes_[otherwise].detached.release());
  return addAll(op.getResults());
}

ValueIds ProgramBuilder::makeLoop(BlockId body, const ValueIds& initial, const ValueIds& next,
                                  const std::optional<Scalar>& goOn) {
  const std::optional<Extent> count = scopes_[body].count;
  Block* block = scopes_[body].block;
  SmallVector<Value> inits = operandsOf(initial);
  const Value zero = indexOf(idOf(Extent(0)));
  const Value one = indexOf(idOf(Extent(1)));
  const Value end = count ? indexOf(idOf(*count)) : Value();
  enter(body);
  SmallVector<Value> carried = operandsOf(next);
  if (ValueRange(carried).getTypes() != ValueRange(inits).getTypes()) {
    throw std::logic_error("a loop changes the types that it carries");
  }
  if (!goOn) {
    scf::YieldOp::create(builder_, location_, carried);
    leave();
    auto loop = scf::ForOp::create(builder_, scopes_[body].start, zero, end, one, inits);
    loop.getRegion().getBlocks().clear();
    loop.getRegion().push_back(scopes_[body].detached.release());
    return addAll(loop.getResults());
  }

  Value condition = valueOf(*goOn);
  if (count) {
    const Value counter = arith::AddIOp::create(builder_, location_, block->getArgument(0), one);
    condition = map(Elementwise::LogicalAnd,
                    {condition, map(Elementwise::Less, {counter, end}, DType::Bool)}, DType::Bool);
    carried.insert(carried.begin(), counter);
    inits.insert(inits.begin(), zero);
  }
  scf::ConditionOp::create(builder_, location_, condition, carried);
  leave();
  auto loop = scf::WhileOp::create(builder_, location_, ValueRange(inits).getTypes(), inits);
  loop.getBefore().push_back(scopes_[body].detached.release());
  Block& after = loop.getAfter().emplaceBlock();
  after.addArguments(loop.getResultTypes(), SmallVector<Location>(inits.size(), location_));
  OpBuilder forward = OpBuilder::atBlockEnd(&after);
  scf::YieldOp::create(forward, location_, after.getArguments());
  return addAll(loop.getResults().drop_front(count ? 1 : 0));
}

ValueIds ProgramBuilder::callback(int32_t site, const ValueIds& inputs,
                                  const std::vector<ValueType>& results, int32_t fresh,
                                  CallEffect effect) {
  forgetFacts();
  SmallVector<Type> types;
  for (const ValueType type : results) types.push_back(typeOf(type));
  return addAll(CallbackOp::create(builder_, location_, types, site, operandsOf(inputs), fresh,
                                   static_cast<uint32_t>(effect))
                    .getResults());
}

int32_t ProgramBuilder::defer(int32_t site, const ValueIds& inputs, int32_t pendingWord) {
  const int32_t first = takeWords(static_cast<int32_t>(inputs.size()));
  DeferOp::create(builder_, location_, site, operandsOf(inputs), pendingWord, first);
  return first;
}

std::optional<ValueId> ProgramBuilder::callC(Extent address, const ValueIds& inputs,
                                             std::optional<DType> result) {
  forgetFacts();
  const Value function = indexOf(idOf(address));
  auto call = CallCOp::create(builder_, location_, result ? typeOf(*result) : Type(), function,
                              operandsOf(inputs));
  return result ? std::optional(add(call.getResult())) : std::nullopt;
}

}  // namespace nf::staging
