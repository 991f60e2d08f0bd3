#pragma once

#include <string>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace nf::ir {

/// 128 bits, in hexadecimal: how kernels and cache entries are named.
inline std::string contentHash(llvm::StringRef bytes) {
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return llvm::utohexstr(hash.high64, true, 16) + llvm::utohexstr(hash.low64, true, 16);
}

}  // namespace nf::ir
