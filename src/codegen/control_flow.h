// Loops, branches and calls in generated code.
#pragma once

#include "codegen/num.h"

namespace nf::codegen {

/// While `condition` holds of the carried numbers, replaces them with what `body` gives.
Nums whileLoop(const Nums& initial, llvm::function_ref<Num(const Nums&)> condition,
               llvm::function_ref<Nums(const Nums&)> body);

/// The same for `index` from `first`, in steps of `step`, while it is less than `last`. The last
/// of the results is the index at which it stopped.
Nums forLoop(const Num& first, const Num& last, const Num& step, const Nums& initial,
             llvm::function_ref<Nums(const Num& index, const Nums&)> body);
inline Nums forLoop(const Num& first, const Num& last, int64_t step, const Nums& initial,
                    llvm::function_ref<Nums(const Num& index, const Nums&)> body) {
  return forLoop(first, last, first.constant(step), initial, body);
}

enum class Expect : bool { Nothing, Otherwise };
/// The two sides must give the same dtypes and lanes.
Nums branch(const Num& condition, llvm::function_ref<Nums()> then,
            llvm::function_ref<Nums()> otherwise, Expect expect = Expect::Nothing);

void when(const Num& condition, Expect expect, llvm::function_ref<void()> then);

/// Leaves the function, which is not expected to happen, after `before`.
void returnIf(const Num& condition, llvm::function_ref<void()> before = nullptr);

/// Adds a function of pointers without a result, and goes on writing in it.
mlir::Block& addFunction(mlir::OpBuilder& builder, const llvm::Twine& name, int pointers);

/// The C library's function `name` (that of the float64 version), lane by lane.
Num callLibrary(llvm::StringRef name, const Nums& arguments);

/// `usual`, except that in the `unusual` lanes it is `callLibrary` of `arguments`.
/// No lane's result depends on another lane.
Num withLibraryFor(const Num& unusual, const Num& usual, llvm::StringRef name,
                   const Nums& arguments);

}  // namespace nf::codegen
