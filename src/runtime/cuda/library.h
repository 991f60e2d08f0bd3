// NVIDIA's libraries, which are found at run time, so that numfuse builds and runs without them.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string>

#include "runtime/driver.h"
#include "support/dtype.h"

namespace nf::cuda {

/// A C function that gives a status, in a library that has been opened.
template <class... Parameters>
class Function {
 public:
  Function(void* library, const std::string& name)
      : name_(name),
        address_(reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name.c_str()))) {
    if (address_ == nullptr) throw DeviceError("CUDA is too old here: it has no " + name);
  }
  int operator()(Parameters... arguments) const { return address_(arguments...); }
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  int (*address_)(Parameters...);
};

/// The libraries have a function or a number for each of these.
inline constexpr std::array kTypes = {DType::Float32, DType::Float64, DType::Complex64,
                                      DType::Complex128};
inline size_t positionOf(DType dtype) { return std::ranges::find(kTypes, dtype) - kTypes.begin(); }

/// `outOfMemory` is the library's status for that.
inline void check(const char* library, int outOfMemory, int status) {
  if (status == outOfMemory) throw std::bad_alloc();
  if (status != 0) throw DeviceError(library + (" failed with status " + std::to_string(status)));
}

/// Memory of the device for one call.
class Scratch {
 public:
  Scratch(Driver& driver, size_t bytes) : driver_(driver), data_(driver.allocate(bytes)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { driver_.free(data_); }
  char* data() const { return data_; }

 private:
  Driver& driver_;
  char* data_;
};

}  // namespace nf::cuda
