// A call of an exported function: checking its arguments, and running the variant that fits them.

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "runtime/host_run.h"
#include "runtime/thread_pool.h"
#include "standalone/library.h"
#include "standalone/parts.h"
#include "support/settings.h"

/// The usual one would bring a demangler, which is larger than all the rest.
namespace __gnu_cxx {                                 // NOLINT
void __verbose_terminate_handler() { std::abort(); }  // NOLINT
}  // namespace __gnu_cxx

namespace nf::standalone {
namespace {

using Arguments = std::span<const nf_argument>;

constexpr int64_t kAddressSpace = int64_t{1} << 48;

struct Refusal {
  int code;
  std::string message;
};

void requireFeatures([[maybe_unused]] uint64_t wanted) {
#ifdef __x86_64__
  __builtin_cpu_init();
#define NF_FEATURE(name) std::pair(name, __builtin_cpu_supports(name) != 0),
  for (const auto& [name, isThere] : std::initializer_list<std::pair<const char*, bool>>{
#include "standalone/features.def"
       }) {
    if ((wanted & 1) != 0 && !isThere)
      throw Refusal{NF_CPU,
                    std::string("RuntimeError: this library needs a processor with ") + name};
    wanted >>= 1;
  }
#endif
}

class Setup {
 public:
  explicit Setup(const nf_library& library) {
    requireFeatures(library.features);
    settings.threads = threadCount();
    for (const nf_routine& given : std::span(library.routines, library.routine_count)) {
      Routine routine{
          .loop = given.loop, .kind = static_cast<Routine::Kind>(given.kind), .cost = given.cost};
      for (const int* next = given.operands; std::ssize(routine.operands) < given.operand_count;
           next += 2 + next[1]) {
        routine.operands.push_back({static_cast<DType>(next[0]), {next + 2, next + 2 + next[1]}});
      }
      addRoutine(std::move(routine));
    }
  }
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;
  ~Setup() {
    stopThreads();
    Storage::releaseIdle();
  }
};

[[noreturn]] void refuse(const nf_argument& argument, const std::string& why) {
  throw Refusal{NF_ARGUMENT, std::string("ValueError: ") + argument.name + " " + why};
}

int64_t bytesIn(const nf_argument& argument) {
  int64_t bytes = argument.element_bytes;
  bool isEmpty = false;
  for (const int64_t extent : std::span(argument.extents, argument.rank)) {
    if (extent < 0) refuse(argument, "has a negative extent");
    isEmpty |= extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes) ||
        bytes >= kAddressSpace)
      refuse(argument, "is too big");
  }
  return isEmpty ? 0 : bytes;
}

void check(Arguments arguments) {
  for (const nf_argument& one : arguments) {
    const auto first = reinterpret_cast<uintptr_t>(one.data);
    const uintptr_t end = first + bytesIn(one);
    if (first == end) continue;
    if (first == 0) refuse(one, "is a null pointer");
    if (first % one.alignment != 0) refuse(one, "is not aligned for its type");
    for (const nf_argument& other : std::span(arguments.data(), &one)) {
      if (one.is_written == 0 && other.is_written == 0) continue;
      const auto start = reinterpret_cast<uintptr_t>(other.data);
      if (std::max(first, start) < std::min(end, start + bytesIn(other)))
        refuse(one, std::string("overlaps ") + other.name + ", and one of them is written");
    }
  }
}

std::string shapeText(std::span<const int64_t> extents) {
  std::string text;
  for (const int64_t extent : extents) text += (text.empty() ? "" : " x ") + std::to_string(extent);
  return text;
}

void checkResults(Arguments results, const int64_t* wanted) {
  for (const nf_argument& result : results) {
    const std::span given(result.extents, result.rank);
    const std::span right(std::exchange(wanted, wanted + result.rank), result.rank);
    if (!std::ranges::equal(given, right))
      throw Refusal{NF_RESULT_SIZE, std::string("ValueError: ") + result.name +
                                        " must have the extents " + shapeText(right) + ", not " +
                                        shapeText(given)};
  }
}

class Run final : HostRun {
 public:
  Run(const nf_variant& variant, Arguments arguments)
      : HostRun(variant.word_count, nullptr), variant_(variant) {
    for (const auto& [word, number, part] : std::span(variant.inputs, variant.input_count)) {
      const nf_argument& argument = arguments[number];
      if (part == NF_HANDLE) {
        // An empty array's pointer may be null, or the same as another's.
        const int64_t bytes = bytesIn(argument);
        words[word].handle = &hold(bytes > 0 ? static_cast<char*>(const_cast<void*>(argument.data))
                                             : reinterpret_cast<char*>(&words[word]),
                                   bytes);
      } else {
        std::memcpy(&words[word], part == NF_NUMBER ? argument.data : &argument.extents[part],
                    part == NF_NUMBER ? argument.element_bytes : sizeof(int64_t));
      }
    }
  }

  /// Null if there is none.
  const char* brokenGuard() const {
    const int64_t* next = variant_.guards;
    for (int guard = 0; guard < variant_.guard_count; ++guard) {
      if (valueOf(next) < 0) return variant_.guard_texts[guard];
    }
    return nullptr;
  }

  void execute(Arguments results, const nf_argument& extents) {
    const std::span wanted(static_cast<int64_t*>(const_cast<void*>(extents.data)),
                           extents.extents[0]);
    if (const int64_t* next = variant_.result_extents) {
      for (int64_t& extent : wanted) extent = valueOf(next);
      checkResults(results, wanted.data());
    }
    const int64_t failures = routineFailures;
    run(reinterpret_cast<abi::Program>(variant_.program));
    if (routineFailures != failures) throw std::bad_alloc();
    if (status.error == 0) return;
    const nf_failure& failure = variant_.failures[status.error - 1];
    if (failure.code == NF_RESULT_SIZE) checkResults(results, wanted.data());
    throw Refusal{failure.code, filledIn(failure.message)};
  }

 private:
  /// Of the next polynomial. It is -1 if that overflows.
  int64_t valueOf(const int64_t*& next) const {
    int64_t sum = 0;
    bool overflows = false;
    for (int64_t terms = *next++; terms > 0; --terms) {
      int64_t product = *next++;
      for (int64_t factors = *next++; factors > 0; --factors)
        overflows |= __builtin_mul_overflow(product, words[*next++].scalar[0], &product);
      overflows |= __builtin_add_overflow(sum, product, &sum);
    }
    return overflows ? -1 : sum;
  }

  std::string filledIn(const char* next) const {
    std::string text;
    for (; *next != '\0'; ++next) {
      if (*next == '{' && next[1] != '{') {
        text += std::to_string(status.values[next[1] - '0']);
        next += 2;
      } else {
        text += *next == '{' || *next == '}' ? *next++ : *next;
      }
    }
    return text;
  }

  // Export refuses the programs that would need the first two.
  Kernel& kernelFor(const char*) override { throw std::logic_error("a kernel for a device"); }
  void callSite(int64_t, abi::Word*) override { throw std::logic_error("a call of Python"); }
  void checkInterrupts() override {}

  const nf_variant& variant_;
};

void call(const nf_library& library, const nf_function& function, Arguments arguments) {
  static const Setup setup(library);
  check(arguments.first(function.end_of_results));
  const char* broken = nullptr;
  for (const nf_variant& variant : std::span(function.variants, function.variant_count)) {
    Run run(variant, arguments);
    if (broken = run.brokenGuard(); broken != nullptr) continue;
    return run.execute(arguments.first(function.end_of_results).subspan(function.first_result),
                       arguments[function.end_of_results]);
  }
  throw Refusal{NF_VALUE,
                std::string("ValueError: the sizes do not fit; this function needs ") + broken};
}

}  // namespace
}  // namespace nf::standalone

int numfuse_call(const nf_library* library, const nf_function* function,
                 const nf_argument* arguments, char* message) {
  // The caller's rounding, flushing and traps would change the bits, or stop it at an idle lane.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  int code = 0;
  const auto report = [&](int kind, const char* text) {
    code = kind;
    std::snprintf(message, NF_MESSAGE_BYTES, "%s", text);
  };
  try {
    message[0] = '\0';
    nf::standalone::call(*library, *function, std::span(arguments, function->argument_count));
  } catch (const nf::standalone::Refusal& refusal) {
    report(refusal.code, refusal.message.c_str());
  } catch (const std::bad_alloc&) {
    report(NF_MEMORY, "MemoryError: unable to allocate memory for an array");
  } catch (const std::exception& error) {
    report(NF_VALUE, error.what());
  }
  std::fesetenv(&callers);
  return code;
}
