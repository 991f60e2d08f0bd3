#include "runtime/cuda/libraries.h"

#include "support/settings.h"

namespace nf::cuda {

template <class Library, class... Arguments>
bool Libraries::open(std::unique_ptr<Library>& library, const char* name, Arguments&... arguments) {
  if (library || missing_.contains(name)) return library != nullptr;
  const std::string path = settings.findCudaFile(name);
  void* opened = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW);
  if (opened != nullptr) {
    library = std::make_unique<Library>(opened, arguments...);
  } else {
    missing_.insert(name);
  }
  return opened != nullptr;
}

bool Libraries::take(const RoutineCall& call) {
  if (positionOf(call.routine().operands.back().dtype) == kTypes.size()) return false;
  const bool isFourier = Fourier::takes(call);
  const bool isSolver = Solver::takes(call);
  return (isFourier || isSolver || Blas::takes(call)) && open(blas_, "cublas") &&
         (!isFourier || open(fourier_, "cufft", driver_, *blas_)) &&
         (!isSolver || open(solver_, "cusolver", driver_, *blas_));
}

void Libraries::call(const RoutineCall& call, const abi::Binding* buffers) {
  if (Fourier::takes(call)) return fourier_->transform(call, buffers);
  Solver::takes(call) ? solver_->solve(call, buffers) : blas_->multiply(call, buffers);
}

}  // namespace nf::cuda
