#include "support/extent.h"

namespace nf {

ExtentContext& ExtentContext::current() {
  if (innermost_ == nullptr) unsupported("a size of a function that is no longer being staged");
  return *innermost_;
}

void throwTooBig() { throw Error(ErrorKind::Value, "array is too big"); }

}  // namespace nf
