#include "codegen/control_flow.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace nf::codegen {

using namespace mlir;

namespace {

SmallVector<Value> valuesOf(const Nums& nums) {
  SmallVector<Value> values;
  for (const Num& num : nums) {
    values.push_back(num.value());
    if (isComplex(num.dtype())) values.push_back(num.im().value());
  }
  return values;
}

Block* newBlock(OpBuilder& builder) { return &builder.getBlock()->getParent()->emplaceBlock(); }

/// Gives `block` an argument like each of `models`.
Nums addArguments(Block* block, const Nums& models) {
  Nums arguments;
  for (const Num& model : models) {
    arguments.push_back(model.eachPart([&](const Num& part) {
      return Num(part.builder(), part.dtype(),
                 block->addArgument(part.value().getType(), part.builder().getUnknownLoc()));
    }));
  }
  return arguments;
}

void branchOn(const Num& condition, Block* then, Block* otherwise, Expect expect) {
  OpBuilder& builder = condition.builder();
  auto test =
      LLVM::CondBrOp::create(builder, builder.getUnknownLoc(), condition.value(), then, otherwise);
  if (expect == Expect::Otherwise)
    test.setBranchWeightsAttr(builder.getDenseI32ArrayAttr({1, 2000}));
}

void jump(OpBuilder& builder, Block* target, const Nums& arguments) {
  LLVM::BrOp::create(builder, builder.getUnknownLoc(), valuesOf(arguments), target);
}

/// Calls `name`, which `define` fills in if the module does not have it yet.
Num call(StringRef name, const Nums& arguments, function_ref<void(LLVM::LLVMFuncOp)> define) {
  OpBuilder& builder = arguments.front().builder();
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(module.getBody());
    const Type type = arguments.front().value().getType();
    function = LLVM::LLVMFuncOp::create(
        builder, builder.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(type, SmallVector<Type>(arguments.size(), type)));
    define(function);
  }
  return {builder, arguments.front().dtype(),
          LLVM::CallOp::create(builder, builder.getUnknownLoc(), function, valuesOf(arguments))
              .getResult()};
}

}  // namespace

Num callLibrary(StringRef name, const Nums& arguments) {
  const Num& first = arguments.front();
  const std::string symbol = (name + (first.dtype() == DType::Float32 ? "f" : "")).str();
  if (first.lanes() == 1) return call(symbol, arguments, [](LLVM::LLVMFuncOp) {});

  OpBuilder& builder = first.builder();
  const Location location = builder.getUnknownLoc();
  const std::string wrapper = symbol + ".lanes" + std::to_string(first.lanes());
  return call(wrapper, arguments, [&](LLVM::LLVMFuncOp function) {
    function.setLinkage(LLVM::Linkage::Internal);
    function.setNoInline(true);
    Block* entry = function.addEntryBlock(builder);
    builder.setInsertionPointToEnd(entry);
    const auto eachLane = [&](const Num& lane, const Nums& result) -> Nums {
      Nums scalars;
      for (const Value vector : entry->getArguments()) {
        scalars.emplace_back(
            builder, first.dtype(),
            LLVM::ExtractElementOp::create(builder, location, vector, lane.value()));
      }
      const Value scalar = callLibrary(name, scalars).value();
      return {Num(builder, first.dtype(),
                  LLVM::InsertElementOp::create(builder, location, result[0].value(), scalar,
                                                lane.value()))};
    };
    const Num zero = Num::integer(builder, 0);
    const Nums result =
        forLoop(zero, zero.constant(first.lanes()), 1, {first.constant(0)}, eachLane);
    LLVM::ReturnOp::create(builder, location, result[0].value());
  });
}

Nums whileLoop(const Nums& initial, function_ref<Num(const Nums&)> condition,
               function_ref<Nums(const Nums&)> body) {
  OpBuilder& builder = initial.front().builder();
  Block* header = newBlock(builder);
  jump(builder, header, initial);
  builder.setInsertionPointToEnd(header);
  const Nums carried = addArguments(header, initial);
  const Num goOn = condition(carried);
  Block* test = builder.getBlock();
  Block* inside = newBlock(builder);
  builder.setInsertionPointToEnd(inside);
  jump(builder, header, body(carried));
  Block* after = newBlock(builder);
  builder.setInsertionPointToEnd(test);
  LLVM::CondBrOp::create(builder, builder.getUnknownLoc(), goOn.value(), inside, after);
  builder.setInsertionPointToEnd(after);
  return carried;
}

Nums forLoop(const Num& first, const Num& last, const Num& step, const Nums& initial,
             function_ref<Nums(const Num&, const Nums&)> body) {
  Nums carried = initial;
  carried.push_back(first);
  return whileLoop(
      carried, [&](const Nums& state) { return state.back() < last; },
      [&](Nums state) {
        const Num index = state.pop_back_val();
        state = body(index, state);
        state.push_back(index + step);
        return state;
      });
}

Nums branch(const Num& condition, function_ref<Nums()> then, function_ref<Nums()> otherwise,
            Expect expect) {
  OpBuilder& builder = condition.builder();
  Block* thenBlock = newBlock(builder);
  Block* otherBlock = newBlock(builder);
  branchOn(condition, thenBlock, otherBlock, expect);
  Block* after = newBlock(builder);
  builder.setInsertionPointToEnd(thenBlock);
  const Nums results = then();
  jump(builder, after, results);
  builder.setInsertionPointToEnd(otherBlock);
  jump(builder, after, otherwise());
  builder.setInsertionPointToEnd(after);
  return addArguments(after, results);
}

void when(const Num& condition, Expect expect, function_ref<void()> then) {
  branch(condition, [&] { return then(), Nums{}; }, [] { return Nums{}; }, expect);
}

void returnIf(const Num& condition, function_ref<void()> before) {
  OpBuilder& builder = condition.builder();
  Block* leave = newBlock(builder);
  Block* after = newBlock(builder);
  branchOn(condition, leave, after, Expect::Otherwise);
  builder.setInsertionPointToEnd(leave);
  if (before) before();
  LLVM::ReturnOp::create(builder, builder.getUnknownLoc(), ValueRange());
  builder.setInsertionPointToEnd(after);
}

Block& addFunction(OpBuilder& builder, const Twine& name, int pointers) {
  auto function = LLVM::LLVMFuncOp::create(
      builder, builder.getUnknownLoc(), name.str(),
      LLVM::LLVMFunctionType::get(
          builder.getType<LLVM::LLVMVoidType>(),
          SmallVector<Type>(pointers, builder.getType<LLVM::LLVMPointerType>())));
  function.setNoUnwind(true);
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  return function.front();
}

Num withLibraryFor(const Num& unusual, const Num& usual, StringRef name, const Nums& arguments) {
  const auto repair = [&]() -> Nums {
    Nums widened;
    for (const Num& argument : arguments) widened.push_back(argument.broadcast(usual.lanes()));
    return {select(unusual, callLibrary(name, widened), usual)};
  };
  return branch(any(unusual), repair, [&] { return Nums{usual}; }, Expect::Otherwise).front();
}

}  // namespace nf::codegen
