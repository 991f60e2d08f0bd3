#include "dialect/ops.h"

#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"

#include "dialect/dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/types.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/ops.cpp.inc"

namespace nf::ir {

using namespace mlir;

void NfDialect::initialize() {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): a false alarm inside MLIR
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialect/types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialect/ops.cpp.inc"
      >();
}

void registerDialects(DialectRegistry& registry) {
  registry.insert<NfDialect, arith::ArithDialect, func::FuncDialect, scf::SCFDialect>();
}

Type typeOf(MLIRContext* context, DType dtype) {
  const int bits = 8 * bytesOf(dtype);
  switch (kindOf(dtype)) {
    case Kind::Bool: return IntegerType::get(context, 1);
    case Kind::Signed: return IntegerType::get(context, bits, IntegerType::Signed);
    case Kind::Unsigned: return IntegerType::get(context, bits, IntegerType::Unsigned);
    case Kind::Complex: return ComplexType::get(typeOf(context, realOf(dtype)));
    case Kind::Float: break;
  }
  if (bits == 16) return Float16Type::get(context);
  return bits == 32 ? Type(Float32Type::get(context)) : Type(Float64Type::get(context));
}

DType dtypeOf(Type type) {
  type = elementTypeOf(type);
  if (auto complex = dyn_cast<ComplexType>(type)) {
    return nf::dtypeOf(Kind::Complex, 2 * bytesOf(dtypeOf(complex.getElementType())));
  }
  if (type.isIndex()) return DType::Int64;
  if (type.isInteger(1)) return DType::Bool;
  const int bytes = static_cast<int>(type.getIntOrFloatBitWidth() / 8);
  if (isa<FloatType>(type)) return nf::dtypeOf(Kind::Float, bytes);
  return nf::dtypeOf(type.isUnsignedInteger() ? Kind::Unsigned : Kind::Signed, bytes);
}

Type elementTypeOf(Type type) {
  if (auto view = dyn_cast<ViewType>(type)) return view.getElementType();
  if (auto value = dyn_cast<RankedTensorType>(type)) return value.getElementType();
  return type;
}

int64_t rankOf(Type type) {
  if (auto view = dyn_cast<ViewType>(type)) return view.getRank();
  if (auto value = dyn_cast<RankedTensorType>(type)) return value.getRank();
  return 0;
}

RankedTensorType valueType(int64_t rank, Type element) {
  return RankedTensorType::get(SmallVector<int64_t>(rank, ShapedType::kDynamic), element);
}

RankedTensorType valueTypeOf(Type view) { return valueType(rankOf(view), elementTypeOf(view)); }

namespace {

template <class Enum, class Table>
Enum lookUp(const Table& table, StringRef name) {
  return findByName<Enum>(table, name).value();  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace

Elementwise elementwiseNamed(StringRef name) { return lookUp<Elementwise>(kElementwise, name); }
Elementwise MapOp::getOp() { return elementwiseNamed(getFunction()); }
Reduction ReduceOp::getKind() { return lookUp<Reduction>(kReductions, getFunction()); }
Reduction AccumulateOp::getKind() { return lookUp<Reduction>(kReductions, getFunction()); }

void EndOp::build(OpBuilder&, OperationState&) {}

std::string textOf(Operation* kernel) {
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  kernel->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  return printed;
}

Nest KernelOp::getNest() {
  if (getLoops() == 0) return Nest::Map;
  return getLeading() ? Nest::Columns : Nest::Rows;
}

LogicalResult ViewOp::verify() {
  if (std::ssize(getExtents()) != getType().getRank()) {
    return emitOpError("needs one extent and one stride for each dimension");
  }
  return success();
}

LogicalResult ReindexOp::verify() {
  const Type from = getSource().getType();
  const int64_t rank = rankOf(getType());
  if (isa<ViewType>(from) != isa<ViewType>(getType()) ||
      elementTypeOf(from) != elementTypeOf(getType())) {
    return emitOpError("can change only the rank");
  }
  if (std::ssize(getExtents()) != rank) return emitOpError("needs one extent for each result axis");
  if (std::ssize(getStarts()) != rankOf(from) || std::ssize(getSteps()) != rankOf(from) ||
      std::ssize(getAxes()) != rankOf(from)) {
    return emitOpError("needs one start, step and axis for each source dimension");
  }
  if (llvm::any_of(getAxes(), [&](int32_t axis) { return axis < -1 || axis >= rank; })) {
    return emitOpError("names an axis that the result does not have");
  }
  return success();
}

LogicalResult MapOp::verify() {
  if (!findByName<Elementwise>(kElementwise, getFunction())) {
    return emitOpError("names no elementwise operation");
  }
  const ElementwiseInfo& info = infoOf(getOp());
  if (std::ssize(getInputs()) != info.arity)
    return emitOpError("takes ") << info.arity << " inputs";
  if (!llvm::all_equal(getInputs().drop_front(info.typing == Typing::Choice ? 1 : 0).getTypes())) {
    return emitOpError("needs inputs of one type");
  }
  if (rankOf(getInputs().front().getType()) != rankOf(getType())) {
    return emitOpError("cannot change the rank");
  }
  return success();
}

LogicalResult ReduceOp::verify() {
  if (!findByName<Reduction>(kReductions, getFunction())) return emitOpError("names no reduction");
  if (isOrdered(getKind()) != getStep().has_value()) {
    return emitOpError("needs a step just if it is a fold or a scan");
  }
  const int64_t removed = getKind() == Reduction::Scan ? 0 : getLoops();
  if (getLoops() == 0 || getType().getRank() + removed != getSource().getType().getRank()) {
    return emitOpError("must remove the axes that it reduces, and at least one");
  }
  return success();
}

}  // namespace nf::ir
