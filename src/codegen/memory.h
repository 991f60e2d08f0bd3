// Loads and stores of vectors at any stride.
#pragma once

#include <optional>

#include "codegen/num.h"

namespace nf::codegen {

/// How much an index or an address grows from one lane to the next.
struct Step {
  Num value;
  std::optional<int64_t> known;
  bool mayBeAdjacent = true;

  static Step of(mlir::OpBuilder& builder, int64_t constant) {
    return {Num::integer(builder, constant), constant};
  }
};

/// How far ahead of a stream to prefetch.
inline constexpr int64_t kPrefetchBytes = 3072;

class Pointer {
 public:
  Pointer() = default;
  Pointer(mlir::OpBuilder& builder, mlir::Value value) : builder_(&builder), value_(value) {}

  static Pointer at(const Num& address);
  /// Memory of the function that is being written.
  static Pointer onStack(mlir::OpBuilder& builder, int64_t bytes);
  /// The same for an int64 that is 0 when the function starts.
  static Pointer zeroOnStack(mlir::OpBuilder& builder);
  mlir::OpBuilder& builder() const { return *builder_; }
  mlir::Value value() const { return value_; }

  Pointer operator+(const Num& bytes) const;
  Pointer operator+(int64_t bytes) const { return *this + Num::integer(*builder_, bytes); }
  Num address() const;
  /// The same, for loads and stores that may count on its being a multiple of `bytes`.
  Pointer aligned(int bytes) const;
  /// Asks for the cache line, which need not exist.
  void prefetch() const;

  Pointer loadPointer() const;
  void store(const Pointer& pointer) const;
  Num load(DType dtype) const { return load(dtype, 1, {}, {}); }
  /// Lanes that `mask`, if given, leaves out are zero, and their memory is not touched.
  Num load(DType dtype, int lanes, const Step& step, const Num& mask) const;
  void store(const Num& value, const Step& step = {}, const Num& mask = {}) const;

  /// Stores two to four vectors as the components of adjacent points.
  void storeInterleaved(llvm::ArrayRef<Num> values) const;
  /// Stores a real vector past the caches. It must be aligned to its size, and other threads see it
  /// only after a `fence`.
  void stream(const Num& value) const;

  /// The same with each lane's own distance in bytes. Of two stores to one place, the later lane's
  /// stays.
  Num gather(DType dtype, const Num& offsets, const Num& mask) const;
  void scatter(const Num& value, const Num& offsets, const Num& mask) const;

  /// The same for elements that lie next to each other.
  Num loadRun(DType dtype, int lanes, const Num& mask = {}) const {
    return load(dtype, lanes, Step::of(*builder_, bytesOf(dtype)), mask);
  }
  void storeRun(const Num& value, const Num& mask = {}) const {
    store(value, Step::of(*builder_, bytesOf(value.dtype())), mask);
  }

 private:
  Num loadAdjacent(DType dtype, int lanes, const Num& mask) const;
  void storeAdjacent(const Num& value, const Num& mask) const;

  mlir::OpBuilder* builder_ = nullptr;
  mlir::Value value_;
  int alignment_ = 1;
};

void fence(mlir::OpBuilder& builder);

/// Calls the C function at `address`.
Num callAddress(const Pointer& address, mlir::ValueRange arguments, std::optional<DType> result);

}  // namespace nf::codegen
