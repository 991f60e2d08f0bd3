/* What the generated C of an exported library tells its runtime. This header is for C too. */
#pragma once

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming) */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { NF_ARGUMENT = 1, NF_RESULT_SIZE, NF_VALUE, NF_INDEX, NF_MEMORY, NF_CPU };
enum { NF_MESSAGE_BYTES = 1024 };

/* A parameter, a result or a constant. A number is an array without axes. */
struct nf_argument {
  const char* name;
  const void* data;
  int element_bytes;
  int alignment;
  int is_written;
  int rank;
  const int64_t* extents;
};

enum { NF_HANDLE = -2, NF_NUMBER = -1 };
/* Where one of a program's words comes from. `part` is one of those two, or an axis. */
struct nf_input {
  int word;
  int argument;
  int part;
};

struct nf_failure {
  int code;
  const char* message; /* As in staging/interface.h. */
};

/* One compiled form of a function. A polynomial is the count of its terms, and for each its
   coefficient, the count of its factors and their words. */
struct nf_variant {
  void (*program)(void*);
  int word_count;
  int input_count;
  const struct nf_input* inputs;
  int guard_count;
  const int64_t* guards; /* Polynomials that must not be negative. */
  const char* const* guard_texts;
  const int64_t* result_extents; /* Polynomials, or null if the program works them out. */
  const struct nf_failure* failures;
};

/* The arguments from `first_result` up to `end_of_results` are results. The next one gets their
   extents. */
struct nf_function {
  int variant_count;
  const struct nf_variant* variants;
  int argument_count;
  int first_result;
  int end_of_results;
};

/* As runtime/routine.h has it. For each operand: its dtype, its count of core axes, and those. */
struct nf_routine {
  void (*loop)(char**, const intptr_t*, const intptr_t*, void*);
  int kind;
  int cost;
  int operand_count;
  const int* operands;
};

struct nf_library {
  uint64_t features; /* A bit for each row of features.def. */
  int routine_count;
  const struct nf_routine* routines;
};

/* Gives 0, or one of the codes and a message. */
int numfuse_call(const struct nf_library* library, const struct nf_function* function,
                 const struct nf_argument* arguments, char* message);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
