#include "runtime/available_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "runtime/storage.h"

namespace nf {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// C++'s streams would make an exported library several times as large.
std::vector<std::string> linesOf(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "r"), std::fclose);
  std::vector<std::string> lines;
  for (std::array<char, 4096> line{};
       file && std::fgets(line.data(), line.size(), file.get()) != nullptr;)
    lines.emplace_back(line.data());
  return lines;
}

/// The number after `label` at the start of a line.
double numberIn(const std::string& path, const std::string& label, double otherwise) {
  for (const std::string& line : linesOf(path)) {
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
  for (const std::string& line : linesOf("/proc/self/cgroup")) {
    const bool isUnified = line.starts_with("0::");
    if (!isUnified && line.find(":memory:") == std::string::npos) continue;
    const std::string root = isUnified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::string own = line.substr(0, line.find('\n')).substr(line.find(":/") + 1);;
         own.resize(own.rfind('/'))) {
      const char* limit = isUnified ? "/memory.max" : "/memory.limit_in_bytes";
      const double used =
          numberIn(root + own + "/memory.stat", isUnified ? "anon " : "total_rss ", 0);
      least = std::min(least, numberIn(root + own + limit, "", kUnlimited) - used);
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
