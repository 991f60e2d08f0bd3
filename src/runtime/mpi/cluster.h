// All the ranks as one device, which rank 0 drives.
#pragma once

#include <set>
#include <unordered_map>

#include "runtime/mpi/rank.h"

namespace nf::mpi {

/// Its addresses are places, as in shards.h.
class ClusterDriver final : public Driver {
 public:
  explicit ClusterDriver(Rank& rank);

  std::string processor() const override { return {}; }

  char* allocate(size_t bytes) override;
  void free(char* data) noexcept override;
  double availableMemory() override;
  void upload(char* to, const char* from, size_t bytes) override;
  void download(char* to, const char* from, size_t bytes) override;

  bool dividesKernels() const override { return true; }
  void run(Kernel& kernel, std::span<const int64_t> constants,
           std::span<const abi::Binding> buffers) override;
  bool takes(const RoutineCall& routine) override;
  void call(const RoutineCall& routine, std::span<const int64_t> constants,
            std::span<const abi::Binding> buffers) override;
  abi::Status launchThreads(void* entry, std::span<const int64_t> words, bool isChecked,
                            const std::function<void()>& checkInterrupts) override;

  void flush() override;
  void synchronize() override;

  /// As `Command::Lend`.
  void lend(const char* data, bool writes, std::span<const int64_t> starts);
  /// Every rank goes to the embedding program with what has been lent, and nothing else can be
  /// asked of them until `resume`.
  std::vector<Block> pause();
  void resume() { isPaused_ = false; }
  /// At the end of the process.
  void stop();

 private:
  void requireRanks() const;
  /// `text` gets a zero byte at its end.
  void add(Command command, const std::vector<int64_t>& words, std::string_view text = {});
  void submit(Command command, int64_t number, std::span<const abi::Binding> buffers,
              std::span<const int64_t> constants, double work);
  void trimIdle(size_t limit);
  void discard(int64_t place);
  void send(char* host = nullptr);

  Rank& rank_;
  int process_;
  bool isSettled_ = false;  ///< The ranks have finished every command so far.
  bool isPaused_ = false;
  /// Work has been lost, so no array can be trusted.
  std::exception_ptr failure_;
  std::vector<int64_t> batch_;
  double work_ = 0;
  int64_t buffers_ = 0;
  std::set<int64_t> unused_;
  std::unordered_map<int64_t, size_t> sizes_;
  /// Large buffers freed lately. A new one of the same size will most likely use the same pages.
  std::vector<int64_t> idle_;
  size_t idleBytes_ = 0;
  size_t allBytes_ = 0;
  std::unordered_map<std::string, int64_t> kernels_;
  std::set<int64_t> routines_;
};

}  // namespace nf::mpi
