#pragma once

#include <optional>
#include <string>

#include "llvm/ADT/StringRef.h"

namespace nf::engine {

/// Files of bytes by key. It never fails: what it cannot read is a miss, and what it cannot write
/// is dropped. Processes share it without locks, because entries appear by atomic rename.
class DiskCache {
 public:
  /// `scope` names everything besides the key that an entry depends on. An empty `directory`, or
  /// one that other users could put code in, turns the cache off.
  DiskCache(std::string directory, std::string scope);

  std::optional<std::string> load(llvm::StringRef key) const;
  void store(llvm::StringRef key, llvm::StringRef contents);

 private:
  std::string nameOf(llvm::StringRef key) const;

  std::string directory_;
  std::string scope_;
  uint64_t storedBytes_ = 0;
};

}  // namespace nf::engine
