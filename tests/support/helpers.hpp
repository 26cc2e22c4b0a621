// Small helpers that most tests share.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <reconq/queue.hpp>

namespace reconq {

inline std::ostream& operator<<(std::ostream& out, Added added) {
  switch (added) {
    case Added::queued:
      return out << "queued";
    case Added::merged:
      return out << "merged";
    case Added::full:
      return out << "full";
    case Added::closed:
      return out << "closed";
  }
  return out << "invalid";
}

}  // namespace reconq

namespace reconq::test {

using namespace std::chrono_literals;

using Ints = std::vector<int>;

/// The timeout of a wait that must succeed. Only a hang reaches it.
inline constexpr std::chrono::seconds kPatience{30};

/// Sanitizers slow threads down tenfold and more, so long loops are cut short under them.
constexpr int rounds(int plain, int sanitized) { return RECONQ_SANITIZED != 0 ? sanitized : plain; }

struct Gauges {
  std::size_t ready = 0;
  std::size_t delayed = 0;
  std::size_t running = 0;
  std::size_t tracked = 0;

  friend bool operator==(const Gauges&, const Gauges&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Gauges& value) {
    return out << "{ready " << value.ready << ", delayed " << value.delayed << ", running "
               << value.running << ", tracked " << value.tracked << "}";
  }
};

template <class QueueOrController>
Gauges gauges(const QueueOrController& subject) {
  const Stats stats = subject.stats();
  return {stats.ready, stats.delayed, stats.running, stats.tracked_keys};
}

/// The next ready key. Throws, which fails the test, if there is none.
template <class Key, class Hash, class Equal>
Claim<Key> take(Queue<Key, Hash, Equal>& queue) {
  std::optional<Claim<Key>> claim = queue.try_get();
  if (!claim) throw std::logic_error("no key is ready");
  return std::move(*claim);
}

/// The claim that a get returned. Throws, which fails the test, if it returned none.
template <class Key>
Claim<Key> must(std::optional<Claim<Key>> claim) {
  if (!claim) throw std::logic_error("get returned nothing");
  return std::move(*claim);
}

/// Runs every ready key with success, and returns them in order.
template <class Key, class Hash, class Equal>
std::vector<Key> drain(Queue<Key, Hash, Equal>& queue) {
  std::vector<Key> keys;
  while (std::optional<Claim<Key>> claim = queue.try_get()) {
    keys.emplace_back(claim->key());
    claim->finish(Result::done());
  }
  return keys;
}

/// Advances by `delay`, and checks that one key becomes ready on the last tick and not before.
inline testing::AssertionResult fires_after(const Queue<int>& queue, ManualClock& clock,
                                            std::chrono::nanoseconds delay,
                                            std::chrono::nanoseconds tick = 1ms) {
  const std::size_t before = queue.size();
  clock.advance(delay - tick);
  if (queue.size() != before) return testing::AssertionFailure() << "a key was ready early";
  clock.advance(tick);
  if (queue.size() != before + 1) {
    return testing::AssertionFailure() << queue.size() - before << " keys became ready on time";
  }
  return testing::AssertionSuccess();
}

/// Checks that `call` throws std::invalid_argument, and that the message has `name` in it.
inline testing::AssertionResult rejects(std::string_view name, const std::function<void()>& call) {
  try {
    call();
  } catch (const std::invalid_argument& error) {
    if (std::string_view(error.what()).find(name) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << '"' << error.what() << "\" does not name " << name;
  }
  return testing::AssertionFailure() << "a bad " << name << " was accepted";
}

/// Orders two threads in time without a happens-before edge, which leaves that edge to the code
/// under test.
class UnorderedSignal {
 public:
  void raise() { raised_.store(true, std::memory_order_relaxed); }
  void await() const {
    while (!raised_.load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  std::atomic<bool> raised_{false};
};

/// A count that any thread may raise, and that orders nothing.
class Counter {
 public:
  /// Returns the new count.
  int bump() { return count_.fetch_add(1, std::memory_order_relaxed) + 1; }
  [[nodiscard]] int value() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int> count_{0};
};

}  // namespace reconq::test
