#include "engine/dump.h"

#include <fstream>

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_os_ostream.h"
#include "support/settings.h"

namespace nf::engine {

Dump::Dump(llvm::StringRef subject) : span_("compile", subject) {
  static int compilations = 0;
  if (!settings.dumpDirectory.empty())
    prefix_ = llvm::formatv("{0:D4}-{1}", ++compilations, subject);
}

Dump::~Dump() {
  stats.compileNanoseconds += std::chrono::nanoseconds(Clock::now() - start_).count();
}

void Dump::stage(llvm::StringRef name, llvm::StringRef extension,
                 llvm::function_ref<void(llvm::raw_ostream&)> print) {
  if (prefix_.empty()) return;
  const std::chrono::duration<double, std::milli> time = Clock::now() - stageStart_;
  const std::string file = llvm::formatv("{0}-{1}-{2}.{3}", prefix_, stages_++, name, extension);
  std::ofstream(settings.dumpDirectory + "/times.txt", std::ios::app)
      << llvm::formatv("{0,9:F3} ms  {1}\n", time.count(), file).str();
  std::ofstream contents(settings.dumpDirectory + "/" + file, std::ios::binary);
  llvm::raw_os_ostream stream(contents);
  print(stream);
  stageStart_ = Clock::now();
}

}  // namespace nf::engine
