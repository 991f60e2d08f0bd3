// NVIDIA's libraries, which are found at run time, so that numfuse builds and runs without them.
#pragma once

#include <dlfcn.h>

#include <string>

#include "runtime/device.h"

namespace nf::cuda {

/// A C function that gives a status, in a library that has been opened.
template <class... Parameters>
class Function {
 public:
  Function(void* library, const char* name)
      : name_(name), address_(reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name))) {
    if (address_ == nullptr)
      throw DeviceError(std::string("CUDA is too old here: it has no ") + name);
  }
  int operator()(Parameters... arguments) const { return address_(arguments...); }
  const char* name() const { return name_; }

 private:
  const char* name_;
  int (*address_)(Parameters...);
};

}  // namespace nf::cuda
