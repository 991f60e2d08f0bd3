#pragma once

#include <cstdint>
#include <stdexcept>

namespace nf {

/// The Python exception that NumPy raises for the same input, or `Unsupported` for input that
/// NumPy may accept but that has no compiled form.
enum class ErrorKind : uint8_t { Value, Index, Type, Axis, Overflow, ZeroDivision, Unsupported };

/// Thrown by NumPy's rules before they change anything that the user can see.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const char* message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] inline void unsupported(const char* what) {
  throw Error(ErrorKind::Unsupported, what);
}

}  // namespace nf
