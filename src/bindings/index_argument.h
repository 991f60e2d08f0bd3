// What stands between the brackets of `array[...]`.
#pragma once

#include <list>

#include "array/views.h"
#include "bindings/python.h"

namespace nf::bindings {

class IndexArgument {
 public:
  /// Gives false for an index that is left to NumPy.
  bool parse(PyObject* key);

  std::span<const Subscript> entries() const { return {entries_.begin(), entries_.end()}; }
  bool hasArrays() const { return !arrays_.empty(); }
  bool hasEllipsis() const { return hasEllipsis_; }
  bool namesElementOf(const Array& array) const {
    return integers_ == entries_.size() && integers_ == array.rank();
  }

 private:
  static constexpr int kCapacity = 2 * kMaxRank;

  bool add(PyObject* item);

  PerAxis<Subscript, kCapacity> entries_;
  std::list<Array> arrays_;
  int integers_ = 0;
  bool hasEllipsis_ = false;
};

}  // namespace nf::bindings
