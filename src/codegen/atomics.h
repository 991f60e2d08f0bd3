// The code of `nf.atomic`, on scalars.
#pragma once

#include "codegen/memory.h"

namespace nf::codegen {

/// What the element becomes. This one also takes vectors.
Num updated(llvm::StringRef function, const Num& old, const Num& value, const Num& expected);
/// Gives what the element was.
Num updateAtomically(llvm::StringRef function, const Pointer& place, const Num& value,
                     const Num& expected);

}  // namespace nf::codegen
