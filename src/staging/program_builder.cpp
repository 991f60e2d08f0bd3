// Values, inputs and arrays. The rest is in scalars.cpp, control_flow.cpp, derivatives.cpp and
// threads.cpp.

#include "staging/program_builder.h"

#include "array/views.h"
#include "dialect/builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;

namespace {

/// No array is longer than the address space.
constexpr int64_t kLongestAxis = int64_t{1} << 48;

}  // namespace

Elementwise ProgramBuilder::elementwiseOf(ExtentOp op) {
  switch (op) {
    case ExtentOp::Add: return Elementwise::Add;
    case ExtentOp::Subtract: return Elementwise::Subtract;
    case ExtentOp::Multiply: return Elementwise::Multiply;
    case ExtentOp::FloorDivide: return Elementwise::FloorDivide;
    case ExtentOp::Remainder: return Elementwise::Remainder;
    case ExtentOp::Min: return Elementwise::Minimum;
    case ExtentOp::Max: return Elementwise::Maximum;
    case ExtentOp::Less: return Elementwise::Less;
    case ExtentOp::Equal: break;
  }
  return Elementwise::Equal;
}

ProgramBuilder::ProgramBuilder(MLIRContext* context)
    : StatementWriter(context), module_(ModuleOp::create(location_)) {
  builder_.setInsertionPointToEnd(module_->getBody());
  auto function =
      func::FuncOp::create(builder_, location_, "program", builder_.getFunctionType({}, {}));
  scopes_.push_back({.block = function.addEntryBlock()});
  enter(0);
}

ProgramBuilder::~ProgramBuilder() {
  // A staging that was given up leaves blocks that use each other's values.
  for (Scope& scope : scopes_) {
    if (scope.detached) scope.detached->dropAllReferences();
  }
}

void ProgramBuilder::moveTo(const std::string& file, int line) {
  here_.file = file;
  here_.line = line;
  location_ = FileLineColLoc::get(builder_.getContext(), file, line, 0);
}

/// Arrays whose sizes are guarded to be equal can then share passes.
void ProgramBuilder::replaceRedundantInputs() {
  Block& entry = *scopes_.front().block;
  builder_.setInsertionPoint(&entry, llvm::find_if_not(entry, llvm::IsaPred<InputOp>));
  scopes_.front().integers.clear();
  for (const auto& [atom, value] : integers_.redundantInputs()) {
    atomValues_[atom].replaceAllUsesWith(indexOf(idOf(value)));
  }
}

ModuleOp ProgramBuilder::finish() {
  func::ReturnOp::create(builder_, location_);
  replaceRedundantInputs();
  outlineThreadKernels();
  giveResultsOfDerivatives();
  module_->walk([](Block* block) { mergeEqualViews(*block); });
  return *module_;
}

void ProgramBuilder::noteExamples() {
  for (const auto& [atom, value] : atomValues_) {
    const std::optional<int64_t> example = integers_.exampleOf(Polynomial::of(atom));
    if (example)
      value.getDefiningOp()->setAttr(kExampleAttribute, builder_.getI64IntegerAttr(*example));
  }
}

std::optional<Guard> ProgramBuilder::inWords(const Polynomial& polynomial) const {
  Guard guard;
  for (const Polynomial::Term& term : polynomial.terms()) {
    std::vector<int32_t>& words = guard.terms.emplace_back(Guard::Term{term.coefficient}).words;
    for (const Atom atom : term.atoms) {
      const Value value = atomValues_.lookup(atom);
      auto input = value ? value.getDefiningOp<InputOp>() : nullptr;
      if (!input) return std::nullopt;
      words.push_back(static_cast<int32_t>(input.getWord()));
    }
  }
  return guard;
}

std::optional<Guard> ProgramBuilder::inWords(Extent extent) const {
  return inWords(polynomialOf(extent));
}

std::vector<Guard> ProgramBuilder::guards() const {
  std::vector<Guard> all;
  for (const Polynomial& polynomial : integers_.guards())
    all.push_back(inWords(polynomial).value_or(Guard()));
  return all;
}

ValueId ProgramBuilder::add(Value value, AtomInfo info) {
  if (value.getType().isSignedInteger(64)) {
    value = MapOp::create(builder_, location_, builder_.getIndexType(), "astype", value);
  }
  if (value.getType().isIndex()) {
    const Atom atom = integers_.add(info);
    atomValues_[atom] = value;
    return idOf(Polynomial::of(atom));
  }
  entries_.push_back({value});
  return static_cast<ValueId>(entries_.size() - 1);
}

ValueIds ProgramBuilder::addAll(ValueRange values) {
  ValueIds ids;
  for (const Value value : values) ids.push_back(add(value));
  return ids;
}

ValueId ProgramBuilder::idOf(const Polynomial& polynomial) {
  const auto [known, isNew] = integerIds_.try_emplace(polynomial, entries_.size());
  if (isNew) entries_.push_back({.polynomial = polynomial});
  return known->second;
}

ValueId ProgramBuilder::idOf(Extent extent) {
  return extent.isConstant() ? idOf(Polynomial(extent.constant()))
                             : static_cast<ValueId>(extent.symbolId());
}

Extent ProgramBuilder::extentOf(ValueId id) const {
  const std::optional<int64_t> constant = entries_[id].polynomial.asConstant();
  return constant ? *constant : Extent::symbol(id);
}

Polynomial ProgramBuilder::polynomialOf(Extent extent) const {
  return extent.isConstant() ? extent.constant() : entries_[extent.symbolId()].polynomial;
}

Value ProgramBuilder::indexOfAtom(Atom atom) {
  const AtomInfo info = integers_.infoOf(atom);
  if (info.kind != AtomInfo::Kind::Derived) return atomValues_.lookup(atom);
  const Elementwise op = elementwiseOf(info.op);
  const Value a = indexOf(idOf(info.a));
  const Value b = indexOf(idOf(info.b));
  if (info.op == ExtentOp::Add) return arith::AddIOp::create(builder_, location_, a, b);
  if (info.op == ExtentOp::Subtract) return arith::SubIOp::create(builder_, location_, a, b);
  const Value result = map(op, {a, b}, resultType(infoOf(op).typing, DType::Int64));
  return MapOp::create(builder_, location_, builder_.getIndexType(), "astype", result);
}

/// Computes it in the current block, unless an enclosing block has already.
Value ProgramBuilder::indexOf(ValueId integer) {
  for (const BlockId block : open_) {
    const auto known = scopes_[block].integers.find(integer);
    if (known != scopes_[block].integers.end()) return known->second;
  }
  const Polynomial polynomial = entries_[integer].polynomial;
  const auto factorFor = [&](Atom atom) {
    const ValueId own = idOf(Polynomial::of(atom));
    return own == integer ? indexOfAtom(atom) : indexOf(own);
  };
  return scopes_[open_.back()].integers[integer] =
             writePolynomial(builder_, location_, polynomial, factorFor);
}

SmallVector<Value> ProgramBuilder::operandsOf(const ValueIds& ids) {
  SmallVector<Value> operands;
  for (const ValueId id : ids)
    operands.push_back(entries_[id].value ? entries_[id].value : indexOf(id));
  return operands;
}

Type ProgramBuilder::typeOf(ValueType type) {
  if (type.kind == ValueKind::Buffer) return builder_.getType<BufferType>();
  if (type.kind == ValueKind::Object) return builder_.getType<ObjectType>();
  return type.dtype == DType::Int64 ? builder_.getIndexType() : typeOf(type.dtype);
}

InputOp ProgramBuilder::input(Type type, IntegerAttr memory) {
  OpBuilder entry = OpBuilder::atBlockBegin(scopes_.front().block);
  return InputOp::create(entry, location_, type, takeWords(1), memory);
}

Extent ProgramBuilder::inputInteger(std::optional<int64_t> example, std::optional<int64_t> least) {
  InputOp op = input(builder_.getIndexType());
  AtomInfo info{.kind = example ? AtomInfo::Kind::Input : AtomInfo::Kind::Unknown,
                .least = least,
                .example = example.value_or(0)};
  if (least) {
    info.most = kLongestAxis;
    op->setAttr(kLeastAttribute, builder_.getI64IntegerAttr(*least));
  }
  return extentOf(add(op, info));
}

ValueId ProgramBuilder::inputScalar(DType dtype) { return add(input(typeOf(dtype))); }
ValueId ProgramBuilder::inputObject() { return add(input(builder_.getType<ObjectType>())); }
ValueId ProgramBuilder::inputBuffer(int32_t memory) {
  return add(input(builder_.getType<BufferType>(), builder_.getI32IntegerAttr(memory)));
}

void ProgramBuilder::assumeExtent(ValueId id) {
  const Polynomial& polynomial = entries_[id].polynomial;
  if (polynomial.terms().size() != 1 || polynomial.terms().front().atoms.size() != 1) return;
  const Atom atom = polynomial.terms().front().atoms.front();
  if (polynomial == Polynomial::of(atom)) integers_.boundUnknown(atom, 0, kLongestAxis);
}

const BufferRef& ProgramBuilder::buffer(ValueId id) {
  BufferRef& buffer = entries_[id].buffer;
  if (!buffer) {
    buffer = BufferRef::make();
    buffer->staged = id;
  }
  return buffer;
}

void ProgramBuilder::allocate(const BufferRef& buffer) {
  requireHost();
  buffer->staged = add(AllocOp::create(builder_, location_, builder_.getType<BufferType>(),
                                       bytesIn(buffer->layout)));
  entries_[buffer->staged].buffer = buffer;
}

void ProgramBuilder::record(Statement statement) {
  requireHost();
  const Shape& shape = statement.destination.shape;
  if (std::ranges::contains(shape, Extent(0))) return;
  for (Operand& operand : statement.operands()) {
    if (statement.action.kind != Action::Kind::Map) break;
    // An axis is broadcast if its extent is 1, which may turn out only at run time.
    View& view = operand.view;
    for (Term& term : view.terms) {
      if (term.axis == Term::kFixed) continue;
      term.step = term.step * broadcastStep(view.shape[term.axis],
                                            shape[shape.size() - view.rank() + term.axis]);
    }
  }
  write(statement);
  forgetFacts(statement.destination.buffer->staged);
}

void ProgramBuilder::noteFacts(const BufferRef& buffer) {
  if (!llvm::is_contained(withFacts_, buffer)) withFacts_.push_back(buffer);
}

/// The loops around this point are unfinished, so `Aliases` cannot be asked yet.
void ProgramBuilder::forgetFacts(std::optional<ValueId> written) {
  const auto areApart = [&](ValueId a, ValueId b) {
    if (a != b && entries_[std::max(a, b)].value.getDefiningOp<AllocOp>()) return true;
    auto one = entries_[a].value.getDefiningOp<InputOp>();
    auto other = entries_[b].value.getDefiningOp<InputOp>();
    return one && other && one.getMemory() != other.getMemory();
  };
  std::erase_if(withFacts_, [&](const BufferRef& buffer) {
    if (written && areApart(*written, buffer->staged)) return false;
    buffer->facts.reset();
    return true;
  });
}

Scalar ProgramBuilder::load(const Array& array) {
  const DType dtype = array.dtype();
  if (kernel_ != nullptr) {
    const auto [buffer, address] = placeOf(array);
    return {.dtype = dtype,
            .staged = add(LoadOp::create(builder_, location_, typeOf(dtype), buffer, address))};
  }
  const Value view = writeElement(array.view());
  return {.dtype = dtype, .staged = add(GetOp::create(builder_, location_, typeOf(dtype), view))};
}

void ProgramBuilder::store(const Array& array, const Scalar& value) {
  if (kernel_ != nullptr) {
    const auto [buffer, address] = placeOf(array);
    StoreOp::create(builder_, location_, valueOf(value), buffer, address);
    return;
  }
  const Value view = writeElement(array.view());
  SetOp::create(builder_, location_, valueOf(value), view);
  forgetFacts(array.buffer().staged);
}

}  // namespace nf::staging
