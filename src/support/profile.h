// What happened when, and for which of the user's lines, for `--report` and `--trace`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nf::profile {

struct Event {
  const char* kind;
  std::string name;
  int32_t line;  ///< As `currentLine` numbers them.
  int64_t thread;
  int64_t start;  ///< In nanoseconds of the steady clock, as the duration is.
  int64_t duration;
  int64_t own = 0;  ///< Less that of the events inside it.
};

/// Null unless events are wanted. It needs the interpreter's lock.
inline int32_t (*currentLine)() = nullptr;
inline bool isOn() { return currentLine != nullptr; }

/// Gives the events that have ended since the last call.
std::vector<Event> takeEvents();

/// An event that lasts as long as this object.
class Span {
 public:
  /// For `line`: that of the span around this one, or else the current one.
  static constexpr int32_t kInherited = -1;

  Span(const char* kind, std::string_view name, int32_t line = kInherited) {
    if (isOn()) begin(kind, name, line);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (event_ != nullptr) end();
  }

 private:
  void begin(const char* kind, std::string_view name, int32_t line);
  void end() noexcept;

  Event* event_ = nullptr;
  Event* outer_ = nullptr;
};

/// That of the innermost span, or else the current one.
int32_t inheritedLine();
/// The current line, or 0 if no events are wanted.
inline int32_t here() { return isOn() ? currentLine() : 0; }

}  // namespace nf::profile
