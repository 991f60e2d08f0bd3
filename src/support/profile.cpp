#include "support/profile.h"

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

namespace nf::profile {
namespace {

std::mutex guard;
/// An event moves from one list to the other, so that ending it cannot fail.
std::list<Event> open;
std::list<Event> ended;
thread_local Event* innermost = nullptr;

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

std::vector<Event> takeEvents() {
  const std::scoped_lock lock(guard);
  const std::list<Event> taken = std::exchange(ended, {});
  return {taken.begin(), taken.end()};
}

int32_t inheritedLine() { return innermost != nullptr ? innermost->line : currentLine(); }

void Span::begin(const char* kind, std::string_view name, int32_t line) {
  if (line == kInherited) line = inheritedLine();
  const auto thread =
      static_cast<int64_t>(std::hash<std::thread::id>()(std::this_thread::get_id()));
  const std::scoped_lock lock(guard);
  event_ = &open.emplace_front(Event{kind, std::string(name), line, thread, now(), 0});
  outer_ = std::exchange(innermost, event_);
}

void Span::end() noexcept {
  event_->duration = now() - event_->start;
  event_->own += event_->duration;
  if (outer_ != nullptr) outer_->own -= event_->duration;
  innermost = outer_;
  const std::scoped_lock lock(guard);
  auto own = open.begin();
  while (&*own != event_) ++own;
  ended.splice(ended.end(), open, own);
}

}  // namespace nf::profile
