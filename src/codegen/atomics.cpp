#include "codegen/atomics.h"

#include "codegen/control_flow.h"
#include "codegen/elementwise.h"
#include "dialect/ops.h"
#include "llvm/ADT/StringSwitch.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nf::codegen {

using namespace mlir;

namespace {

constexpr auto kOrder = LLVM::AtomicOrdering::monotonic;

std::optional<LLVM::AtomicBinOp> instructionFor(StringRef function, DType dtype) {
  using enum LLVM::AtomicBinOp;
  if (function == "astype") return xchg;
  if (isFloat(dtype))
    return function == "add" && dtype != DType::Float16 ? std::optional(fadd) : std::nullopt;
  return llvm::StringSwitch<std::optional<LLVM::AtomicBinOp>>(function)
      .Case("add", add)
      .Case("bitwise_and", _and)
      .Case("bitwise_or", _or)
      .Case("bitwise_xor", _xor)
      .Cases({"maximum", "fmax"}, isSigned(dtype) ? max : umax)
      .Cases({"minimum", "fmin"}, isSigned(dtype) ? min : umin)
      .Default(std::nullopt);
}

Num swapIf(const Pointer& place, const Num& expected, const Num& value) {
  OpBuilder& builder = place.builder();
  const Location location = builder.getUnknownLoc();
  const Value before = expected.bits().value();
  const Value both = LLVM::AtomicCmpXchgOp::create(builder, location, place.value(), before,
                                                   value.bits().value(), kOrder, kOrder);
  return Num(builder, value.bits().dtype(),
             LLVM::ExtractValueOp::create(builder, location, both, ArrayRef<int64_t>{0}))
      .as(value.dtype());
}

Num exchange(StringRef function, const Pointer& place, const Num& value) {
  const DType dtype = value.dtype();
  OpBuilder& builder = place.builder();
  if (const std::optional<LLVM::AtomicBinOp> instruction = instructionFor(function, dtype)) {
    const Num operand = function == "astype" ? value.bits() : value;
    return Num(builder, operand.dtype(),
               LLVM::AtomicRMWOp::create(builder, builder.getUnknownLoc(), *instruction,
                                         place.value(), operand.value(), kOrder))
        .as(dtype);
  }
  return whileLoop(
      {place.load(dtype), Num::integer(builder, 1, DType::Bool)},
      [](const Nums& state) { return state[1]; },
      [&](const Nums& state) {
        const Num found = swapIf(place, state[0], updated(function, state[0], value, {}));
        return Nums{found, found.bits() != state[0].bits()};
      })[0];
}

}  // namespace

Num updated(StringRef function, const Num& old, const Num& value, const Num& expected) {
  if (expected) return select(old.bits() == expected.bits(), value, old);
  if (function == "astype") return value;
  if (function == "increment") return select(old >= value, old.constant(0), old + 1);
  if (function == "decrement") return select(old == 0 | old > value, value, old - 1);
  return emitElementwise(ir::elementwiseNamed(function), {old, value}, old.dtype());
}

Num updateAtomically(StringRef function, const Pointer& place, const Num& value,
                     const Num& expected) {
  const DType dtype = value.dtype();
  if (isComplex(dtype)) {  // Only sums and exchanges, for which each part can go by itself.
    const Num first = updateAtomically(function, place, value.re(), {});
    return Num::complex(first,
                        updateAtomically(function, place + bytesOf(first.dtype()), value.im(), {}));
  }
  if (expected) return swapIf(place, expected, value);
  if (!function.contains("max") && !function.contains("min"))
    return exchange(function, place, value);
  // Few values are a new extreme, and the others need not take the element from other cores.
  const Num bits = place.load(value.bits().dtype());
  bits.value().getDefiningOp<LLVM::LoadOp>().setOrdering(kOrder);
  const Num old = bits.as(dtype);
  return branch(
      updated(function, old, value, {}).bits() == bits, [&] { return Nums{old}; },
      [&] { return Nums{exchange(function, place, value)}; })[0];
}

}  // namespace nf::codegen
