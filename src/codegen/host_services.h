// The code by which a host program uses its `abi::Host`.
#pragma once

#include "codegen/memory.h"
#include "dialect/ops.h"

namespace nf::codegen {

class HostServices {
 public:
  /// `entry` is the first block of the function, and its argument is the host.
  HostServices(mlir::OpBuilder& builder, mlir::Block& entry);

  Num integer(int64_t value) const { return Num::integer(builder_, value); }
  Pointer word(int64_t index) const;
  Pointer stackBytes(int64_t bytes) const { return Pointer::onStack(builder_, bytes); }

  // A handle is its address as an integer.
  Num nothing() const;
  Num allocate(const Num& bytes);
  Pointer dataOf(const Num& handle) const;
  Num sizeOf(const Num& handle) const;
  void retain(const Num& handle) const;
  void release(const Num& handle) const;

  void put(const Num& list, int64_t layer, const Num& index, const Num& item) const;
  Num item(const Num& list, int64_t layer, const Num& index) const;
  /// Gives the words of the answer, and fails if the budget is too small.
  Nums schedule(const Num& list, const Nums& request, int64_t failure) const;
  void failIf(const Num& condition, int64_t failure, const Nums& values) const;
  /// Counts work, and lets the host interrupt the program every so often.
  void spend(const Num& work) const;
  void call(int64_t site, const Pointer& words) const;

  /// `constants` begins with the extents. With a `reach`, the host may put the launch off.
  void dispatch(ir::KernelOp kernel, const Nums& constants, const Nums& reach,
                llvm::ArrayRef<Pointer> buffers, bool isInLoop, bool mayHavePutOff) const;
  void finishLaunches() const;
  /// `body` names an `abi::LoopBody`, which gets `captured` back from `unpacked`.
  void share(llvm::StringRef body, const Nums& captured, const Num& count) const;
  void keep(llvm::StringRef body, const Nums& captured) const;
  static Nums unpacked(const Pointer& start, const Nums& models);
  void routine(const Nums& constants, llvm::ArrayRef<Pointer> buffers) const;

  // For a device. Buffers are handles, and a null `kernel` means a routine.
  void submit(mlir::Operation* kernel, const Nums& constants, const Nums& buffers) const;
  Num fetch(const Num& buffer, const Num& address, DType dtype) const;
  void send(const Num& buffer, const Num& address, const Num& value) const;
  Pointer expose(const Num& buffer) const;

 private:
  void transfer(const Num& buffer, const Num& address, DType dtype, const Pointer& value,
                bool writes) const;
  Num callHost(size_t offset, mlir::ValueRange arguments, bool hasResult = true) const;
  Num hasPutOff() const;
  mlir::Value addressOf(llvm::StringRef function) const;
  Pointer packed(const Nums& numbers) const;
  Pointer bound(llvm::ArrayRef<Pointer> buffers) const;
  void runOneWorkgroup(ir::KernelOp kernel, const Nums& constants, llvm::ArrayRef<Pointer> buffers,
                       const Num& kept, const Num& reduced, bool inlined) const;

  mlir::OpBuilder& builder_;
  Pointer host_;
  Pointer words_;
  Pointer fuel_;
};

}  // namespace nf::codegen
