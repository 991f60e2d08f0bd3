// A staged function as an object file for a standalone library.
#pragma once

#include "engine/engine.h"

namespace nf::engine {

struct ExportedProgram {
  std::string object;  ///< Empty if there are obstacles.
  std::string symbol;
  uint64_t features;  ///< As standalone/library.h has them.
  /// Those of the whole library so far. The program calls each by its position here.
  std::vector<int32_t> routines;
  std::vector<int32_t> writtenWords;  ///< Of the input buffers that it may change.
  std::vector<Remark> obstacles;      ///< What only Python could do.
};

/// It uses up the module. `number` tells it from the library's other programs.
ExportedProgram exportProgram(mlir::ModuleOp module, int number, const std::string& processor,
                              bool fastMath, std::vector<int32_t> routines);

}  // namespace nf::engine
