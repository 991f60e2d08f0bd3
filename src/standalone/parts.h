// What the files of an exported library's runtime share.
#pragma once

#include <atomic>
#include <complex>
#include <cstdint>
#include <new>

namespace nf::standalone {

int threadCount();

/// How often a routine has found no memory. Its loop has no other way to say so.
inline std::atomic<int64_t> routineFailures = 0;

using Operands = char**;
using Numbers = const intptr_t*;
using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

/// One of an operand's matrices or rows, in the `index`th call along the leading axis.
template <class T>
struct Strided {
  Strided(Operands operands, Numbers strides, int operand, intptr_t index, intptr_t down,
          intptr_t across = 0)
      : first(operands[operand] + (index * strides[operand])), down(down), across(across) {}
  T& operator()(intptr_t row, intptr_t column = 0) const {
    return *reinterpret_cast<T*>(first + (row * down) + (column * across));
  }

  char* first;
  intptr_t down;
  intptr_t across;
};

}  // namespace nf::standalone

/// Stands for NumPy's loop `name`, whose first operand is of `dtype`. Export looks for the symbol.
#define NF_LOOP(name, dtype, ...)                                                         \
  extern "C" void numfuse_loop_##name##_##dtype(char** operands, const intptr_t* extents, \
                                                const intptr_t* strides, void*) try {     \
    __VA_ARGS__(operands, extents, strides);                                              \
  } catch (const std::exception&) {                                                       \
    ++nf::standalone::routineFailures;                                                    \
  }

#define NF_INTEGER_LOOPS(name, loop)    \
  NF_LOOP(name, bool, loop<bool>)       \
  NF_LOOP(name, int8, loop<int8_t>)     \
  NF_LOOP(name, uint8, loop<uint8_t>)   \
  NF_LOOP(name, int16, loop<int16_t>)   \
  NF_LOOP(name, uint16, loop<uint16_t>) \
  NF_LOOP(name, int32, loop<int32_t>)   \
  NF_LOOP(name, uint32, loop<uint32_t>) \
  NF_LOOP(name, int64, loop<int64_t>) NF_LOOP(name, uint64, loop<uint64_t>)
#define NF_FLOAT_LOOPS(name, loop) \
  NF_LOOP(name, float32, loop<float>) NF_LOOP(name, float64, loop<double>)
#define NF_COMPLEX_LOOPS(name, loop) \
  NF_LOOP(name, complex64, loop<Complex64>) NF_LOOP(name, complex128, loop<Complex128>)
