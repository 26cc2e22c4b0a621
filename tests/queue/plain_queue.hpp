// A history of calls, and the plain queue that says whether it could have happened.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include <reconq/reconq.hpp>

#include "support/helpers.hpp"

namespace reconq::detail::held_call {

using namespace std::chrono_literals;

// Keys are numbers. The held call and its rivals meet on kContested.
inline constexpr int kNoKey = -1;
inline constexpr int kContested = 0;
inline constexpr int kNeighbour = 1;
inline constexpr int kFirstSpare = 2;
inline constexpr int kKeyCount = 72;

/// One call and its answer.
struct Call {
  enum class Kind : std::uint8_t { add, add_after, cancel, get, done, advance, shutdown, stats };

  Kind kind = Kind::get;
  int key = kNoKey;
  std::chrono::seconds time{};
  Added added = Added::queued;
  bool found = false;
  test::Gauges gauges{};

  friend std::ostream& operator<<(std::ostream& out, const Call& call) {
    constexpr std::array kNames{"add",  "add_after", "cancel",   "get",
                                "done", "advance",   "shutdown", "stats"};
    out << kNames[static_cast<std::size_t>(call.kind)];
    if (call.key != kNoKey) out << ' ' << call.key;
    if (call.kind == Kind::add || call.kind == Kind::add_after) out << ' ' << call.added;
    if (call.kind == Kind::cancel) out << (call.found ? " found" : " absent");
    if (call.kind == Kind::stats) out << ' ' << call.gauges;
    return out;
  }
};

class PlainQueue {
 public:
  /// False if the contract forbids this answer now.
  bool allows(const Call& call) {
    Key none;
    Key& key = call.key == kNoKey ? none : keys_[static_cast<std::size_t>(call.key)];
    switch (call.kind) {
      case Call::Kind::add:
        if (closed_) return call.added == Added::closed;
        return call.added == (std::exchange(key.owed, true) ? Added::merged : Added::queued);
      case Call::Kind::add_after: {
        if (closed_) return call.added == Added::closed;
        const bool merges = key.delayed();
        key.due = std::min(key.due, now_ + call.time);
        return call.added == (merges ? Added::merged : Added::queued);
      }
      case Call::Kind::cancel:
        return call.found == std::exchange(key, {.running = key.running}).live();
      case Call::Kind::get:
        // It may find nothing while another call is in progress.
        return call.key == kNoKey ||
               (std::exchange(key.owed, false) && !std::exchange(key.running, true));
      case Call::Kind::done:
        return std::exchange(key.running, false);
      case Call::Kind::advance:
        now_ += call.time;
        for (Key& each : keys_) {
          if (each.due <= now_) each = {.owed = true, .running = each.running};
        }
        return true;
      case Call::Kind::shutdown:
        closed_ = true;
        for (Key& each : keys_) each.due = std::chrono::seconds::max();
        return true;
      case Call::Kind::stats:
        return call.gauges == gauges();
    }
    return false;
  }

 private:
  struct Key {
    bool owed = false;
    bool running = false;
    std::chrono::seconds due = std::chrono::seconds::max();

    [[nodiscard]] bool delayed() const { return due != std::chrono::seconds::max(); }
    [[nodiscard]] bool live() const { return owed || running || delayed(); }
  };

  [[nodiscard]] test::Gauges gauges() const {
    test::Gauges sums;
    for (const Key& key : keys_) {
      if (key.owed && !key.running) ++sums.ready;
      if (key.delayed()) ++sums.delayed;
      if (key.running) ++sums.running;
      if (key.live()) ++sums.tracked;
    }
    return sums;
  }

  std::array<Key, kKeyCount> keys_{};
  std::chrono::seconds now_{};
  bool closed_ = false;
};

}  // namespace reconq::detail::held_call
