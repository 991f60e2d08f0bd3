#include "codegen/host_program.h"

#include <bit>

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "codegen/host_services.h"
#include "codegen/thread_kernel.h"
#include "dialect/builders.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "runtime/host_abi.h"

namespace nf::codegen {
namespace {

using namespace mlir;
using namespace ir;

/// An innermost loop counts its work once for each strip, which keeps its body free to vectorise.
constexpr int64_t kWorkInStrip = 1 << 20;
/// What a C function is taken to cost.
constexpr int kCallCost = 2000;

bool isHandle(Value value) { return isa<BufferType, ObjectType>(value.getType()); }

/// Handles are counted. A block owns one reference to each handle that it defines, and gives it up
/// after the last use. Inputs, stack memory and stand-ins need no counting.
bool isCounted(Value value) {
  if (!isHandle(value)) return false;
  if (auto alloc = value.getDefiningOp<AllocOp>()) return !alloc.getOnStack();
  return !isa_and_present<InputOp, UndefinedOp>(value.getDefiningOp());
}

int64_t costOf(Block& block) {
  int64_t cost = 1;
  block.walk([&](Operation* op) {
    auto map = dyn_cast<MapOp>(op);
    cost += isa<CallCOp, CallbackOp, AllocOp>(op) ? kCallCost
                                                  : (map ? 2 * infoOf(map.getOp()).cost : 1);
  });
  return cost;
}

class HostWriter {
 public:
  HostWriter(OpBuilder& builder, Block& entry, bool isForDevice)
      : builder_(builder), host_(builder, entry), isForDevice_(isForDevice) {}

  /// Gives the operands of the terminator, with a reference for each handle among them.
  Nums writeBlock(Block& block, ArrayRef<Num> arguments) {
    define(block.getArguments(), arguments);
    Operation* terminator = block.getTerminator();
    llvm::DenseMap<Operation*, SmallVector<Value>> lastUsedBy;
    const auto noteLastUse = [&](Value value, Operation* last) {
      if (!isCounted(value)) return;
      for (Operation* user : value.getUsers()) {
        Operation* op = block.findAncestorOpInBlock(*user);
        if (last->isBeforeInBlock(op)) last = op;
      }
      // Python would keep an object to the end of its scope, and its finaliser may matter.
      lastUsedBy[isa<ObjectType>(value.getType()) ? terminator : last].push_back(value);
    };
    for (const Value argument : block.getArguments()) noteLastUse(argument, &block.front());
    for (Operation& op : block.without_terminator()) {
      write(op);
      for (const Value result : op.getResults()) noteLastUse(result, &op);
      for (const Value dead : lastUsedBy.lookup(&op)) host_.release(numbers_[dead]);
    }
    if (blocksMustFinish_) finishLaunches();
    SmallVector<Value> owned = lastUsedBy.lookup(terminator);
    for (const Value result : terminator->getOperands()) {
      if (auto* passedOn = llvm::find(owned, result); passedOn != owned.end()) {
        owned.erase(passedOn);
      } else if (isHandle(result)) {
        host_.retain(numbers_[result]);
      }
    }
    for (const Value dead : owned) host_.release(numbers_[dead]);
    return numbersOf(terminator->getOperands());
  }

 private:
  static DType dtypeInCode(Value value) {
    return isHandle(value) ? DType::Int64 : dtypeOf(value.getType());
  }

  void define(Value value, const Num& number) {
    numbers_[value] = number;
    if (isa<BufferType>(value.getType())) data_[value] = host_.dataOf(number);
  }
  void define(ValueRange values, ArrayRef<Num> numbers) {
    for (auto [value, number] : llvm::zip(values, numbers)) define(value, number);
  }
  Nums numbersOf(ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value value) { return numbers_.lookup(value); });
  }
  SmallVector<Pointer> dataOf(ValueRange buffers) {
    return llvm::map_to_vector(buffers, [&](Value value) { return data_.lookup(value); });
  }
  Nums retained(ValueRange values) {
    for (const Value value : values) {
      if (isHandle(value)) host_.retain(numbers_[value]);
    }
    return numbersOf(values);
  }

  void finishLaunches() {
    if (std::exchange(mayHavePutOff_, false)) host_.finishLaunches();
  }

  /// Launches may be put off across the blocks of a loop or a branch that touches no elements.
  void write(Operation& op) {
    const bool touches = touchesElements(&op);
    if (touches) finishLaunches();
    const bool outer = std::exchange(blocksMustFinish_, touches);
    if (op.getNumRegions() > 0 && !touches) {
      op.walk([&](DispatchOp dispatch) { mayHavePutOff_ |= !dispatch.getReach().empty(); });
    }
    llvm::TypeSwitch<Operation*>(&op)
        .Case<scf::IfOp, scf::ForOp, scf::WhileOp, ShareOp, LaterOp, AllocOp, FailIfOp, CallbackOp,
              DeferOp, PutOp, ScheduleOp, CallCOp, StoreOp, DispatchOp, CallRoutineOp, LaunchOp>(
            [&](auto known) { lower(known); })
        .Default([&](Operation*) { define(op.getResult(0), evaluate(op)); });
    blocksMustFinish_ = outer;
  }

  Num evaluate(Operation& op) {
    const Nums in = numbersOf(op.getOperands());
    const Value result = op.getResult(0);
    const DType dtype = dtypeInCode(result);
    if (const Num known = emitScalarOperation(builder_, op, in)) return known;
    if (isa<LoadOp>(op) && isForDevice_) return host_.fetch(in[0], in[1], dtype);
    if (auto load = dyn_cast<LoadOp>(op)) return (data_[load.getBuffer()] + in[1]).load(dtype);
    if (auto input = dyn_cast<InputOp>(op)) return host_.word(input.getWord()).load(dtype);
    if (isa<SizeOp>(op)) return host_.sizeOf(in[0]);
    if (isa<SameOp>(op))
      return data_[op.getOperand(0)].address() == data_[op.getOperand(1)].address();
    if (isa<ListOp>(op)) return host_.allocate(host_.integer(0));
    if (auto item = dyn_cast<ItemOp>(op)) return host_.item(in[0], item.getLayer(), in[1]);
    if (auto test = dyn_cast<OverflowsOp>(op)) {
      return overflows(elementwiseNamed(test.getFunction()), in[0], in[1]);
    }
    if (auto check = dyn_cast<CheckIndexOp>(op))
      return checkedIndex(in[0], in[1], check.getFailure());
    return isHandle(result) ? host_.nothing() : Num::integer(builder_, 0, dtype);
  }

  /// One unsigned comparison on the usual path.
  Num checkedIndex(const Num& index, const Num& extent, int64_t failure) {
    const auto isOutside = [&](const Num& i) {
      return i.as(DType::UInt64) >= extent.as(DType::UInt64);
    };
    const auto fromEnd = [&] {
      host_.failIf(index >= 0 | isOutside(index + extent), failure, {index, extent});
      return Nums{index + extent};
    };
    return branch(isOutside(index), fromEnd, [&] { return Nums{index}; }, Expect::Otherwise)[0];
  }

  void lower(StoreOp op) {
    if (isForDevice_)
      return host_.send(numbers_[op.getBuffer()], numbers_[op.getAddress()],
                        numbers_[op.getValue()]);
    (data_[op.getBuffer()] + numbers_[op.getAddress()]).store(numbers_[op.getValue()]);
  }

  void lower(FailIfOp op) {
    host_.failIf(numbers_[op.getCondition()], op.getFailure(), numbersOf(op.getValues()));
  }

  /// The product that gives a size, in floating point, which cannot wrap.
  Num roughly(Value size) {
    auto product = size.getDefiningOp<arith::MulIOp>();
    // An outlined block has only the values that it uses itself.
    const auto isKnown = [&](Value factor) { return numbers_.contains(factor); };
    if (!product || !llvm::all_of(product->getOperands(), isKnown))
      return numbers_[size].to(DType::Float64);
    const Num left = roughly(product.getLhs());
    return left * roughly(product.getRhs());
  }

  void lower(AllocOp op) {
    if (op.getOnStack()) {
      numbers_[op] = host_.nothing();
      data_[op] = host_.stackBytes(IndexAnalysis().polynomialOf(op.getBytes()).constantTerm());
      return;
    }
    // A hoisted size has not been through the checks that come before its use.
    const Num bytes = maximum(numbers_[op.getBytes()], host_.integer(0));
    const int64_t impossible = int64_t{1} << 62;
    const Num isTooBig = roughly(op.getBytes()) >= static_cast<double>(impossible);
    define(op, host_.allocate(select(isTooBig, host_.integer(impossible), bytes)));
  }

  void lower(scf::IfOp op) {
    define(op.getResults(),
           branch(
               numbers_.lookup(op.getCondition()), [&] { return writeBlock(*op.thenBlock(), {}); },
               [&] { return writeBlock(*op.elseBlock(), {}); }));
  }

  /// Staging makes only loops that count from 0 in steps of 1.
  void lower(scf::ForOp op) {
    const int64_t cost = costOf(*op.getBody());
    const Num count = numbers_[op.getUpperBound()];
    const auto iteration = [&](const Num& index, Nums carried) {
      carried.insert(carried.begin(), index);
      return writeBlock(*op.getBody(), carried);
    };
    const bool isInnermost = hasOnlyScalars(*op.getBody());
    const int64_t strip =
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(kWorkInStrip / cost, 1)));
    const Nums initial = retained(op.getInitArgs());
    const Nums results = forLoop(host_.integer(0), count, isInnermost ? strip : 1, initial,
                                 [&](const Num& first, const Nums& carried) {
                                   if (!isInnermost) {
                                     host_.spend(host_.integer(cost));
                                     return iteration(first, carried);
                                   }
                                   const Num length = minimum(count - first, host_.integer(strip));
                                   host_.spend(length * cost);
                                   Nums next =
                                       forLoop(first, first + length, 1, carried, iteration);
                                   next.pop_back();
                                   return next;
                                 });
    define(op.getResults(), results);
  }

  /// Staging puts the whole body before the test, and only passes the values on after it.
  void lower(scf::WhileOp op) {
    Nums state = retained(op.getInits());
    state.insert(state.begin(), Num::integer(builder_, 1, DType::Bool));
    state = whileLoop(
        state, [](const Nums& now) { return now.front(); },
        [&](const Nums& now) {
          host_.spend(host_.integer(costOf(*op.getBeforeBody())));
          return writeBlock(*op.getBeforeBody(), ArrayRef(now).drop_front());
        });
    define(op.getResults(), ArrayRef(state).drop_front());
  }

  /// Makes an `abi::LoopBody` of the block, and gives its name and what it must be given. Without
  /// `countsHandles` it gets only their memory.
  std::pair<std::string, Nums> outline(Block& block, bool countsHandles) {
    const llvm::SetVector<Value> outside = capturedBy(block.getParentOp());
    const auto isMemory = [&](Value value) { return isHandle(value) && !countsHandles; };
    const Nums captured = llvm::map_to_vector<4>(outside, [&](Value value) {
      return isMemory(value) ? data_[value].address() : numbers_[value];
    });
    auto own = cast<LLVM::LLVMFuncOp>(builder_.getBlock()->getParentOp());
    std::string name = (own.getSymName() + "_part" + Twine(outlined_++)).str();
    OpBuilder builder(own);
    Block& entry = addFunction(builder, name, 3);
    HostWriter body(builder, entry, isForDevice_);
    const Nums given = HostServices::unpacked({builder, entry.getArgument(1)}, captured);
    for (auto [value, number] : llvm::zip(outside, given)) {
      Operation* source = value.getDefiningOp();
      if (isMemory(value)) {
        body.data_[value] = Pointer::at(number);
      } else {
        const bool isConstant = isa_and_present<arith::ConstantOp, ConstantOp>(source);
        body.define(value, isConstant ? body.evaluate(*source) : number);
      }
    }
    const Nums range(block.getNumArguments(), host_.integer(0));
    body.writeBlock(block, HostServices::unpacked({builder, entry.getArgument(2)}, range));
    LLVM::ReturnOp::create(builder, builder.getUnknownLoc(), ValueRange());
    return {std::move(name), captured};
  }

  void lower(ShareOp op) {
    const auto [name, captured] = outline(*op.getBody(), false);
    host_.share(name, captured, numbers_[op.getCount()]);
  }

  /// What it uses lasts as long as the run.
  void lower(LaterOp op) {
    retained(capturedBy(op).getArrayRef());
    const auto [name, captured] = outline(*op.getBody(), true);
    host_.keep(name, captured);
  }

  void lower(PutOp op) {
    host_.put(numbers_[op.getList()], op.getLayer(), numbers_[op.getIndex()],
              numbers_[op.getValue()]);
  }

  void lower(ScheduleOp op) {
    define(op.getAnswer(),
           host_.schedule(numbers_[op.getList()], numbersOf(op.getRequest()), op.getFailure()));
  }

  void lower(CallbackOp op) {
    const auto count = std::max<int64_t>(op->getNumOperands(), op->getNumResults());
    const Pointer words = host_.stackBytes(count * int64_t{sizeof(abi::Word)});
    const auto word = [&](size_t i) { return words + static_cast<int64_t>(i * sizeof(abi::Word)); };
    for (auto [i, input] : llvm::enumerate(op.getInputs())) word(i).store(numbers_[input]);
    host_.call(op.getSite(), words);
    for (auto [i, result] : llvm::enumerate(op.getResults()))
      define(result, word(i).load(dtypeInCode(result)));
  }

  void lower(DeferOp op) {
    for (auto [i, input] : llvm::enumerate(op.getInputs())) {
      const Pointer word = host_.word(op.getFirst() + static_cast<int64_t>(i));
      if (isHandle(input)) {
        host_.retain(numbers_[input]);
        const Num previous = word.load(DType::Int64);
        when(previous != 0, Expect::Nothing, [&] { host_.release(previous); });
      }
      word.store(numbers_[input]);
    }
    host_.word(op.getPending()).store(host_.integer(op.getSite() + 1));
  }

  void lower(CallCOp op) {
    SmallVector<Value> arguments;
    for (ValueRange rest = op.getInputs(); !rest.empty();) {
      if (isHandle(rest.front())) {
        const Pointer data = isForDevice_ ? host_.expose(numbers_[rest[0]]) : data_[rest[0]];
        arguments.push_back((data + numbers_[rest[1]]).value());
      } else {
        // C passes narrow integers extended.
        const Num number = numbers_[rest.front()];
        arguments.push_back((!isInexact(number.dtype()) && bytesOf(number.dtype()) < 4
                                 ? number.to(DType::Int32)
                                 : number)
                                .value());
      }
      rest = rest.drop_front(isHandle(rest.front()) ? 2 : 1);
    }
    const Value result = op.getResult();
    const Num returned = callAddress(Pointer::at(numbers_[op.getAddress()]), arguments,
                                     result ? std::optional(dtypeInCode(result)) : std::nullopt);
    if (result) define(result, returned);
  }

  void lower(DispatchOp op) {
    Nums constants = numbersOf(op.getExtents());
    constants.append(numbersOf(op.getConstants()));
    const auto kernel = SymbolTable::lookupNearestSymbolFrom<KernelOp>(op, op.getKernelAttr());
    if (isForDevice_) return host_.submit(kernel, constants, numbersOf(op.getBuffers()));
    // The stack may be gone by the time that a launch which is put off runs.
    const bool usesStack = llvm::any_of(op.getBuffers(), [](Value buffer) {
      auto alloc = buffer.getDefiningOp<AllocOp>();
      return alloc && alloc.getOnStack();
    });
    const Nums reach = usesStack ? Nums() : numbersOf(op.getReach());
    host_.dispatch(kernel, constants, reach, dataOf(op.getBuffers()),
                   op->getParentOfType<LoopLikeOpInterface>() != nullptr, mayHavePutOff_);
    mayHavePutOff_ |= !reach.empty();
  }

  void lower(LaunchOp op) {
    const Nums sizes = numbersOf(op.getSizes());
    Nums words = sizes;
    SmallVector<Value> buffers;
    for (const Value input : op.getInputs())
      isHandle(input) ? buffers.push_back(input) : words.push_back(numbers_[input]);
    if (isForDevice_) return host_.submit(kernelOf(op), words, numbersOf(buffers));
    for (const Pointer& data : dataOf(buffers)) words.push_back(data.address());
    for (const Num& handle : numbersOf(buffers)) words.push_back(host_.sizeOf(handle));
    host_.share(op.getKernel(), words, ThreadOrder(kernelOf(op), false).count(sizes));
  }

  void lower(CallRoutineOp op) {
    if (isForDevice_)
      return host_.submit(nullptr, numbersOf(op.getConstants()), numbersOf(op.getBuffers()));
    host_.routine(numbersOf(op.getConstants()), dataOf(op.getBuffers()));
  }

  OpBuilder& builder_;
  HostServices host_;
  bool isForDevice_;
  int outlined_ = 0;
  bool mayHavePutOff_ = false;
  bool blocksMustFinish_ = false;
  llvm::DenseMap<Value, Num> numbers_;
  llvm::DenseMap<Value, Pointer> data_;
};

}  // namespace

void lowerHostProgram(func::FuncOp function, bool isForDevice) {
  if (isForDevice) function.walk([](AllocOp alloc) { alloc.setOnStack(false); });
  OpBuilder builder(function);
  Block& entry = addFunction(builder, function.getSymName(), 1);
  HostWriter(builder, entry, isForDevice).writeBlock(function.front(), {});
  LLVM::ReturnOp::create(builder, builder.getUnknownLoc(), ValueRange());
  function.erase();
}

}  // namespace nf::codegen
