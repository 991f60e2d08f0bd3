// What a compiled host program needs from whoever runs it. It never unwinds: when anything fails
// it just returns, and the runner frees what it held.
#pragma once

#include "runtime/abi.h"

namespace nf::abi {

/// A buffer, a list or an object. The program counts its own references.
struct Handle {
  char* data;
  int64_t references;
  int64_t bytes;  ///< From `data` on. For a list, those of its items.
};

/// Room for one scalar, or for the address of a handle.
union Word {
  std::array<int64_t, 2> scalar;
  Handle* handle;
};

struct Host;
struct Range {
  int64_t first;
  int64_t length;
};
/// Runs some iterations of a loop. It uses only `allocate`, `free`, `launch`, `finish` and `poll`.
using LoopBody = void (*)(Host*, const void* captured, const Range*);

/// The functions that return a number return 0 if they failed.
struct Host {
  Handle* (*allocate)(Host*, int64_t bytes);
  void (*free)(Host*, Handle*);  ///< When it has no references left.
  /// `shape` has the kernel's `KernelShape`, its kept and reduced points, and the numbers of its
  /// constants, of its buffers, and of the words of `Reach` that follow the constants. A launch
  /// with any of those may be put off until `finish`, or any function here that needs its results.
  int64_t (*launch)(Host*, Entry run, Entry finish, const int64_t* shape, const int64_t* constants,
                    const Binding* buffers);
  void (*finish)(Host*);
  /// As `RoutineCall` takes them.
  int64_t (*routine)(Host*, const int64_t* constants, const Binding* buffers);
  /// As `nf.share`.
  int64_t (*share)(Host*, LoopBody, const void* captured, int64_t count);
  /// The results replace the inputs in `words`, and their handles come with one reference.
  int64_t (*call)(Host*, int64_t site, Word* words);
  /// Any buffer can serve as a list. `item` gives a reference.
  int64_t (*put)(Host*, Handle* list, int64_t layer, int64_t index, Handle* item);
  Handle* (*item)(Host*, Handle* list, int64_t layer, int64_t index);
  /// As `Schedule::answer`.
  int64_t (*schedule)(Host*, Handle* list, const void* request, void* answer);
  /// As `nf.later`. It copies `captured`, and its body gets no range.
  int64_t (*keep)(Host*, LoopBody, const void* captured, int64_t bytes);
  /// Called every few milliseconds at most, so that the program can be interrupted.
  int64_t (*poll)(Host*);

  // A program for a device never follows a handle's `data`, and has these in place of `launch` and
  // `routine`.

  /// `kernel` is the text of a kernel of either kind, or null for a routine.
  int64_t (*submit)(Host*, const char* kernel, const int64_t* constants, int64_t constantCount,
                    Handle* const* buffers, int64_t bufferCount);
  /// Copies one element to or from `value`.
  int64_t (*transfer)(Host*, Handle*, int64_t offset, int64_t bytes, char* value, int64_t writes);
  /// The address that `data` has on the host, for C code to read and write. Null if that failed.
  char* (*expose)(Host*, Handle*);

  /// The inputs, and the room for deferred callbacks. A pending site is stored as its number + 1.
  Word* words;
  int64_t hasPutOff;  ///< Any launch.
  /// For a failed check, `error` is the failure's number + 1.
  Status status;
  /// Stands in wherever there is no buffer or object. It is never freed.
  Handle nothing;
};

using Program = void (*)(Host*);

}  // namespace nf::abi
