#include "array/small_loops.h"

#include <algorithm>
#include <complex>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>
#include <variant>

namespace nf {
namespace {

constexpr size_t kMostPlaces = 3;
/// A row of this many elements repays a call of the loop.
constexpr intptr_t kLongRow = 8;

using Strides = std::array<intptr_t, kMostPlaces>;

struct Axis {
  intptr_t extent;
  Strides strides;

  /// Takes in an axis that continues this one in every operand, or that this one continues.
  bool merge(const Axis& other) {
    const auto continues = [](const Axis& outer, const Axis& inner) {
      return std::ranges::equal(outer.strides, inner.strides, {}, {},
                                [&](intptr_t stride) { return stride * inner.extent; });
    };
    if (continues(*this, other)) {
      strides = other.strides;
    } else if (!continues(other, *this)) {
      return false;
    }
    extent *= other.extent;
    return true;
  }
};

/// In the order of `DType`.
using Types =
    std::tuple<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t,
               std::monostate, float, double, std::complex<float>, std::complex<double>>;

template <class To, class From>
To converted(From value) {
  if constexpr (std::floating_point<From> && std::same_as<To, int64_t>) {
    if (!(std::abs(value) < 0x1p63)) return std::numeric_limits<int64_t>::min();
  }
  return static_cast<To>(value);
}

template <class From, class To>
void convertRow(char** operands, const intptr_t* extents, const intptr_t* strides, void*) {
  using Stored = std::conditional_t<std::same_as<From, bool>, uint8_t, From>;  // Any byte is one.
  const auto [from, to] = std::pair(operands[0], operands[1]);
  const auto [count, theirs, ours] = std::tuple(extents[0], strides[0], strides[1]);
  if (std::same_as<From, To> && theirs == sizeof(To) && ours == sizeof(To)) {
    std::memmove(to, from, count * sizeof(To));
    return;
  }
#pragma GCC unroll 4
  for (intptr_t i = 0; i < count; ++i) {
    const auto value = static_cast<From>(*reinterpret_cast<const Stored*>(from + (i * theirs)));
    *reinterpret_cast<To*>(to + (i * ours)) = converted<To>(value);
  }
}

template <size_t Pair>
constexpr Routine::Loop loopOfPair() {
  constexpr auto kFrom = static_cast<DType>(Pair / kDTypeCount);
  constexpr auto kTo = static_cast<DType>(Pair % kDTypeCount);
  if constexpr (kFrom == DType::Float16 || kTo == DType::Float16 ||
                (isComplex(kFrom) && !isComplex(kTo)) ||
                (isFloat(kFrom) && isInteger(kTo) && kTo != DType::Int64)) {
    return nullptr;
  } else {
    return convertRow<std::tuple_element_t<Pair / kDTypeCount, Types>,
                      std::tuple_element_t<Pair % kDTypeCount, Types>>;
  }
}

}  // namespace

void runOver(const Shape& shape, Routine::Loop loop, void* data, std::span<const Place> places) {
  std::array<char*, kMostPlaces> pointers{};
  std::ranges::transform(places, pointers.begin(), &Place::data);
  PerAxis<Axis> axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    Axis own{shape[axis].constant(), {}};
    for (size_t i = 0; i < places.size(); ++i) own.strides[i] = places[i].strides[axis];
    if (own.extent > 1 && (axes.empty() || !axes[axes.size() - 1].merge(own))) axes.push_back(own);
  }
  if (axes.empty()) axes.push_back({1, {}});
  if (axes.size() == 1) return loop(pointers.data(), &axes[0].extent, axes[0].strides.data(), data);

  std::iter_swap(axes.begin(), std::ranges::max_element(axes, {}, [&](const Axis& axis) {
                   return std::pair(std::min(axis.extent, kLongRow),
                                    -std::abs(axis.strides[places.size() - 1]));
                 }));
  const auto walk = [&](this const auto& self, int axis, auto at) -> void {
    if (axis == 0) return loop(at.data(), &axes[0].extent, axes[0].strides.data(), data);
    for (intptr_t index = 0; index < axes[axis].extent; ++index) {
      self(axis - 1, at);
      for (size_t i = 0; i < places.size(); ++i) at[i] += axes[axis].strides[i];
    }
  };
  walk(axes.size() - 1, pointers);
}

Routine::Loop conversionLoop(DType from, DType to) {
  static constexpr auto kLoops = []<size_t... Pairs>(std::index_sequence<Pairs...>) {
    return std::array{loopOfPair<Pairs>()...};
  }(std::make_index_sequence<size_t{kDTypeCount} * kDTypeCount>());
  return kLoops[(std::to_underlying(from) * kDTypeCount) + std::to_underlying(to)];
}

void Converted::take(Place& place, Shape shape, Routine::Loop loop, DType dtype) {
  Place own{bytes_.data(), place.strides};
  int64_t stride = bytesOf(dtype);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (place.strides[axis] == 0) {
      shape[axis] = 1;
    } else {
      own.strides[axis] = std::exchange(stride, stride * shape[axis].constant());
    }
  }
  runOver(shape, loop, nullptr, std::array{place, own});
  place = own;
}

}  // namespace nf
