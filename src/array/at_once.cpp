#include "array/at_once.h"

#include <algorithm>
#include <cstring>

#include "array/recorder.h"

namespace nf {
namespace {

/// A kernel moves more than this many elements sooner, with all its overhead.
constexpr int64_t kFewElements = 511;

/// Calls `body` with a function that copies one element.
template <class Body>
void withCopier(DType dtype, Body body) {
  const auto of = [&]<size_t Bytes>() {
    body([](char* to, const char* from) { std::memcpy(to, from, Bytes); });
  };
  switch (bytesOf(dtype)) {
    case 1: return of.template operator()<1>();
    case 2: return of.template operator()<2>();
    case 4: return of.template operator()<4>();
    case 8: return of.template operator()<8>();
    default: return of.template operator()<16>();
  }
}

bool isFew(const Array& array) { return array.size().constant() <= kFewElements; }

/// Null unless the array can be written now. A new one gets its memory, unless it is a small part
/// of something whose pieces may fuse.
char* writableData(const Array& array) {
  Buffer& buffer = array.buffer();
  if (buffer.device != nullptr || buffer.hasPendingUse || buffer.staged != Buffer::kReal)
    return nullptr;
  if (!buffer.storage) {
    const int64_t size = product(buffer.layout.extents).constant();
    if (size > kFewElements) return nullptr;
    buffer.storage = Storage(size * bytesOf(buffer.layout.dtype));
  }
  buffer.facts.reset();
  return buffer.storage.at(nullptr, Access::Write) + array.view().offset().constant();
}

bool mayOverlap(const Array& a, const Array& b) {
  return &a.buffer() == &b.buffer() || a.buffer().storage.intersects(b.buffer().storage);
}

/// The elements of a vector that an index selects, in bytes from its first.
class Places {
 public:
  bool find(const Array& array, std::span<const Subscript> subscripts) {
    const Array* by = subscripts.front().array;
    if (subscripts.size() != 1 || by == nullptr || by->rank() != 1 || array.rank() != 1)
      return false;
    const char* index = storedData(*by);
    if (index == nullptr || !isFew(*by) || array.buffer().staged != Buffer::kReal) return false;
    const int64_t count = by->shape()[0].constant();
    const int64_t step = by->view().strides()[0].constant();
    const int64_t extent = array.shape()[0].constant();
    const int64_t stride = array.view().strides()[0].constant();
    int64_t* next = bytes_.data();
    if (by->dtype() == DType::Bool && count == extent) {
      for (int64_t i = 0; i < count; next += index[step * i++] != 0 ? 1 : 0) *next = i * stride;
    } else if (by->dtype() == DType::Int64) {
      for (int64_t i = 0; i < count; ++i) {
        int64_t position = *reinterpret_cast<const int64_t*>(index + (i * step));
        if (position < 0) position += extent;
        if (position < 0 || position >= extent) return false;
        *next++ = position * stride;
      }
    } else {
      return false;
    }
    count_ = next - bytes_.data();
    return count_ > 0;
  }
  std::span<const int64_t> all() const { return std::span(bytes_).first(count_); }

 private:
  std::array<int64_t, kFewElements> bytes_;
  size_t count_ = 0;
};

/// Where the values for `destination` are, and their strides along its axes.
std::pair<const char*, Shape> valuesFor(const Array& destination, const Shape& shape,
                                        const Input& source) {
  if (source.dtype() != destination.dtype()) return {};
  if (const Array* array = source.array()) {
    const char* data = storedData(*array);
    if (data == nullptr || array->shape() != shape || mayOverlap(*array, destination)) return {};
    return {data, array->view().strides()};
  }
  return {reinterpret_cast<const char*>(source.scalar().words.data()), Shape(shape.size(), 0)};
}

}  // namespace

char* storedData(const Array& array) {
  if (Stager::active() != nullptr) return nullptr;
  trace().waitUntilIdle();
  Buffer& buffer = array.buffer();
  if (buffer.device != nullptr || buffer.hasPendingWrite || !buffer.storage) return nullptr;
  return buffer.storage.at(nullptr, Access::Read) + array.view().offset().constant();
}

bool copyAtOnce(const Array& destination, const Input& source) {
  if (Stager::active() != nullptr || destination.rank() > 2 || !isFew(destination)) return false;
  trace().waitUntilIdle();
  const Shape& shape = destination.shape();
  const auto [from, theirs] = valuesFor(destination, shape, source);
  char* const to = from != nullptr ? writableData(destination) : nullptr;
  if (to == nullptr) return false;
  const Shape ours = destination.view().strides();
  const auto at = [](const Shape& numbers, int fromEnd, int64_t absent) {
    return fromEnd < numbers.size() ? numbers.end()[-1 - fromEnd].constant() : absent;
  };
  const int64_t length = at(shape, 0, 1);
  const int64_t bytes = bytesOf(destination.dtype());
  const int64_t toStep = at(ours, 0, 0);
  const int64_t fromStep = at(theirs, 0, 0);
  for (int64_t row = 0; row < at(shape, 1, 1); ++row) {
    char* const toRow = to + (row * at(ours, 1, 0));
    const char* const fromRow = from + (row * at(theirs, 1, 0));
    if (toStep == bytes && fromStep == bytes) {
      std::memcpy(toRow, fromRow, length * bytes);
      continue;
    }
    withCopier(destination.dtype(), [=](auto copy) {
      for (int64_t i = 0; i < length; ++i) copy(toRow + (i * toStep), fromRow + (i * fromStep));
    });
  }
  return true;
}

std::optional<Array> gatherAtOnce(const Array& array, std::span<const Subscript> subscripts) {
  Places places;
  const char* from = storedData(array);
  if (from == nullptr || !places.find(array, subscripts)) return std::nullopt;
  Array result = Array::empty(array.dtype(), {std::ssize(places.all())});
  char* to = writableData(result);
  if (to == nullptr) return std::nullopt;
  withCopier(array.dtype(), [&, step = bytesOf(array.dtype())](auto copy) {
    for (char* next = to; const int64_t place : places.all())
      copy(std::exchange(next, next + step), from + place);
  });
  return result;
}

bool scatterAtOnce(const Array& array, std::span<const Subscript> subscripts, const Input& value) {
  Places places;
  if (!places.find(array, subscripts)) return false;
  const auto [from, strides] = valuesFor(array, {std::ssize(places.all())}, value);
  char* to = from != nullptr ? writableData(array) : nullptr;
  if (to == nullptr) return false;
  withCopier(array.dtype(), [&, step = strides[0].constant()](auto copy) {
    for (const char* next = from; const int64_t place : places.all())
      copy(to + place, std::exchange(next, next + step));
  });
  return true;
}

std::optional<std::span<const char>> storedMask(const Array& array) {
  const char* data = array.dtype() == DType::Bool ? storedData(array) : nullptr;
  if (data == nullptr || !array.view().isContiguous()) return std::nullopt;
  return std::span(data, array.size().constant());
}

bool contains(std::span<const char> mask, bool sought) {
  if (mask.empty()) return false;
  if (!sought) return std::memchr(mask.data(), 0, mask.size()) != nullptr;
  return mask[0] != 0 || std::memcmp(mask.data(), mask.data() + 1, mask.size() - 1) != 0;
}

int64_t countTrue(std::span<const char> mask) {
  // Counts that fit in a byte, over a constant length, become vector code.
  constexpr size_t kBlock = 240;
  int64_t total = 0;
  for (; mask.size() >= kBlock; mask = mask.subspan(kBlock)) {
    uint8_t zeros = 0;
#pragma GCC unroll 15
    for (const char value : mask.first<kBlock>()) zeros += value == 0 ? 1 : 0;
    total += int64_t{kBlock} - zeros;
  }
  return total + std::ssize(mask) - std::ranges::count(mask, 0);
}

}  // namespace nf
