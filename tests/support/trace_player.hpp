// Reads and replays traces of client-go's workqueue. traces/README.md gives the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace reconq::test {

struct TraceStep {
  enum class Kind : std::uint8_t {
    none,  ///< A comment, an empty line or the limiter.
    add,
    after,
    limited,
    forget,
    get,
    get_closed,
    done,
    len,
    requeues,
    advance,
    shutdown,
  };

  Kind kind = Kind::none;
  /// Keys are numbered from 0, in the order in which they first appear.
  std::size_t key = 0;
  /// Milliseconds, or the recorded count.
  std::int64_t value = 0;
};

/// Plays one trace on two queues: one with its keys, and one with their numbers.
class TracePlayer {
 public:
  TracePlayer();
  TracePlayer(const TracePlayer&) = delete;
  TracePlayer& operator=(const TracePlayer&) = delete;
  ~TracePlayer();

  /// Returns the step that the line held. Throws if it is unknown, or a queue answers otherwise.
  TraceStep play(std::string_view line);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace reconq::test
