// Checkpointing: which iterations of a loop to tape, and where to take snapshots of its state.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/device.h"
#include "runtime/host_abi.h"

namespace nf {

/// The forward pass asks for steps until the loop has ended. The reverse pass asks for the tape
/// that ends where it stands. If there is none it gets a snapshot, and asks for steps from there.
class Schedule {
 public:
  /// The items of the list that holds the schedule. The program fills the first two as a step says.
  enum Slot : uint8_t { kSnapshot, kTape, kFound, kSlots };

  struct Request {
    int64_t isReverse;
    int64_t position;
    int64_t end;     ///< Of the steps, or -1 if only the loop knows.
    int64_t budget;  ///< For all loops, or 0 for the default.
    int64_t shares;  ///< This loop has one of them.
    /// Of a snapshot, or -1 if the iterations cannot be run again.
    int64_t stateBytes;
    int64_t tapeBytes;  ///< For one iteration.
    int64_t isRagged;   ///< The tape may have more than that.
  };
  struct Answer {
    int64_t takesSnapshot = 0;  ///< Before the step.
    int64_t isTaped = 0;
    int64_t first = 0;
    int64_t length = 0;
    /// The least budget that would do, if this one does not.
    int64_t needed = 0;
    int64_t budget = 0;
  };

  /// `items` owns a reference to each record, and `release` gives one up.
  Schedule(Device* device, std::vector<abi::Handle*>& items,
           std::function<void(abi::Handle*)> release);

  Answer answer(const Request& request);
  int64_t heldBytes() const { return static_cast<int64_t>(held_); }

 private:
  using Clock = std::chrono::steady_clock;

  /// A snapshot, or the tape of the iterations from `first` up to `end`.
  struct Record {
    bool isTape;
    int64_t first;
    int64_t end;
  };

  void collect();
  void drop(const std::function<bool(const Record&)>& isUnwanted);
  Answer retreat();
  Answer advance();
  bool mayPayToReplay(double tapeBytes);
  int64_t cachedSegment() const;
  void makeRoomFor(int64_t length);
  Answer tapeWhileItFits();
  Answer spaceSnapshots();
  Answer bisect();
  int64_t chooseSegment(int64_t count);

  double budget();
  bool fits(double bytes);
  Answer step(bool takesSnapshot, bool isTaped, int64_t length) const;
  Answer refuse(double bytes);
  double stateBytes() const { return static_cast<double>(request_.stateBytes); }
  bool canReplay() const { return request_.stateBytes >= 0; }
  bool hasSnapshotHere() const;

  Device* device_;
  std::vector<abi::Handle*>& items_;
  std::function<void(abi::Handle*)> release_;
  std::vector<Record> records_;  ///< Of the items after the slots, in order.
  Request request_{};
  Answer latest_;
  double held_ = 0;
  double budget_ = 0;
  double tapeBytes_ = 1;
  bool hasOverflowed_ = false;
  int64_t spacing_ = 1;
  /// The length of a tape, and the first iteration that it was chosen for.
  int64_t segment_ = 0;
  int64_t segmentFrom_ = 0;
  int64_t longestSegment_ = std::numeric_limits<int64_t>::max();
  int64_t latestTape_ = 0;  ///< Its length.
  std::optional<Clock::time_point> trialStart_;
};

}  // namespace nf
