#include "support/extent.h"

namespace nf {
namespace {
thread_local ExtentContext* innermost = nullptr;
}

ExtentContext::ExtentContext() : outer_(innermost) { innermost = this; }
ExtentContext::~ExtentContext() { innermost = outer_; }

ExtentContext& ExtentContext::current() {
  if (innermost == nullptr) throw std::logic_error("a run-time size outlived its program");
  return *innermost;
}

void throwTooBig() { throw Error(ErrorKind::Value, "array is too big"); }

}  // namespace nf
