#include "engine/disk_cache.h"

#include <unistd.h>

#include <fstream>

#include "dialect/content_hash.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace nf::engine {
namespace {

namespace fs = llvm::sys::fs;

constexpr uint64_t kMaxBytes = uint64_t{512} << 20;

/// A long run looks at the cache's size again when it has added this much.
constexpr uint64_t kBytesBetweenPrunings = kMaxBytes / 16;

/// Of a path or an open file.
bool isPrivate(const auto& file) {
  fs::file_status status;
  return !fs::status(file, status) && status.getUser() == geteuid() &&
         (status.permissions() & (fs::group_write | fs::others_write)) == fs::no_perms;
}

/// Covers the name too, so that an entry under another entry's name is a miss.
std::string checksum(const std::string& name, llvm::StringRef contents) {
  return ir::contentHash(name + ir::contentHash(contents));
}

}  // namespace

DiskCache::DiskCache(std::string directory, std::string scope) : scope_(std::move(scope)) {
  if (!directory.empty() && !fs::create_directories(directory, true, fs::owner_all) &&
      isPrivate(directory)) {
    directory_ = std::move(directory);
  }
}

/// LLVM's pruning touches only files with this prefix.
std::string DiskCache::nameOf(llvm::StringRef key) const {
  return "llvmcache-" + ir::contentHash(scope_ + key.str());
}

std::optional<std::string> DiskCache::load(llvm::StringRef key) const {
  if (directory_.empty()) return std::nullopt;
  const std::string name = nameOf(key);
  int descriptor = -1;
  if (fs::openFileForRead(directory_ + "/" + name, descriptor)) return std::nullopt;
  const llvm::scope_exit closing([&] { close(descriptor); });
  // Whoever can write to a folder further up could have put another in this one's place.
  if (!isPrivate(descriptor)) return std::nullopt;
  // Read rather than mapped, since a mapping faults if the file is truncated.
  const auto file = llvm::MemoryBuffer::getOpenFile(descriptor, name, -1, false, true);
  if (!file) return std::nullopt;
  const auto [expected, contents] = (*file)->getBuffer().split('\n');
  if (expected != checksum(name, contents)) return std::nullopt;
  return contents.str();
}

void DiskCache::store(llvm::StringRef key, llvm::StringRef contents) {
  if (directory_.empty()) return;
  const uint64_t before = std::exchange(storedBytes_, storedBytes_ + contents.size());
  if (before == 0 || before / kBytesBetweenPrunings != storedBytes_ / kBytesBetweenPrunings) {
    llvm::CachePruningPolicy policy;
    if (before > 0) policy.Interval = std::chrono::seconds(0);
    policy.Expiration = std::chrono::days(90);
    policy.MaxSizePercentageOfAvailableSpace = 0;
    policy.MaxSizeBytes = kMaxBytes;
    llvm::pruneCache(directory_, policy);
  }
  const std::string name = nameOf(key);
  const std::string path = directory_ + "/" + name;
  llvm::SmallString<256> temporary;
  if (fs::createUniqueFile(path + "-%%%%%%%%", temporary, fs::owner_read | fs::owner_write)) return;
  // Not one of LLVM's streams, which abort the process on a full disk.
  std::ofstream file(temporary.c_str(), std::ios::binary);
  file << checksum(name, contents) << '\n' << std::string_view(contents);
  file.close();
  if (!file || fs::rename(temporary, path)) std::remove(temporary.c_str());
}

}  // namespace nf::engine
