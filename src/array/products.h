#pragma once

#include "array/array.h"

namespace nf {

/// `a @ b`.
Array matmul(const Array& a, const Array& b);

}  // namespace nf
