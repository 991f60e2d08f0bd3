#include "runtime/available_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "runtime/storage.h"

namespace nf {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// The number after `label` at the start of a line.
double numberIn(const std::filesystem::path& path, const std::string& label, double otherwise) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(label)) continue;
    char* end = nullptr;
    const double number = std::strtod(line.c_str() + label.size(), &end);
    return end == line.c_str() + label.size() ? otherwise : number;
  }
  return otherwise;
}

/// Each group up to the root may have a limit. Cached files count as free.
double leftInGroups() {
  double least = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool isUnified = line.starts_with("0::");
    if (!isUnified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path root = isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path own = line.substr(line.find(":/") + 2);; own = own.parent_path()) {
      const std::filesystem::path group = root / own;
      const char* limit = isUnified ? "memory.max" : "memory.limit_in_bytes";
      const double used = numberIn(group / "memory.stat", isUnified ? "anon " : "total_rss ", 0);
      least = std::min(least, numberIn(group / limit, "", kUnlimited) - used);
      if (own.empty()) break;
    }
  }
  return least;
}

}  // namespace

double availableMemory() {
  rlimit addresses{};
  getrlimit(RLIMIT_AS, &addresses);
  const double mapped = 1024 * numberIn("/proc/self/status", "VmSize:", 0);
  return std::min({1024 * numberIn("/proc/meminfo", "MemAvailable:", kUnlimited), leftInGroups(),
                   static_cast<double>(addresses.rlim_cur) - mapped});
}

void requireMemory(double bytes, const char* purpose) {
  if (bytes < kWorthChecking || bytes <= availableMemory()) return;
  Storage::releaseIdle();
  const double left = availableMemory();
  const auto text = [](double count) {
    return std::to_string(static_cast<int64_t>(count / 1e6)) + " MB";
  };
  if (bytes > left)
    throw OutOfMemory(text(bytes) + " are needed " + purpose + ", and only " + text(left) +
                      " are free");
}

}  // namespace nf
