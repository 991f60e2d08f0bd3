#pragma once

#include <algorithm>
#include <initializer_list>
#include <type_traits>

#include "support/error.h"

namespace nf {

/// Arrays with more axes than this stay NumPy arrays.
inline constexpr int kMaxRank = 8;

/// A list with at most one entry for each axis. It never allocates, and touches only the entries
/// in use, because recording one operation copies several of these.
template <class T, int Capacity = kMaxRank>
class PerAxis {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  PerAxis() {}  // NOLINT(modernize-use-equals-default): leaves the union uninitialised
  PerAxis(int count, T value) {
    for (int i = 0; i < count; ++i) push_back(value);
  }
  PerAxis(std::initializer_list<T> values) {
    for (const T& value : values) push_back(value);
  }
  PerAxis(const PerAxis& other) { *this = other; }
  PerAxis& operator=(const PerAxis& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    // A constant bound makes this a few moves instead of a call to memmove.
    for (int i = 0; i < Capacity && i < other.size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  const T& back() const { return items_[size_ - 1]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

  void push_back(T value) {  // NOLINT(readability-identifier-naming)
    if (size_ == Capacity) unsupported("an array with more than 8 axes");
    items_[size_++] = value;
  }

  friend bool operator==(const PerAxis& a, const PerAxis& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a.items_[i] == b.items_[i])) return false;
    }
    return true;
  }

 private:
  int size_ = 0;
  union {
    T items_[Capacity];  // NOLINT(modernize-avoid-c-arrays)
  };
};

}  // namespace nf
