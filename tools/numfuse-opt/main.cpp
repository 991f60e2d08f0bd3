// Runs numfuse's passes on textual IR, as mlir-opt does.

#include "engine/pipeline.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char** argv) {
  nf::engine::registerPasses();
  mlir::DialectRegistry registry;
  nf::ir::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "numfuse's passes\n", registry));
}
