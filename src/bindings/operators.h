#pragma once

#include <span>

#include "bindings/python.h"
#include "support/operations.h"

namespace nf::bindings {

/// Records `op`, into `out` if that is given. Gives nothing unless the operands are arrays and
/// numbers, with at least one array among them.
nb::object callElementwise(Elementwise op, std::span<PyObject* const> operands,
                           nb::handle out = {});
/// The same for `a @ b`.
nb::object callMatmul(nb::handle a, nb::handle b);

}  // namespace nf::bindings
