#include "array/trace.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <ranges>

#include "support/profile.h"
#include "support/settings.h"

namespace nf {
namespace {

/// Copying this much of someone else's memory costs less than giving up fusion.
constexpr size_t kSnapshotBytes = size_t{64} << 10;

static_assert(sizeof(Statement) <= 1536, "recording copies one of these for each operation");

void requireReal(const Array& array) {
  if (array.buffer().staged != Buffer::kReal)
    unsupported("an array whose values are not known yet");
}

/// Tells places in a program apart, and stays the same from one iteration of a loop to the next.
uint64_t signatureOf(const Statement& statement) {
  uint64_t signature = statement.action.code();
  for (const Operand& operand : statement.operands()) {
    signature = (signature * 31) + operand.view.rank();
    for (const Term& term : operand.view.terms) {
      const bool isShift = term.axis != Term::kFixed && term.start.constant() <= 2;
      signature = (signature * 5) + (isShift ? term.start.constant() : 3);
    }
  }
  return signature;
}

}  // namespace

void Trace::beginOperation() {
  waitUntilIdle();
  if (!statements_.empty() && cuts_.shouldCut(Array::reachableBuffers())) sync();
  operationStart_ = statements_.size();
  urgent_ = false;
}

void Trace::finishUrgently() {
  try {
    flush(nullptr, true);
  } catch (...) {
    keepOnly([&](size_t index) { return index < operationStart_; });
    throw;
  }
  urgent_ = false;
}

void Trace::waitForRunner(bool servesSignals) {
  // By the system's clock, for the sake of the thread sanitizer.
  hooks.unlocked([&] {
    const std::unique_lock wait(runner_, std::chrono::system_clock::now() + kSignalInterval);
  });
  if (servesSignals) hooks.serveSignals();
}

void Trace::runAlone(const std::function<void()>& work) {
  const std::scoped_lock lock(runner_);
  running_ = true;
  try {
    hooks.unlocked(work);
  } catch (...) {
    running_ = false;
    throw;
  }
  running_ = false;
}

Device* Trace::deviceFor(const Buffer& target, std::span<const Input> inputs) const {
  const auto isAtHand = [](const Input& input) {
    return input.array() == nullptr || input.array()->buffer().isAtHand();
  };
  const bool staysHere = target.device != nullptr && (device_ == nullptr || statements_.empty()) &&
                         target.isAtHand() && std::ranges::all_of(inputs, isAtHand);
  return staysHere ? nullptr : target.device;
}

void Trace::record(const Action& action, const Array& destination, std::span<const Input> inputs) {
  requireReal(destination);
  for (const Input& input : inputs) {
    if (input.array() != nullptr) requireReal(*input.array());
  }
  const int64_t points = destination.size().constant();
  if (points == 0) return;
  const int32_t line = profile::here();
  waitUntilIdle();
  Buffer& target = destination.buffer();
  if (Device* device = deviceFor(target, inputs); device != device_) {
    sync();
    device_ = device;
  }
  Statement& statement = statements_.emplace_back(action, destination.view(), inputs);
  statement.line = line;
  try {
    for (Operand& operand : statement.operands()) {
      if (!operand.isScalar() && operand.view.buffer->isShared()) {
        const profile::Span span("sharing", "reads shared memory", line);
        protectFromSharing(operand, target);
      }
    }
  } catch (...) {
    statements_.pop_back();
    throw;
  }
  urgent_ |= settings.eager;
  if (target.isShared()) {
    const profile::Span span("sharing", "writes shared memory", line);
    urgent_ = true;
  }
  const bool reduces = action.kind == Action::Kind::Reduce;
  cuts_.noteStatement(signatureOf(statement),
                      reduces ? statement.slots[0].view.size().constant() : points,
                      static_cast<bool>(target.storage));
  notePending(statement);
  target.facts.reset();
}

/// Other code may change a shared operand at any time after this operation, so the statement
/// either reads a copy or runs at once. The compiler takes different buffers to be disjoint, and
/// two that wrap the same memory are not.
void Trace::protectFromSharing(Operand& operand, const Buffer& destination) {
  Buffer& source = *operand.view.buffer;
  const bool isSmall =
      source.storage.bytes() <= kSnapshotBytes && !destination.isShared() && source.isSeenOnHost();
  const bool aliases = &source != &destination && source.storage.intersects(destination.storage);
  if (!isSmall && !aliases) {
    urgent_ = true;
    return;
  }
  BufferRef copy = BufferRef::make();
  copy->layout = source.layout;
  copy->storage = Storage(source.storage.bytes());
  std::memcpy(copy->storage.data(), source.storage.at(nullptr, Access::Read),
              source.storage.bytes());
  operand.view.buffer = std::move(copy);
}

void Trace::notePending(const Statement& statement) {
  Buffer& target = *statement.destination.buffer;
  if (!target.hasPendingWrite && target.handles > 0) ++awaited_;
  target.hasPendingWrite = true;
  statement.forEachBuffer([](Buffer& buffer) { buffer.hasPendingUse = true; });
}

void Trace::noteUnreachable(Buffer& buffer) noexcept {
  cuts_.noteRetained(buffer.storage.bytes());
  if (buffer.hasPendingWrite && --awaited_ == 0 && !running_) {
    keepOnly([](size_t) { return false; });
  }
}

void Trace::sync() {
  waitUntilIdle();
  if (!statements_.empty()) flush(nullptr, false, Defer::Nothing);
}

Storage& Trace::storageForReading(const Array& array) {
  requireReal(array);
  waitUntilIdle();
  Buffer& buffer = array.buffer();
  if (buffer.hasPendingWrite) flush(&buffer, false);
  if (!buffer.storage) {
    const Layout& layout = buffer.layout;
    buffer.storage =
        Storage::unplaced((product(layout.extents) * bytesOf(layout.dtype)).constant());
    buffer.storage.at(buffer.device, Access::Reserve);
  }
  return buffer.storage;
}

Storage& Trace::storageForWriting(const Array& array) {
  waitUntilIdle();
  if (array.buffer().hasPendingUse) flush(&array.buffer(), true);
  array.buffer().facts.reset();
  return storageForReading(array);
}

char* Trace::dataForReading(const Array& array) {
  return storageForReading(array).at(nullptr, Access::Read) + array.view().offset().constant();
}

char* Trace::dataForWriting(const Array& array) {
  return storageForWriting(array).at(nullptr, Access::Write) + array.view().offset().constant();
}

/// Long work goes to another thread, so that this one can serve signals. Work on shared memory must
/// not outlast its call, and devices and the profile keep to one thread.
void Trace::flush(Buffer* wanted, bool forWriting, Defer defer) {
  const bool mustStay = urgent_ || Device::anyInUse() || profile::isOn();
  while (!flushHere(wanted, forWriting, defer, mustStay)) {
    const auto work = [=, this, own = wanted != nullptr ? BufferRef::to(*wanted) : BufferRef()] {
      waitUntilIdle(false);
      flushHere(wanted, forWriting, defer, true);
    };
    if (!hooks.aside(work)) return work();
    // A handler or another thread may have recorded more meanwhile.
    waitUntilIdle();
    operationStart_ = statements_.size();
    if (wanted == nullptr || !(forWriting ? wanted->hasPendingUse : wanted->hasPendingWrite))
      return;
  }
}

bool Trace::flushHere(const Buffer* wanted, bool forWriting, Defer defer, bool mayBeLong) {
  if (!select(defer, wanted, forWriting)) select(Defer::Nothing, wanted, forWriting);
  try {
    return run(mayBeLong);
  } catch (const std::bad_alloc&) {
    // An array that will never fit must not keep the others from being computed.
    if (wanted == nullptr || !select(Defer::AllButWanted, wanted, forWriting)) throw;
    return run(true);
  }
}

/// Decides which statements run now and which stay as the recipes of deferred arrays. Fails if a
/// recipe would read something that is about to change.
bool Trace::select(Defer defer, const Buffer* wanted, bool forWriting) {
  for (const Statement& statement : statements_) {
    statement.forEachBuffer([&](Buffer& buffer) {
      const bool mayWait = defer == Defer::AllButWanted ||
                           (defer == Defer::Transient && buffer.transient && !settings.eager);
      const bool deferred = mayWait && buffer.handles > 0 && !buffer.storage && &buffer != wanted;
      buffer.marks = {.survives = buffer.handles > 0 && !deferred, .deferred = deferred};
    });
  }
  selected_.clear();
  deferred_.assign(statements_.size(), false);
  bool isSafe = true;
  for (size_t index = statements_.size(); index-- > 0;) {
    const Statement& statement = statements_[index];
    Buffer::Marks& target = statement.destination.buffer->marks;
    if (target.deferred) {
      deferred_[index] = true;
      statement.forEachSource([&](Buffer& source) {
        if (!source.storage && !source.marks.survives) {
          source.marks.deferred = true;
          return;
        }
        source.marks.survives = true;
        isSafe &=
            !source.marks.writtenLater && !source.isShared() && !(forWriting && &source == wanted);
      });
    }
    if (target.survives || target.needed) {
      selected_.push_back(&statement);
      target.writtenLater = true;
      statement.forEachSource([](Buffer& source) { source.marks.needed = true; });
    }
  }
  std::ranges::reverse(selected_);
  return isSafe;
}

bool Trace::run(bool mayBeLong) {
  if (!selected_.empty()) {
    batch_.assign(selected_);
    arguments_.clear();
    results_.clear();
    for (const Batch::BufferUse& use : batch_.buffers()) {
      if (use.stored) arguments_.push_back(&use.buffer->storage);
      if (use.survives && !use.pinned) results_.push_back(&use.buffer->storage);
    }
    try {
      const profile::Span span("flush", "flush", selected_.back()->line);
      if (Device::anyInUse() && device_ == nullptr) bringOperandsToHost();
      const Plan* plan = hooks.plan(batch_, mayBeLong);
      if (plan == nullptr) return false;
      plans_.prepare(*plan, batch_.arguments(), arguments_, device_);
      if (plans_.isLong() && !mayBeLong) {
        plans_.abandon();
        return false;
      }
      lines_.clear();
      for (const Statement* statement : selected_) lines_.push_back(statement->line);
      if (plans_.isSlow()) {
        runAlone([&] { plans_.execute(lines_); });
      } else {
        plans_.execute(lines_);
      }
    } catch (...) {
      plans_.abandon();
      throw;
    }
    plans_.deliver(results_);
  }
  std::vector<BufferRef> moved;
  if (Device::anyInUse() && !selected_.empty()) {
    for (const Batch::BufferUse& use : batch_.buffers()) {
      if (use.survives) moved.push_back(BufferRef::to(*use.buffer));
    }
  }
  keepOnly([&](size_t index) { return deferred_[index]; });
  for (const BufferRef& buffer : moved) buffer->settle();  // If this fails, nothing must run twice.
  return true;
}

/// The plan may write to the memory of one that does not survive.
void Trace::bringOperandsToHost() {
  for (const Batch::BufferUse& use : batch_.buffers()) {
    const bool isOnlyRead = use.buffer->device != nullptr && !use.buffer->hasPendingWrite &&
                            (use.survives || use.pinned);
    if (use.stored) use.buffer->storage.at(nullptr, isOnlyRead ? Access::Read : Access::Write);
  }
}

template <class Predicate>
void Trace::keepOnly(Predicate keep) noexcept {
  size_t kept = 0;
  for (size_t index = 0; index < statements_.size(); ++index) {
    statements_[index].forEachBuffer([](Buffer& buffer) {
      buffer.hasPendingUse = buffer.hasPendingWrite = buffer.transient = false;
    });
    if (!keep(index)) continue;
    if (kept != index) std::swap(statements_[kept], statements_[index]);
    ++kept;
  }
  statements_.erase(statements_.begin() + static_cast<ptrdiff_t>(kept), statements_.end());
  awaited_ = 0;
  for (const Statement& statement : statements_) notePending(statement);
  operationStart_ = kept;
  cuts_.reset(kept);
}

}  // namespace nf
