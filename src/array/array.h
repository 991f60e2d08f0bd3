// Arrays: index functions into a layout of a buffer.
#pragma once

#include <memory>

#include "array/buffer.h"

namespace nf {

using Axes = PerAxis<int>;

/// The index into one dimension of a layout: `start + step * i`, where `i` runs along `axis`.
struct Term {
  static constexpr int kFixed = -1;
  Extent start;
  Extent step;
  int axis;

  friend bool operator==(const Term&, const Term&) = default;
};

/// An array's elements as NumPy describes them.
struct Strided {
  DType dtype;
  Extent offset;
  Shape shape;
  Shape strides;
  Axes order;  ///< From the widest stride to the narrowest.
  bool distinct;

  /// Works out the order, and whether the elements are distinct, from constants.
  static Strided of(DType dtype, Extent offset, const Shape& shape, const Shape& strides);
  /// Whether the strides are those of a new array in this order.
  bool isDense() const;
  /// Makes them so, except those that are zero.
  void makeDense();
};

/// Slices and transposes change only `shape` and `terms`, so how two views of one layout relate
/// is plain to the compiler whatever the sizes are. An axis that no term follows is broadcast.
struct View {
  BufferRef buffer;
  std::shared_ptr<const Layout> otherLayout;  ///< Null for the buffer's own.
  Shape shape;
  PerAxis<Term> terms;

  const Layout& layout() const { return otherLayout ? *otherLayout : buffer->layout; }
  DType dtype() const { return layout().dtype; }
  int rank() const { return shape.size(); }
  Extent size() const { return product(shape); }
  Extent offset() const;  ///< In bytes, of the first element.
  Shape strides() const;  ///< In bytes.
  bool isContiguous(bool fortran = false) const;
  bool hasDistinctElements() const;
  bool isSameAs(const View& other) const;
  Strided strided() const;
};

/// A view that the program can still reach.
class Array {
 public:
  explicit Array(View view, bool writable = true) : view_(std::move(view)), writable_(writable) {
    if (view_.buffer->handles++ == 0) ++reachable_;
  }
  Array(const Array& other) : Array(other.view_, other.writable_) {}
  Array(Array&& other) noexcept : view_(std::move(other.view_)), writable_(other.writable_) {}
  Array& operator=(Array other) noexcept {
    std::swap(view_, other.view_);
    writable_ = other.writable_;
    return *this;
  }
  ~Array() {
    if (view_.buffer && --view_.buffer->handles == 0) becameUnreachable();
  }

  /// A new array without values. `order` lists its axes from the widest stride to the narrowest.
  static Array empty(DType dtype, const Shape& shape, const Axes& order);
  static Array empty(DType dtype, const Shape& shape);
  /// An array in memory that exists already; its offset counts from the start of `storage`.
  static Array adopt(Storage storage, const Strided& elements, bool writable);
  /// An array in `buffer`, which takes that layout for its own if it has none yet.
  static Array in(const BufferRef& buffer, const Strided& elements, bool writable);

  const View& view() const { return view_; }
  Buffer& buffer() const { return *view_.buffer; }
  DType dtype() const { return view_.dtype(); }
  const Shape& shape() const { return view_.shape; }
  int rank() const { return view_.rank(); }
  Extent size() const { return view_.size(); }
  bool isWritable() const { return writable_; }
  void setWritable(bool writable) { writable_ = writable; }

  /// The view of the same layout with another index function.
  template <class Edit>
  Array reindexed(Edit edit) const {
    Array result(*this);
    edit(result.view_.shape, result.view_.terms);
    return result;
  }

  /// How many buffers the program can reach.
  static int64_t reachableBuffers() { return reachable_; }

 private:
  void becameUnreachable() noexcept;

  static inline int64_t reachable_ = 0;
  View view_;
  bool writable_;
};

Axes cOrder(int rank);
Axes fortranOrder(int rank);
/// The strides of a new C array, as NumPy gives them.
Shape denseStrides(DType dtype, const Shape& shape);

}  // namespace nf
