#include "array/at_once.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <vector>

#include "array/recorder.h"
#include "array/small_loops.h"

namespace nf {
namespace {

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

bool isFew(const Array& array) {
  return worksAtOnce && Stager::active() == nullptr && array.size().constant() <= kFewElements;
}

/// Null unless the array can be written now. A new one gets its memory, unless it is a small part
/// of something whose pieces may fuse.
char* writableData(const Array& array) {
  Buffer& buffer = array.buffer();
  if (!buffer.isAtHand() || buffer.hasPendingUse || buffer.staged != Buffer::kReal) return nullptr;
  if (!buffer.storage) {
    const int64_t size = product(buffer.layout.extents).constant();
    if (size > kFewElements) return nullptr;
    buffer.storage = Storage(size * bytesOf(buffer.layout.dtype));
  }
  buffer.facts.reset();
  return buffer.storage.at(nullptr, Access::Write) + array.view().offset().constant();
}

/// Whether the operation has one right result, which NumPy's loop and a kernel both give.
bool isExact(Elementwise op, DType computed) {
  using enum Elementwise;
  const ElementwiseInfo& info = infoOf(op);
  if (info.arity > 2 || op == Cast || op == Scale || computed == DType::Float16) return false;
  if (isComplex(computed)) return op == Add || op == Subtract || op == Negative || op == Conjugate;
  if (!isInexact(computed) || op == Sqrt || op == Rint || op == Fabs || op == Copysign) return true;
  // Which of two zeros NumPy's `maximum` takes depends on the processor, and for `fmax` on more.
#ifndef __x86_64__
  if (op == Maximum || op == Minimum) return false;
#endif
  return info.typing != Typing::Inexact && op != Power && op != Fmax && op != Fmin;
}

/// NumPy's inner loop, if the operation is exact and has one.
const Routine* exactLoop(Elementwise op, DType computed) {
  static std::array<std::array<std::optional<const Routine*>, kDTypeCount>, kElementwise.size()>
      all;
  std::optional<const Routine*>& known = all[std::to_underlying(op)][std::to_underlying(computed)];
  if (known) return *known;
  std::vector dtypes(infoOf(op).arity, computed);
  dtypes.push_back(resultType(infoOf(op).typing, computed));
  try {
    known = isExact(op, computed) ? &routineAt(findRoutine(infoOf(op).name, dtypes)) : nullptr;
  } catch (const Error&) {
    known = nullptr;
  }
  return *known;
}

/// Of a view that is broadcast to so many axes.
PerAxis<int64_t> stridesOf(const View& view, int rank) {
  PerAxis<int64_t> strides(rank, 0);
  const Extent* stride = view.layout().strides.begin();
  for (const Term& term : view.terms) {
    if (term.axis != Term::kFixed && view.shape[term.axis] != 1)
      strides[rank - view.rank() + term.axis] += term.step.constant() * stride->constant();
    ++stride;
  }
  return strides;
}

std::pair<const char*, const char*> bytesAt(const Place& place, const Shape& shape, DType dtype) {
  std::pair<const char*, const char*> ends(place.data, place.data + bytesOf(dtype));
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t length = place.strides[axis] * (shape[axis].constant() - 1);
    (length < 0 ? ends.first : ends.second) += length;
  }
  return ends;
}

/// The loop takes its operands in the type `computed`.
bool runAtOnce(Routine::Loop loop, void* data, std::span<const Input> operands, DType computed,
               const Array& result) {
  const Shape& shape = result.shape();
  if (std::ranges::contains(shape, Extent(0))) return false;
  std::array<Routine::Loop, 2> casts{};
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType own = operands[i].dtype();
    if (own == computed) continue;
    casts[i] = conversionLoop(own, computed);
    if (casts[i] == nullptr) return false;
  }
  trace().waitUntilIdle();  // From here on no other thread runs.
  std::array<Place, 3> places;
  std::array<Scalar, 2> scalars;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const Array* array = operands[i].array()) {
      places[i].data = storedData(*array);
      if (places[i].data == nullptr) return false;
      places[i].strides = stridesOf(array->view(), shape.size());
    } else {
      scalars[i] = operands[i].scalar();
      if (scalars[i].isStaged()) return false;
      places[i] = {reinterpret_cast<char*>(scalars[i].words.data()),
                   PerAxis<int64_t>(shape.size(), 0)};
    }
  }
  const bool isNew = !result.buffer().storage;
  Place& target = places[operands.size()];
  target.data = writableData(result);
  if (target.data == nullptr) return false;
  target.strides = stridesOf(result.view(), shape.size());
  std::array<Converted, 2> converted;
  for (size_t i = 0; i < operands.size(); ++i) {
    Place& place = places[i];
    if (casts[i] != nullptr) {
      converted[i].take(place, shape, casts[i], computed);
    } else if (!isNew && operands[i].array() != nullptr) {
      const auto [low, high] = bytesAt(place, shape, computed);
      const auto [first, end] = bytesAt(target, shape, result.dtype());
      const bool isInPlace = computed == result.dtype() && place.data == target.data &&
                             place.strides == target.strides;
      if (low < end && first < high && !isInPlace) return false;
    }
  }
  runOver(shape, loop, data, std::span(places).first(operands.size() + 1));
  return true;
}

/// The elements of a vector that an index selects, in bytes from its first.
class Selected {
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

/// Where `count` values for `destination` are, and their stride.
std::pair<const char*, int64_t> valuesFor(const Array& destination, int64_t count,
                                          const Input& source) {
  if (source.dtype() != destination.dtype()) return {};
  const Array* array = source.array();
  if (array == nullptr) return {reinterpret_cast<const char*>(source.scalar().words.data()), 0};
  const char* data = storedData(*array);
  if (data == nullptr || array->shape() != Shape{count} ||
      array->buffer().storage.intersects(destination.buffer().storage)) {
    return {};
  }
  return {data, array->view().strides()[0].constant()};
}

}  // namespace

char* storedData(const Array& array) {
  if (Stager::active() != nullptr) return nullptr;
  trace().waitUntilIdle();
  Buffer& buffer = array.buffer();
  if (buffer.hasPendingWrite || !buffer.storage || !buffer.isAtHand()) return nullptr;
  return buffer.storage.at(nullptr, Access::Read) + array.view().offset().constant();
}

bool copyAtOnce(const Array& destination, const Input& source) {
  const Routine::Loop loop =
      isFew(destination) ? conversionLoop(source.dtype(), destination.dtype()) : nullptr;
  return loop != nullptr && runAtOnce(loop, nullptr, {&source, 1}, source.dtype(), destination);
}

bool mapAtOnce(Elementwise op, DType computed, std::span<const Input> operands,
               const Array& result) {
  const Routine* routine = isFew(result) ? exactLoop(op, computed) : nullptr;
  return routine != nullptr && runAtOnce(routine->loop, routine->data, operands, computed, result);
}

bool countAtOnce(const Array& result) {
  auto* first = reinterpret_cast<int64_t*>(isFew(result) ? writableData(result) : nullptr);
  if (first != nullptr) std::iota(first, first + result.size().constant(), 0);
  return first != nullptr;
}

std::optional<Array> gatherAtOnce(const Array& array, std::span<const Subscript> subscripts) {
  Selected places;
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
  Selected places;
  if (!places.find(array, subscripts)) return false;
  const auto [from, step] = valuesFor(array, std::ssize(places.all()), value);
  char* to = from != nullptr ? writableData(array) : nullptr;
  if (to == nullptr) return false;
  withCopier(array.dtype(), [&](auto copy) {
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

bool beginsWith(const Array& mask, bool sought) {
  const char* data = mask.dtype() == DType::Bool && mask.rank() > 0 ? storedData(mask) : nullptr;
  if (data == nullptr || mask.size() == 0) return false;
  const int64_t step = mask.view().strides().back().constant();
  return std::ranges::any_of(
      std::views::iota(int64_t{0}, std::min(mask.shape().back().constant(), kFewElements)),
      [&](int64_t index) { return (data[index * step] != 0) == sought; });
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
