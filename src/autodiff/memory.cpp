#include "autodiff/memory.h"

#include "dialect/overlap.h"
#include "dialect/threads.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"

namespace nf::autodiff {

using namespace mlir;
using namespace ir;

namespace {

Values buffersAmong(ValueRange operands) {
  Values buffers;
  for (const Value operand : operands) {
    if (isView(operand)) buffers.push_back(bufferOf(operand));
    if (isBuffer(operand)) buffers.push_back(operand);
  }
  return buffers;
}

bool isCallWithEffect(Operation* op) {
  auto callback = dyn_cast<CallbackOp>(op);
  return callback ? callback.getKind() < CallEffect::Shows : isa<CallCOp>(op);
}

Site siteOf(Value maker) {
  auto input = maker.getDefiningOp<InputOp>();
  return input ? input.getMemoryAttr().getAsOpaquePointer() : maker.getImpl();
}

bool isFresh(Value buffer) {
  return isa_and_present<AllocOp, CopyOp, CallbackOp>(buffer.getDefiningOp());
}

/// Whether the write is over before any loop, branch or list gets hold of its buffer.
bool initializes(Operation* write, Value buffer) {
  Block* block = buffer.getParentBlock();
  Operation* own = block->findAncestorOpInBlock(*write);
  return llvm::all_of(buffer.getUsers(), [&](Operation* user) {
    const bool passesOn =
        isLoop(user) || isa<PutOp>(user) || user->hasTrait<OpTrait::IsTerminator>();
    return !passesOn || own->isBeforeInBlock(block->findAncestorOpInBlock(*user));
  });
}

std::optional<Polynomial> knownSizeOf(IndexAnalysis& analysis, Value maker) {
  if (isa_and_present<AllocOp, CopyOp>(maker.getDefiningOp())) {
    return analysis.polynomialOf(maker.getDefiningOp()->getOperands().back());
  }
  for (Operation* user : maker.getUsers()) {
    auto view = dyn_cast<ViewOp>(user);
    if (!view || !view.getWhole() || !maker.getDefiningOp<InputOp>()) continue;
    Polynomial bytes = bytesOf(dtypeOf(view.getType()));
    for (const Polynomial& extent : analysis.extentsOf(view)) bytes = bytes * extent;
    return bytes;
  }
  return std::nullopt;
}

}  // namespace

Values buffersReadBy(Operation* op) {
  if (auto launch = dyn_cast<LaunchOp>(op)) return buffersOf(launch, &BufferUse::reads);
  if (isa<RoutineOp>(op)) return buffersAmong(op->getOperands().drop_back());
  const bool reads = isRead(op) || isa<GetOp, CopyOp, CallbackOp, CallCOp>(op);
  return reads ? buffersAmong(op->getOperands()) : Values();
}

Values buffersWrittenBy(Operation* op) {
  if (auto launch = dyn_cast<LaunchOp>(op)) return buffersOf(launch, &BufferUse::writes);
  if (isa<WriteOp, SetOp, ScatterOp, RoutineOp>(op)) return buffersAmong(op->getOperands().back());
  return isCallWithEffect(op) ? buffersAmong(op->getOperands()) : Values();
}

SmallVector<Operation*> usersOf(Value buffer) {
  SmallVector<Operation*> users;
  for (Values pending = {buffer}; !pending.empty();) {
    for (Operation* user : pending.pop_back_val().getUsers()) {
      if (isa<ViewOp, ReindexOp>(user)) {
        pending.push_back(user->getResult(0));
      } else {
        users.push_back(buffer.getParentBlock()->findAncestorOpInBlock(*user));
      }
    }
  }
  return users;
}

bool isFirstUse(Operation* op, Value buffer) {
  return buffer.getDefiningOp<AllocOp>() && buffer.getParentBlock() == op->getBlock() &&
         llvm::none_of(usersOf(buffer), [&](Operation* user) { return user->isBeforeInBlock(op); });
}

Memory::Memory(DerivativeOp derivative) : derivative_(derivative) {
  auto function = derivative->getParentOfType<func::FuncOp>();
  function.walk([&](PutOp put) {
    if (const auto channel = put.getChannel()) channels_[*channel].push_back(put.getValue());
  });
  function.walk([&](Operation* op) {
    if (!isCallWithEffect(op) && !isa<DeferOp>(op)) return;
    for (const Value buffer : buffersAmong(op->getOperands()))
      exposed_.insert_range(sitesOf(buffer));
  });
  derivative.getPrimal().walk([&](Operation* op) { note(op); });
  const SmallVector<PullOp> pulls = pullsOf(derivative);
  if (pulls.empty()) return;
  Operation* last = derivative->getBlock()->findAncestorOpInBlock(*pulls.back());
  for (Operation* op = derivative; op != last;) {
    (op = op->getNextNode())->walk([&](Operation* inner) { note(inner); });
  }
}

void Memory::note(Operation* op) {
  for (const Value buffer : buffersWrittenBy(op)) writers_.push_back({op, buffer});
  if (!isCallWithEffect(op) && !isa<LaterOp>(op)) return;
  auto callback = dyn_cast<CallbackOp>(op);
  writers_.push_back({op, nullptr, !callback || callback.getKind() == CallEffect::Anything});
}

Values Memory::originsOf(Value value) const {
  auto item = value.getDefiningOp<ItemOp>();
  if (!item) return Values(ir::originsOf(value));
  const std::optional<uint64_t> channel = item.getChannel();
  return channel ? channels_.lookup(static_cast<int64_t>(*channel)) : Values();
}

const Values& Memory::makersOf(Value buffer) {
  const auto [known, isNew] = makers_.try_emplace(buffer);
  if (!isNew) return known->second;
  llvm::SetVector<Value> seen;
  seen.insert(buffer);
  for (size_t i = 0; i < seen.size(); ++i) {
    const Value value = seen[i];
    const Values origins = originsOf(value);
    seen.insert_range(origins);
    if (origins.empty()) known->second.push_back(value);
  }
  return known->second;
}

Sites Memory::sitesOf(Value buffer) {
  Sites sites;
  for (const Value maker : makersOf(buffer)) {
    if (!maker.getDefiningOp<UndefinedOp>()) sites.insert(siteOf(maker));
  }
  return sites;
}

bool Memory::mayShare(Value a, Value b) {
  const Sites others = sitesOf(b);
  return llvm::any_of(sitesOf(a), [&](Site site) { return others.contains(site); });
}

bool Memory::mayWrite(const Writer& writer, Value buffer) {
  if (writer.buffer) return mayShare(writer.buffer, buffer);
  return llvm::any_of(makersOf(buffer), [&](Value maker) {
    return exposed_.contains(siteOf(maker)) ||
           (writer.reachesInputs && maker.getDefiningOp<InputOp>());
  });
}

SmallVector<Operation*> Memory::writersIn(Operation* scope, Value buffer) {
  SmallVector<Operation*> found;
  const bool isOlder = !isDefinedIn(scope, buffer);
  for (const Writer& writer : writers_) {
    if (!scope->isAncestor(writer.op) || !mayWrite(writer, buffer)) continue;
    const bool isToNewer =
        writer.buffer && isFresh(writer.buffer) && isDefinedIn(scope, writer.buffer);
    if (!(isOlder && isToNewer)) found.push_back(writer.op);
  }
  return found;
}

bool Memory::isReadIn(Operation* scope, Value buffer) {
  return llvm::any_of(allIn(scope->getRegion(0)), [&](Operation* op) {
    return llvm::any_of(buffersReadBy(op), [&](Value other) { return mayShare(other, buffer); });
  });
}

/// In the same run of the block `within`.
bool Memory::mayRunAfter(Operation* later, Operation* point, Block* within) const {
  Operation* own = point;
  while (own->getBlock()->findAncestorOpInBlock(*later) == nullptr) own = own->getParentOp();
  Operation* other = own->getBlock()->findAncestorOpInBlock(*later);
  if (own == other ? !isa<scf::IfOp>(own) : own->isBeforeInBlock(other)) return true;
  return isInLoop(own->getBlock(), within->getParentOp());
}

bool Memory::isLasting(Value buffer, Operation* point, bool untilReversed) {
  return llvm::none_of(writers_, [&](const Writer& writer) {
    if (!mayWrite(writer, buffer)) return false;
    const bool isOwn = writer.buffer && isFresh(writer.buffer);
    if (isOwn && writer.buffer != buffer && initializes(writer.op, writer.buffer)) return false;
    if (!derivative_->isAncestor(writer.op)) return untilReversed;
    const bool isSameRun = isOwn && writer.buffer == buffer && isDefinedIn(derivative_, buffer);
    return mayRunAfter(writer.op, point,
                       isSameRun ? buffer.getParentBlock() : &bodyOf(derivative_));
  });
}

Operation* Memory::widestConstantScope(Value buffer, Operation* point) {
  for (Operation* outer = point->getParentOp(); outer != derivative_;
       outer = outer->getParentOp()) {
    if (isDefinedIn(outer, buffer) || !writersIn(outer, buffer).empty()) break;
    point = outer;
  }
  return point;
}

Polynomial Memory::sizeOf(IndexAnalysis& analysis, Value buffer) {
  const auto sizes = llvm::map_to_vector<1>(
      makersOf(buffer), [&](Value maker) { return knownSizeOf(analysis, maker); });
  Emitter after(derivative_);
  after.setInsertionPointAfterValue(buffer);
  if (!isDefinedIn(derivative_, buffer)) after.setInsertionPoint(derivative_);
  const DominanceInfo dominance;
  const auto isAvailable = [&](const Polynomial::Term& term) {
    return llvm::all_of(term.atoms, [&](Atom atom) {
      return dominance.properlyDominates(analysis.hostValueOf(atom), &*after.getInsertionPoint());
    });
  };
  if (const std::optional<Polynomial> first = sizes.empty() ? Polynomial() : sizes.front();
      first && llvm::all_equal(sizes) && llvm::all_of(first->terms(), isAvailable)) {
    return *first;
  }
  Value& measured = sizes_[buffer];
  if (!measured) measured = after.sizeOf(buffer);
  return analysis.polynomialOf(measured);
}

Value Memory::sizeOf(Emitter& out, Value buffer) {
  IndexAnalysis analysis;
  return IndexWriter(analysis).write(out, sizeOf(analysis, buffer));
}

}  // namespace nf::autodiff
