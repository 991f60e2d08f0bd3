#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/routine.h"

namespace nf {
namespace {

template <size_t Words>
bool areZeros(const char* bytes) {
  std::array<uint64_t, Words> words{};
  std::memcpy(words.data(), bytes, sizeof words);
  return std::reduce(words.begin(), words.end(), uint64_t{0}, std::bit_or()) == 0;
}

}  // namespace

void findPositions(char** operands, const intptr_t* extents, const intptr_t*, void*) {
  const char* mask = operands[0];
  auto* next = reinterpret_cast<int64_t*>(operands[1]);
  const int64_t* end = next + extents[2];
  int64_t position = 0;
  for (; position + 8 <= extents[1] && next + 8 <= end; position += 8) {
    if (position % 64 == 0 && position + 64 <= extents[1] && areZeros<8>(mask + position)) {
      position += 56;
      continue;
    }
    if (areZeros<1>(mask + position)) continue;
    for (int64_t i = position; i < position + 8; ++i) {
      *next = i;
      next += mask[i] != 0 ? 1 : 0;
    }
  }
  for (; position < extents[1] && next != end; ++position) {
    if (mask[position] != 0) *next++ = position;
  }
  std::fill_n(next, end - next, 0);  // Another thread may have changed a shared mask.
}

}  // namespace nf
