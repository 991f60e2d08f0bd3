// Where, in C order, the true elements of a bool array are. NumPy selects by a mask without such a
// list, so the memory that lists take is bounded.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "array/array.h"

namespace nf {

int32_t positionsRoutine();

/// The result must not be written.
Array positionsOf(const Array& mask);

/// A large mask, whose positions are listed for one slab at a time.
class Slabs {
 public:
  /// Nothing if the mask selects so little that one list will do, or is not on the host.
  static std::optional<Slabs> of(const Array& mask);

  int64_t count() const { return starts_.back(); }
  /// Gives `record` the positions in each slab, and the number of those before.
  void forEach(const std::function<void(const Array& positions, int64_t first)>& record) const;

 private:
  explicit Slabs(Array flat) : flat_(std::move(flat)) {}
  Array slab(int64_t number) const;

  Array flat_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace nf
