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

namespace reconq::detail::short_cut {

using namespace std::chrono_literals;

// Keys are numbers. The held call and its rivals meet on kContested.
inline constexpr int kNoKey = -1;
inline constexpr int kContested = 0;
inline constexpr int kNeighbour = 1;
inline constexpr int kFirstSpare = 2;
inline constexpr int kKeyCount = 64;

/// One call and its answer.
struct Deed {
  enum class Kind : std::uint8_t { add, add_after, cancel, get, done, advance, shutdown, stats };

  Kind kind = Kind::get;
  int key = kNoKey;
  std::chrono::seconds time{};
  Added added = Added::queued;
  bool found = false;
  test::Gauges gauges{};

  friend std::ostream& operator<<(std::ostream& out, const Deed& deed) {
    constexpr std::array kNames{"add",  "add_after", "cancel",   "get",
                                "done", "advance",   "shutdown", "stats"};
    out << kNames[static_cast<std::size_t>(deed.kind)];
    if (deed.key != kNoKey) out << ' ' << deed.key;
    if (deed.kind == Kind::add || deed.kind == Kind::add_after) out << ' ' << deed.added;
    if (deed.kind == Kind::cancel) out << (deed.found ? " found" : " absent");
    if (deed.kind == Kind::stats) out << ' ' << deed.gauges;
    return out;
  }
};

class PlainQueue {
 public:
  /// False if the contract forbids this answer now.
  bool allows(const Deed& deed) {
    Key none;
    Key& key = deed.key == kNoKey ? none : keys_[static_cast<std::size_t>(deed.key)];
    switch (deed.kind) {
      case Deed::Kind::add:
        if (closed_) return deed.added == Added::closed;
        return deed.added == (std::exchange(key.owed, true) ? Added::merged : Added::queued);
      case Deed::Kind::add_after: {
        if (closed_) return deed.added == Added::closed;
        const bool merges = key.delayed();
        key.due = std::min(key.due, now_ + deed.time);
        return deed.added == (merges ? Added::merged : Added::queued);
      }
      case Deed::Kind::cancel:
        return deed.found == std::exchange(key, {.running = key.running}).live();
      case Deed::Kind::get:
        // It may find nothing while another call is in progress.
        return deed.key == kNoKey ||
               (std::exchange(key.owed, false) && !std::exchange(key.running, true));
      case Deed::Kind::done:
        return std::exchange(key.running, false);
      case Deed::Kind::advance:
        now_ += deed.time;
        for (Key& each : keys_) {
          if (each.due <= now_) each = {.owed = true, .running = each.running};
        }
        return true;
      case Deed::Kind::shutdown:
        closed_ = true;
        for (Key& each : keys_) each.due = std::chrono::seconds::max();
        return true;
      case Deed::Kind::stats:
        return deed.gauges == gauges();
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

}  // namespace reconq::detail::short_cut
