#include "bindings/program.h"

#include <nanobind/stl/array.h>

#include <chrono>

#include "array/trace.h"
#include "bindings/array_object.h"
#include "runtime/host_run.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf::bindings {
namespace {

using Clock = std::chrono::steady_clock;
/// How long other Python threads wait for their turn. It is CPython's own interval.
constexpr auto kTurn = std::chrono::milliseconds(5);

/// Keeps an array's memory in its buffer while a program on a device uses it.
class Pin {
 public:
  explicit Pin(Array array) : array_(std::move(array)) { ++buffer().pins; }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() {
    --buffer().pins;
    settleQuietly(buffer());
  }
  Buffer& buffer() const { return array_.buffer(); }

 private:
  Array array_;
};

/// The Python side of a handle.
struct Attached {
  nb::object owner;     ///< Of a buffer's memory. For an object, the object.
  nb::object original;  ///< The array that the buffer came from, if any.
  /// The original, or else the latest array made for Python. The same array must be one object.
  nb::object latest;
  Strided elements{};
  bool writable = false;
  /// Only on a device. Without an `owner`, arrays for Python are views of its buffer.
  std::shared_ptr<Pin> pin;

  bool describes(int64_t offset, const Strided& other, const Form& form) const {
    if (elements.offset != offset || elements.dtype != form.dtype || writable != form.writable ||
        elements.shape != other.shape) {
      return false;
    }
    for (int axis = 0; axis < other.shape.size(); ++axis) {
      if (other.shape[axis].constant() > 1 && elements.strides[axis] != other.strides[axis]) {
        return std::ranges::contains(other.shape, Extent(0));
      }
    }
    return true;
  }
};

class Run final : HostRun {
 public:
  explicit Run(const Program& program)
      : HostRun(program.wordCount, program.device), program_(program) {
    if (program.device != nullptr) offerDevice();
  }

  /// Gives false unless everything is as the program expects.
  bool bind(std::span<const nb::handle> arguments) {
    objects_.reserve(program_.reads.size());
    for (const Read& read : program_.reads) {
      objects_.push_back(read.fetch(read.access == Read::Access::Argument ? arguments[read.parent]
                                                                          : parentOf(read)));
      if (!bind(read, objects_.back())) return false;
      if (read.objectWord >= 0) words[read.objectWord].handle = &holdObject(objects_.back());
    }
    if (spans_.empty()) givesNumfuse_ = program_.makesNumfuseArrays;
    if (!hasOwnArrays_ && program_.device != Placement::usual) return false;
    joinOverlapping();
    if (device() != nullptr) lendToDevice();
    return overlapsAsExpected() &&
           std::ranges::all_of(program_.guards, [&](const auto& guard) { return holds(guard); });
  }

  /// The first call runs the program, and any others what it has left for later.
  nb::object execute() {
    const profile::Span span("kernel", "jit call", profile::here());
    ++stats.kernelsLaunched;
    const Placement placement(Device::anyInUse() ? std::optional(device()) : std::nullopt);
    waitForDevice();
    try {
      hasResumed_ = canResume();
      if (hasResumed_) seen_.clear();
      hasResumed_ ? resume() : run(program_.code.entry);
    } catch (...) {
      runDeferred();
      throw;
    }
    runDeferred();
    if (status.error != 0) fail(program_.failures[status.error - 1]);
    return result_.is_valid() ? std::move(result_) : nb::none();
  }

 private:
  struct Span {
    char* first;
    char* end;
    bool mayOverlap;
    abi::Word* words;  ///< The handle, and then any offset.
  };

  /// Moves the start of an array's buffer back.
  static void widen(const Span& span, char* first, const char* end) {
    Held& held = *static_cast<Held*>(span.words[0].handle);
    span.words[1].scalar[0] += held.data - first;
    held.data = first;
    static_cast<Attached*>(held.attachment.get())->elements.offset = span.words[1].scalar[0];
    held.bytes = end - first;
  }

  void joinOverlapping() {
    if (std::ranges::none_of(spans_, &Span::mayOverlap)) return;
    std::ranges::sort(spans_, {}, &Span::first);
    for (auto first = spans_.begin(), next = first; first != spans_.end(); first = next) {
      const char* end = first->end;
      for (++next; next != spans_.end() && next->first < end; ++next)
        end = std::max<const char*>(end, next->end);
      for (const Span& span : std::span(first, next)) {
        if (span.mayOverlap) widen(span, first->first, end);
      }
    }
  }

  // On a device

  static Attached& attachedTo(const Held& held) {
    return *static_cast<Attached*>(held.attachment.get());
  }

  /// Its services allocate and compile, which a plan in another thread may be doing too.
  void waitForDevice() const {
    if (device() != nullptr) trace().waitUntilIdle();
  }

  void pin(Held& held, const Array& array) {
    pins_.push_back(attachedTo(held).pin = std::make_shared<Pin>(array));
    held.memory = &array.buffer().storage;
  }

  static Strided bytesIn(const Storage& storage) {
    return Strided::of(DType::UInt8, 0, {static_cast<int64_t>(storage.bytes())}, {1});
  }

  void lend(Held& held, char* first, const char* end) {
    Storage storage = borrowMemory(attachedTo(held).owner, first, end);
    const Strided layout = bytesIn(storage);
    pin(held, Array::adopt(std::move(storage), layout, true));
    held.origin = first;
  }

  /// Arrays of the host's that overlap get one copy between them.
  void lendToDevice() {
    const Placement placement(device());
    const Held* joined = nullptr;
    for (const Span& span : spans_) {
      Held& held = *static_cast<Held*>(span.words[0].handle);
      if (held.memory != nullptr) continue;
      if (!span.mayOverlap) {
        lend(held, span.first, span.end);
      } else if (joined != nullptr && joined->data == held.data && joined->bytes == held.bytes) {
        std::tie(held.memory, held.origin, attachedTo(held).pin) =
            std::tie(joined->memory, joined->origin, attachedTo(*joined).pin);
      } else {
        lend(held, held.data, held.data + held.bytes);
        joined = &held;
      }
    }
  }

  /// Before Python runs, which may look at any memory that it shares with the program.
  void settlePins() {
    std::erase_if(pins_, [](const std::weak_ptr<Pin>& one) { return one.expired(); });
    for (const std::weak_ptr<Pin>& one : pins_) one.lock()->buffer().settle();
  }

  std::optional<NumpyLayout> holdOnDevice(nb::handle object, const Array& array, abi::Word& word) {
    char* origin = trace().storageForWriting(array).address();
    const Strided elements = array.view().strided();
    auto layout = NumpyLayout::of(array.dtype(), elements.shape, elements.strides,
                                  origin + elements.offset.constant(), array.isWritable());
    Held& held = hold(layout.first, layout.end - layout.first);
    held.attachment =
        std::make_shared<Attached>(Attached{{},
                                            nb::borrow(object),
                                            nb::borrow(object),
                                            {layout.dtype, 0, layout.shape, layout.strides},
                                            layout.writable});
    pin(held, array);
    held.origin = origin;
    word.handle = &held;
    return layout;
  }

  /// Hands the memory that the program has allocated to a buffer.
  void publish(Held& held, const Strided& elements) {
    if (!held.storage) held.storage.at(device(), Access::Reserve);
    held.attachment = std::make_shared<Attached>();
    const bool isWhole = elements.isDense() && elements.offset == 0 &&
                         product(elements.shape) * bytesOf(elements.dtype) == held.bytes;
    const Placement placement(givesNumfuse_ ? device() : nullptr);
    const Strided layout = isWhole ? elements : bytesIn(held.storage);
    pin(held, Array::adopt(std::move(held.storage), layout, true));
  }

  nb::handle parentOf(const Read& read) const {
    return read.parent < 0 ? nb::handle() : nb::handle(objects_[read.parent]);
  }

  bool bind(const Read& read, nb::handle object) {
    using enum Read::Expect;
    if (read.expect == Anything) return true;
    if (read.expect == Absent || !object.is_valid())
      return read.expect == Absent && !object.is_valid();
    switch (read.expect) {
      case Identical: return object.is(read.expected);
      case Equal: return isInterchangeable(object, read.expected);
      case Same: return object.is(objects_[read.other]);
      case Array: return bindArray(read, object);
      case Unique:
        if (std::ranges::contains(unique_, object.ptr())) return false;
        unique_.push_back(object.ptr());
        break;
      default: break;
    }
    if (!object.type().is(read.expected)) return false;
    if (read.expect != Number) return true;
    const std::optional<Scalar> number = scalarOf(object);
    if (number) words[read.word].scalar = number->words;
    return number.has_value();
  }

  /// Holds the memory of an array of either library.
  std::optional<NumpyLayout> holdArray(nb::handle object, abi::Word& word) {
    const ArrayObject* own = asArrayObject(object);
    if (own != nullptr && device() != nullptr && !own->array.buffer().isSeenOnHost())
      return holdOnDevice(object, own->array, word);
    nb::object view = own != nullptr ? toNumpy(own->array) : nb::borrow(object);
    const std::optional<NumpyLayout> layout = layoutOf(view);
    if (!layout) return layout;
    Held& held = hold(layout->first, layout->end - layout->first);
    held.attachment =
        std::make_shared<Attached>(Attached{std::move(view),
                                            nb::borrow(object),
                                            nb::borrow(object),
                                            {layout->dtype, 0, layout->shape, layout->strides},
                                            layout->writable});
    word.handle = &held;
    return layout;
  }

  Held& holdObject(nb::handle object) {
    Held& held = hold(nullptr);
    held.attachment = std::make_shared<Attached>(Attached{nb::borrow(object), {}});
    return held;
  }

  bool bindArray(const Read& read, nb::handle object) {
    if (const ArrayObject* own = asArrayObject(object)) {
      if (own->array.buffer().device != device()) return false;
      hasOwnArrays_ = true;
    }
    abi::Word* word = words + read.word;
    const std::optional<NumpyLayout> layout = holdArray(object, *word++);
    if (!layout || ArrayForm::of(*layout) != read.form) return false;
    spans_.push_back({layout->lowest, layout->end, read.mayOverlap, words + read.word});
    if (read.hasOffset()) {
      word++->scalar = {0};
      widen(spans_.back(), layout->lowest, layout->end);
    }
    for (int axis = 0; axis < layout->shape.size(); ++axis) {
      if (read.form.extents[axis] == ArrayForm::kAny)
        word++->scalar = {layout->shape[axis].constant()};
      if (!read.form.dense && read.form.strides[axis] == ArrayForm::kAny) {
        word++->scalar = {layout->strides[axis].constant()};
      }
    }
    givesNumfuse_ |= asArrayObject(object) != nullptr;
    return true;
  }

  /// A variant for overlapping arrays is slower, so it does not take others.
  bool overlapsAsExpected() const {
    bool anyDo = false;
    for (size_t i = 0; i < spans_.size(); ++i) {
      for (const Span& other : std::span(spans_).first(i)) {
        if (spans_[i].first >= other.end || other.first >= spans_[i].end) continue;
        if (!spans_[i].mayOverlap || !other.mayOverlap) return program_.code.entry == nullptr;
        anyDo = true;
      }
    }
    return anyDo || std::ranges::none_of(spans_, &Span::mayOverlap);
  }

  bool holds(const staging::Guard& guard) const {
    int64_t sum = 0;
    for (const staging::Guard::Term& term : guard.terms) {
      int64_t product = term.coefficient;
      for (const int32_t word : term.words) {
        if (__builtin_mul_overflow(product, words[word].scalar[0], &product)) return false;
      }
      if (__builtin_add_overflow(sum, product, &sum)) return false;
    }
    return sum >= 0;
  }

  nb::object boxArray(const Form& form, const abi::Word*& word) {
    abi::Handle* handle = word++->handle;
    const int64_t offset = word++->scalar[0];
    Strided elements{.dtype = form.dtype};
    for (Shape* numbers : {&elements.shape, &elements.strides}) {
      for (int axis = 0; axis < form.rank; ++axis) numbers->push_back(word++->scalar[0]);
    }
    if (handle == &nothing) return nb::none();
    Held& held = *static_cast<Held*>(handle);
    const auto inBuffer = [&] {
      return Strided::of(form.dtype, held.data - held.origin + offset, elements.shape,
                         elements.strides);
    };
    if (!held.attachment && device() != nullptr) {
      publish(held, inBuffer());
    } else if (!held.attachment) {
      const auto attached = std::make_shared<Attached>();
      attached->owner = storageCapsule(held.storage);
      held.attachment = attached;
    }
    Attached& attached = attachedTo(held);
    const auto onDevice = [&] {
      return nf::Array::in(BufferRef::to(attached.pin->buffer()), inBuffer(), form.writable);
    };
    const auto forNumpy = [&] {
      return attached.owner.is_valid()
                 ? numpyView(attached.owner, held.data + offset, elements, form.writable)
                 : toNumpy(onDevice());
    };
    if (form.isNumpys) return forNumpy();
    if (!form.isNewView && attached.latest.is_valid() &&
        attached.describes(offset, elements, form)) {
      return attached.latest;
    }
    const bool staysOnDevice = givesNumfuse_ && !attached.owner.is_valid();
    nb::object result = staysOnDevice ? wrap(onDevice(), attached.original) : forNumpy();
    if (givesNumfuse_ && !staysOnDevice) {
      const ArrayObject* own =
          attached.original.is_valid() ? asArrayObject(attached.original) : nullptr;
      std::optional<nf::Array> array =
          own != nullptr ? fromNumpyWithin(result, own->array) : fromNumpy(result);
      if (array) result = wrap(std::move(*array), attached.original);
    }
    if (!form.isNewView && !attached.original.is_valid()) {
      attached.latest = result;
      attached.elements = elements;
      attached.elements.offset = offset;
      attached.writable = form.writable;
    }
    return result;
  }

  nb::object box(const Form& form, const abi::Word*& word) {
    if (form.kind == Form::Kind::Array) return boxArray(form, word);
    if (form.kind == Form::Kind::Scalar) return toPython({form.dtype, form.weak, word++->scalar});
    abi::Handle* handle = word++->handle;
    if (handle == &nothing) return nb::none();
    const nb::object& object =
        static_cast<Attached*>(static_cast<Held*>(handle)->attachment.get())->owner;
    if (!object.is_valid()) return nb::none();
    const ArrayObject* own = form.isNumpys ? asArrayObject(object) : nullptr;
    return own != nullptr ? toNumpy(own->array) : object;
  }

  bool unbox(const Form& form, nb::handle object, abi::Word*& word) {
    if (!object.is_valid()) return false;
    if (form.kind == Form::Kind::Object) {
      word++->handle = &holdObject(object);
      return true;
    }
    if (form.kind == Form::Kind::Scalar) {
      const std::optional<Scalar> number = scalarOf(object);
      if (number) word++->scalar = number->words;
      return number && number->dtype == form.dtype && number->weak == form.weak;
    }
    const std::optional<NumpyLayout> layout = holdArray(object, *word++);
    if (!layout || layout->dtype != form.dtype || layout->shape.size() != form.rank) return false;
    if (Held& held = *static_cast<Held*>(word[-1].handle);
        device() != nullptr && held.memory == nullptr) {
      lend(held, layout->lowest, layout->end);
    }
    word++->scalar = {0};
    for (const Shape* numbers : {&layout->shape, &layout->strides}) {
      for (const Extent number : *numbers) word++->scalar = {number.constant()};
    }
    return !form.writable || (layout->writable && layout->from(layout->first).distinct);
  }

  nb::object invoke(const Site& site, const abi::Word* word) {
    std::vector<nb::object> arguments;
    arguments.reserve(site.inputs.size());
    for (const Form& form : site.inputs) arguments.push_back(box(form, word));
    static_assert(sizeof(nb::object) == sizeof(PyObject*));
    nb::object result = checked(PyObject_Vectorcall(site.function.ptr(),
                                                    reinterpret_cast<PyObject**>(arguments.data()),
                                                    arguments.size(), nullptr));
    waitForDevice();
    return result;
  }

  /// Makes the writes to attributes and variables that the program has kept to itself.
  void runDeferred() {
    settlePins();
    for (const auto& [index, word] : program_.written) {
      const int64_t pending = std::exchange(words[word].scalar[0], 0);
      if (pending == 0) continue;
      const Site& site = program_.sites[pending - 1];
      invoke(site, words + site.firstWord);
      if (!seen_.empty())
        seen_[index] = program_.reads[index].fetch(parentOf(program_.reads[index]));
    }
  }

  void callSite(int64_t number, abi::Word* word) override {
    const Site& site = program_.sites[number];
    if (seen_.empty() && !site.ends && !hasResumed_) seen_ = objects_;
    runDeferred();
    std::optional<profile::Span> span;
    if (!site.ends) span.emplace("callback", "callback");
    const nb::object result = invoke(site, word);
    if (site.ends) {
      result_ = result;
      return;
    }
    bool fits = true;
    for (size_t i = 0; i < site.results.size(); ++i) {
      fits = fits && unbox(site.results[i],
                           site.results.size() == 1 ? result : nb::object(result[i]), word);
    }
    if (!fits)
      fail({"OverflowError", "compiled code cannot hold the result of this call", site.file,
            site.line});
    auto reload = site.reloads.begin();
    for (int32_t index = 0; index < std::ssize(seen_); ++index) {
      const Read& read = program_.reads[index];
      if (!read.canChange) continue;
      nb::object now = read.fetch(parentOf(read));
      const bool isReloaded = reload != site.reloads.end() && reload->first == index;
      if (isReloaded ? !unbox((reload++)->second, now, word)
                     : !isInterchangeable(now, seen_[index])) {
        fail({"RuntimeError",
              "this call changed " + std::string(nb::repr(read.key).c_str()) +
                  " in a way that the compiled function around it cannot follow; make the change "
                  "in the function itself, or between calls to it",
              site.file, site.line});
      }
      seen_[index] = std::move(now);
    }
  }

  void checkInterrupts() override {
    if (Clock::now() - lastTurn_ > kTurn) {
      trace().hooks.unlocked([] {});
      lastTurn_ = Clock::now();
    }
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
    waitForDevice();
  }

  Kernel& kernelFor(const char* text) override { return program_.code.kernelFor(text); }

  void fail(const staging::Failure& failure) const {
    program_.fail(failure.exception.c_str(), failure.message.c_str(), status.values,
                  failure.file.c_str(), failure.line);
  }

  const Program& program_;
  /// What each read gave on entry, and what it gave after the latest callback.
  std::vector<nb::object> objects_;
  std::vector<nb::object> seen_;
  std::vector<PyObject*> unique_;
  std::vector<Span> spans_;
  std::vector<std::weak_ptr<Pin>> pins_;
  bool hasOwnArrays_ = false;
  bool givesNumfuse_ = false;
  bool hasResumed_ = false;
  nb::object result_;
  Clock::time_point lastTurn_;
};

}  // namespace

nb::object Program::call(nb::handle function, nb::handle positional, nb::handle keywords) const {
  if (!floatErrorsAreHarmless()) return nb::tuple();
  const std::array arguments = {function, positional, keywords};
  if (hasContinuation && code.entry != nullptr) {
    const auto run = std::make_shared<Run>(*this);
    if (!run->bind(arguments)) return nb::none();
    const nb::object result = run->execute();
    // The members go in reverse order, and the run refers to the program.
    const std::pair owners(nb::find(this), run);
    return nb::make_tuple(result, Continuation{[owners] { return owners.second->execute(); }});
  }
  Run run(*this);
  if (!run.bind(arguments)) return nb::none();
  return code.entry == nullptr ? nb::tuple() : nb::make_tuple(run.execute());
}

}  // namespace nf::bindings
