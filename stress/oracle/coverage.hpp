// Notes which of the cases that the oracle is for its traces have reached.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "support/trace_player.hpp"

namespace reconq::stress {

class Coverage {
 public:
  void begin_trace(std::string_view limiter_line);
  void note(const test::TraceStep& step);

  /// The cases that no trace has reached, with semicolons between them.
  [[nodiscard]] std::string missing() const;

 private:
  enum class Case : std::uint8_t;

  struct Key {
    bool running = false;
    std::int64_t due = 0;  // Of `after` alone: the limiter's delays are not in the trace.
  };

  struct Trace {
    std::unordered_map<std::size_t, Key> keys;
    std::size_t claims = 0;
    std::int64_t now = 0;
    bool closed = false;
  };

  void note_delay(Key& key, std::int64_t delay);
  void reach(Case which, bool reached = true);

  Trace trace_;
  std::uint32_t reached_ = 0;
};

}  // namespace reconq::stress
