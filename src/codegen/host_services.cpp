#include "codegen/host_services.h"

#include <cstddef>

#include "codegen/control_flow.h"
#include "codegen/cpu_kernel.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/host_abi.h"
#include "runtime/schedule.h"

namespace nf::codegen {

using namespace mlir;

namespace {

/// In the units of the table of elementwise operations: a few milliseconds of scalar code.
constexpr int64_t kWorkBetweenPolls = 4'000'000;
/// A costlier kernel gains too little from inlining to repay compiling it twice.
constexpr int kMaxInlinedCost = 32;
/// How many results of a reduction have room on the stack.
constexpr int64_t kStackTile = abi::kTilePadding;

int64_t wordsIn(const Nums& numbers) {
  int64_t words = 0;
  for (const Num& number : numbers) words += ir::wordsOf(number.dtype());
  return words;
}

}  // namespace

HostServices::HostServices(OpBuilder& builder, Block& entry)
    : builder_(builder),
      host_(builder, entry.getArgument(0)),
      words_((host_ + offsetof(abi::Host, words)).loadPointer()),
      fuel_(stackBytes(8)) {
  fuel_.store(integer(kWorkBetweenPolls));
}

Pointer HostServices::word(int64_t index) const {
  return words_ + (index * int64_t{sizeof(abi::Word)});
}

Num HostServices::callHost(size_t offset, ValueRange arguments, bool hasResult) const {
  SmallVector<Value> operands = {host_.value()};
  llvm::append_range(operands, arguments);
  return callAddress((host_ + static_cast<int64_t>(offset)).loadPointer(), operands,
                     hasResult ? std::optional(DType::Int64) : std::nullopt);
}

Num HostServices::nothing() const { return (host_ + offsetof(abi::Host, nothing)).address(); }

Num HostServices::allocate(const Num& bytes) {
  const Num handle = callHost(offsetof(abi::Host, allocate), bytes.value());
  returnIf(handle == 0);
  return handle;
}

Pointer HostServices::dataOf(const Num& handle) const {
  return (Pointer::at(handle) + offsetof(abi::Handle, data)).loadPointer();
}

Num HostServices::sizeOf(const Num& handle) const {
  return (Pointer::at(handle) + offsetof(abi::Handle, bytes)).load(DType::Int64);
}

void HostServices::put(const Num& list, int64_t layer, const Num& index, const Num& item) const {
  returnIf(callHost(offsetof(abi::Host, put),
                    {list.value(), integer(layer).value(), index.value(), item.value()}) == 0);
}

Num HostServices::item(const Num& list, int64_t layer, const Num& index) const {
  return callHost(offsetof(abi::Host, item), {list.value(), integer(layer).value(), index.value()});
}

Nums HostServices::schedule(const Num& list, const Nums& request, int64_t failure) const {
  const Pointer answer = stackBytes(sizeof(Schedule::Answer));
  const SmallVector<Value> arguments = {list.value(), packed(request).value(), answer.value()};
  returnIf(callHost(offsetof(abi::Host, schedule), arguments) == 0);
  const Nums words = unpacked(answer, Nums(sizeof(Schedule::Answer) / 8, list));
  const Num& needed = words[offsetof(Schedule::Answer, needed) / 8];
  failIf(needed != 0, failure, {needed, words[offsetof(Schedule::Answer, budget) / 8]});
  return words;
}

void HostServices::retain(const Num& handle) const {
  const Pointer count = Pointer::at(handle) + offsetof(abi::Handle, references);
  count.store(count.load(DType::Int64) + 1);
}

void HostServices::release(const Num& handle) const {
  const Pointer count = Pointer::at(handle) + offsetof(abi::Handle, references);
  const Num left = count.load(DType::Int64) - 1;
  count.store(left);
  when(left == 0, Expect::Nothing,
       [&] { callHost(offsetof(abi::Host, free), handle.value(), false); });
}

void HostServices::failIf(const Num& condition, int64_t failure, const Nums& values) const {
  returnIf(condition, [&] {
    const Pointer status = host_ + offsetof(abi::Host, status);
    (status + offsetof(abi::Status, error))
        .store(Num::integer(builder_, failure + 1, DType::Int32));
    for (auto [i, value] : llvm::enumerate(values)) {
      (status + static_cast<int64_t>(offsetof(abi::Status, values) + (8 * i))).store(value);
    }
  });
}

void HostServices::spend(const Num& work) const {
  const Num left = fuel_.load(DType::Int64) - work;
  fuel_.store(left);
  when(left < 0, Expect::Otherwise, [&] {
    fuel_.store(integer(kWorkBetweenPolls));
    returnIf(callHost(offsetof(abi::Host, poll), {}) == 0);
  });
}

void HostServices::call(int64_t site, const Pointer& words) const {
  returnIf(callHost(offsetof(abi::Host, call), {integer(site).value(), words.value()}) == 0);
}

Pointer HostServices::packed(const Nums& numbers) const {
  const Pointer start = stackBytes(16 * std::ssize(numbers));
  int64_t next = 0;
  for (const Num& number : numbers) {
    (start + next).store(number);
    next += 8 * ir::wordsOf(number.dtype());
  }
  return start;
}

Pointer HostServices::bound(ArrayRef<Pointer> buffers) const {
  const Pointer start = stackBytes(int64_t{sizeof(abi::Binding)} * std::ssize(buffers));
  for (auto [i, buffer] : llvm::enumerate(buffers)) {
    const Pointer binding = start + static_cast<int64_t>(sizeof(abi::Binding) * i);
    (binding + offsetof(abi::Binding, data)).store(buffer);
    (binding + offsetof(abi::Binding, offset)).store(integer(0));
  }
  return start;
}

void HostServices::runOneWorkgroup(ir::KernelOp kernel, const Nums& constants,
                                   ArrayRef<Pointer> buffers, const Num& kept, const Num& reduced,
                                   bool inlined) const {
  const Pointer dispatch = stackBytes(sizeof(abi::Dispatch));
  (dispatch + offsetof(abi::Dispatch, constants)).store(packed(constants));
  (dispatch + offsetof(abi::Dispatch, buffers)).store(bound(buffers));
  (dispatch + offsetof(abi::Dispatch, tile)).store(integer(kStackTile));
  (dispatch + offsetof(abi::Dispatch, chunks)).store(integer(1));
  const Pointer group = stackBytes(sizeof(abi::Workgroup));
  const KernelShape shape = shapeOf(kernel);
  (group + offsetof(abi::Workgroup, local))
      .store(stackBytes(shape.stateParts * kStackTile * abi::kStateBytes));
  (group + offsetof(abi::Workgroup, resumes)).store(integer(0));
  for (int64_t axis = 0; axis < 2; ++axis) {
    (group + offsetof(abi::Workgroup, first) + (8 * axis)).store(integer(0));
    (group + offsetof(abi::Workgroup, end) + (8 * axis)).store(axis == 0 ? kept : reduced);
  }
  for (const std::string& entry : entriesOf(kernel)) {
    LLVM::CallOp::create(builder_, builder_.getUnknownLoc(), TypeRange(), entry,
                         ValueRange{dispatch.value(), group.value()})
        .setAlwaysInline(inlined);
  }
}

Num HostServices::hasPutOff() const {
  return (host_ + offsetof(abi::Host, hasPutOff)).load(DType::Int64) != 0;
}

void HostServices::finishLaunches() const {
  when(hasPutOff(), Expect::Otherwise, [&] { callHost(offsetof(abi::Host, finish), {}, false); });
}

void HostServices::dispatch(ir::KernelOp kernel, const Nums& constants, const Nums& reach,
                            ArrayRef<Pointer> buffers, bool isInLoop, bool mayHavePutOff) const {
  const KernelShape shape = shapeOf(kernel);
  const int rank = static_cast<int>(kernel.getRank());
  Num kept = integer(1);
  Num reduced = kept;
  for (int loop = 0; loop < rank; ++loop) {
    Num& points =
        isReduced(shape.nest, rank, static_cast<int>(kernel.getLoops()), loop) ? reduced : kept;
    points = points * constants[loop];
  }
  const Num work = kept * maximum(reduced, integer(1));
  Num isSmall = work <= Grid::mostPointsOnOneThread(shape);
  if (shape.stateParts > 0) {
    isSmall = isSmall & kept <= kStackTile & reduced <= Grid::mostTermsInOneChunk(shape);
  }
  if (mayHavePutOff) isSmall = isSmall & ~hasPutOff();
  const auto here = [&] {
    const bool inlined = rank == 0 || (isInLoop && rank == 1 && shape.cost <= kMaxInlinedCost);
    runOneWorkgroup(kernel, constants, buffers, kept, reduced, inlined);
    spend(work * shape.cost);
    return Nums{};
  };
  const auto throughHost = [&] {
    SmallVector<Value> arguments;
    for (const std::string& entry : entriesOf(kernel)) arguments.push_back(addressOf(entry));
    arguments.resize(2, Pointer::at(integer(0)).value());
    const Nums sizes = {integer(static_cast<int64_t>(shape.nest)),
                        integer(shape.stateParts),
                        integer(shape.cost),
                        integer(shape.ordered ? 1 : 0),
                        integer(shape.across ? 1 : 0),
                        kept,
                        reduced,
                        integer(wordsIn(constants)),
                        integer(std::ssize(buffers)),
                        integer(std::ssize(reach))};
    Nums all = constants;
    all.append(reach);
    arguments.append({packed(sizes).value(), packed(all).value(), bound(buffers).value()});
    returnIf(callHost(offsetof(abi::Host, launch), arguments) == 0);
    return Nums{};
  };
  branch(isSmall, here, throughHost);
}

Value HostServices::addressOf(StringRef function) const {
  return LLVM::AddressOfOp::create(builder_, builder_.getUnknownLoc(),
                                   builder_.getType<LLVM::LLVMPointerType>(), function);
}

void HostServices::share(StringRef body, const Nums& captured, const Num& count) const {
  const SmallVector<Value> arguments = {addressOf(body), packed(captured).value(), count.value()};
  returnIf(callHost(offsetof(abi::Host, share), arguments) == 0);
}

void HostServices::keep(StringRef body, const Nums& captured) const {
  const SmallVector<Value> arguments = {addressOf(body), packed(captured).value(),
                                        integer(16 * std::ssize(captured)).value()};
  returnIf(callHost(offsetof(abi::Host, keep), arguments) == 0);
}

Nums HostServices::unpacked(const Pointer& start, const Nums& models) {
  Nums numbers;
  int64_t next = 0;
  for (const Num& model : models) {
    numbers.push_back((start + next).load(model.dtype()));
    next += 8 * ir::wordsOf(model.dtype());
  }
  return numbers;
}

void HostServices::routine(const Nums& constants, ArrayRef<Pointer> buffers) const {
  const SmallVector<Value> arguments = {packed(constants).value(), bound(buffers).value()};
  returnIf(callHost(offsetof(abi::Host, routine), arguments) == 0);
}

void HostServices::submit(Operation* kernel, const Nums& constants, const Nums& buffers) const {
  Value text = Pointer::at(integer(0)).value();
  if (kernel != nullptr) {
    const std::string name = (SymbolTable::getSymbolName(kernel).getValue() + "_text").str();
    if (kernel->getParentOfType<ModuleOp>().lookupSymbol(name) == nullptr) {
      const std::string contents = ir::textOf(kernel) + '\0';
      OpBuilder outside(kernel);
      LLVM::GlobalOp::create(outside, kernel->getLoc(),
                             LLVM::LLVMArrayType::get(outside.getI8Type(), contents.size()), true,
                             LLVM::Linkage::Internal, name, outside.getStringAttr(contents));
    }
    text = addressOf(name);
  }
  const SmallVector<Value> arguments = {
      text, packed(constants).value(), integer(wordsIn(constants)).value(), packed(buffers).value(),
      integer(std::ssize(buffers)).value()};
  returnIf(callHost(offsetof(abi::Host, submit), arguments) == 0);
}

void HostServices::transfer(const Num& buffer, const Num& address, DType dtype,
                            const Pointer& value, bool writes) const {
  const SmallVector<Value> arguments = {buffer.value(), address.value(),
                                        integer(bytesOf(dtype)).value(), value.value(),
                                        integer(writes ? 1 : 0).value()};
  returnIf(callHost(offsetof(abi::Host, transfer), arguments) == 0);
}

Num HostServices::fetch(const Num& buffer, const Num& address, DType dtype) const {
  const Pointer value = stackBytes(bytesOf(dtype));
  transfer(buffer, address, dtype, value, false);
  return value.load(dtype);
}

void HostServices::send(const Num& buffer, const Num& address, const Num& value) const {
  transfer(buffer, address, value.dtype(), packed({value}), true);
}

Pointer HostServices::expose(const Num& buffer) const {
  const Num address = callHost(offsetof(abi::Host, expose), buffer.value());
  returnIf(address == 0);
  return Pointer::at(address);
}

}  // namespace nf::codegen
