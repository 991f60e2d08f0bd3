// The ranks of `--distributed`.

#include "bindings/cluster.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "array/recorder.h"
#include "bindings/array_object.h"
#include "bindings/devices.h"
#include "engine/engine.h"
#include "runtime/mpi/cluster.h"
#include "support/profile.h"
#include "support/settings.h"

namespace nf::bindings {
namespace {

using Bytes = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>, nb::c_contig>;

// Never destroyed: arrays may outlive static objects.
mpi::Rank* rank = nullptr;
mpi::ClusterDriver* driver = nullptr;

std::vector<Bytes> arraysOf(const std::vector<mpi::Block>& blocks) {
  std::vector<Bytes> arrays;
  for (const mpi::Block& block : blocks) {
    const nb::capsule owner(new mpi::Block(block),
                            [](void* held) noexcept { delete static_cast<mpi::Block*>(held); });
    arrays.push_back({block.data.get(), {static_cast<size_t>(block.bytes)}, owner});
  }
  return arrays;
}

constexpr int64_t kMostKeptBytes = 256 << 10;

void join(const std::string& library, size_t handleBytes, uintptr_t communicator,
          uintptr_t byteType, int hosts, int64_t leastBytes) {
  const auto find = [](const char* text) { return engine::kernelFrom(text, driver != nullptr); };
  rank = new mpi::Rank({mpi::openNetwork({library, handleBytes, communicator, byteType}), find,
                        std::exchange(Placement::usual, nullptr), leastBytes, hosts});
  if (rank->cluster().network->rank > 0) return;
  // A GPU would add up in another order.
  if (rank->cluster().gpu == nullptr) Placement::keptBytes = std::min(leastBytes, kMostKeptBytes);
  driver = new mpi::ClusterDriver(*rank);
  Placement::usual = Device::ofCluster(std::unique_ptr<Driver>(driver));
  Py_AtExit([] { driver->stop(); });  // After the script's last object, and before MPI ends.
}

/// Gives the blocks for a call, or nothing when the script has ended.
std::optional<std::vector<Bytes>> serve() {
  for (;;) {
    try {
      const mpi::Command last = rank->runBatch({});
      if (last == mpi::Command::Stop) return std::nullopt;
      if (last == mpi::Command::Return) return arraysOf(rank->takeBlocks());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): rank 0 raises it
    }
  }
}

char* placeOf(nb::handle object, bool writes) {
  const Array& array = arrayOf(object.ptr());
  Storage& storage = writes ? trace().storageForWriting(array) : trace().storageForReading(array);
  return storage.at(array.buffer().device, writes ? Access::Write : Access::Read) +
         array.view().offset().constant();
}

std::vector<Bytes> lendBlocks(
    const std::vector<std::tuple<nb::handle, bool, std::vector<int64_t>>>& arrays) {
  trace().sync();
  std::vector<char*> places;
  places.reserve(arrays.size());
  for (const auto& [array, writes, starts] : arrays) places.push_back(placeOf(array, writes));
  for (size_t i = 0; i < arrays.size(); ++i)
    driver->lend(places[i], std::get<1>(arrays[i]), std::get<2>(arrays[i]));
  return arraysOf(driver->pause());
}

}  // namespace

void addClusterFunctions(nb::module_& module) {
  module.def("configure_rank", [](int threads, int rankOnHost) {
    settings.isDistributed = true;
    settings.threads = threads;
    settings.rankOnHost = rankOnHost;
  });
  module.def("join_cluster", join);
  module.def("serve", serve);
  module.def("watch_commands", [] { profile::currentLine = [] { return mpi::line; }; });
  module.def("lend_blocks", lendBlocks);
  module.def("take_back", [](const std::vector<nb::handle>& arrays) {
    driver->resume();
    for (const nb::handle array : arrays) arrayOf(array.ptr()).buffer().settle();
  });
  module.def("upload", [](nb::handle array, int64_t offset, const Bytes& bytes) {
    char* place = placeOf(array, true) + offset;
    driver->upload(place, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  module.def("download", [](nb::handle array, int64_t offset, const Bytes& bytes) {
    const char* place = placeOf(array, false) + offset;
    driver->download(reinterpret_cast<char*>(bytes.data()), place, bytes.size());
  });
  module.def("call_on_cpu", [](nb::handle function) {
    const Placement placement(nullptr);
    return function();
  });
}

}  // namespace nf::bindings
