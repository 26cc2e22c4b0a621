// Calls that a test can steer, and a record of what became of them.
#pragma once

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <latch>
#include <mutex>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/dispatcher.hpp>

#include "support/captured_log.hpp"
#include "support/helpers.hpp"

namespace reconq {

inline std::ostream& operator<<(std::ostream& out, Admission admission) {
  constexpr std::array kNames{"accepted", "skipped", "failed", "full", "closed"};
  return out << kNames.at(static_cast<std::size_t>(admission));
}

}  // namespace reconq

namespace reconq::test {

using Lines = std::vector<std::string>;

/// An object is a set of letters.
using Letters = std::string;
using Subject = Dispatcher<int, Letters>;

/// What arrives from any thread, for the test to wait for.
template <class Item>
class Inbox {
 public:
  void put(Item item) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(std::move(item));
    arrived_.notify_all();
  }

  /// Waits for at least `count` items, and returns all that have arrived, in order.
  std::vector<Item> take(std::size_t count = 0) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, kPatience, [&] { return items_.size() >= count; })) {
      throw std::runtime_error("too little arrived");
    }
    return std::exchange(items_, {});
  }

  Item only() {
    std::vector<Item> items = take(1);
    if (items.size() != 1) throw std::logic_error("more than one arrived");
    return std::move(items.front());
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Item> items_;
};

/// Such as "failed 2 (timed out)": the status, any attempts, and any error.
inline std::string describe(const CallOutcome& outcome) {
  constexpr std::array kNames{"succeeded", "failed", "skipped", "overwritten", "closed"};
  std::string text = kNames.at(static_cast<std::size_t>(outcome.status));
  if (outcome.attempts != 0) text.append(" ").append(std::to_string(outcome.attempts));
  try {
    if (outcome.error) std::rethrow_exception(outcome.error);
  } catch (const std::exception& error) {
    text.append(" (").append(error.what()).append(")");
  }
  return text;
}

enum class Step : std::uint8_t { merge, sync, is_no_op };
using Probe = std::function<void(Step)>;
using Reply = std::function<Result(Context&)>;

inline Probe at(Step step, std::function<void()> action) {
  return [step, action = std::move(action)](Step now) {
    if (now == step) action();
  };
}

inline Reply always(const Result& result) {
  return [result](Context& /*context*/) { return result; };
}

[[noreturn]] inline void boom() { throw std::runtime_error("boom"); }

struct Server {
  Inbox<std::string> received;
  Inbox<AsyncCall> handles;
};

/// Adds letters to an object. With no reply it leaves its handle with the server.
struct Patch {
  static constexpr std::string_view type = "patch";

  Server* server = nullptr;
  Letters wanted{};
  Letters known{};
  Reply reply{};
  Probe probe{};

  void execute(AsyncCall handle) const {
    server->received.put(wanted);
    if (reply) return handle.finish(reply(handle.context()));
    server->handles.put(std::move(handle));
  }

  void merge(const Patch& older) {
    wanted.insert(0, older.wanted);
    if (probe) probe(Step::merge);
  }

  void sync(Letters& object) {
    known = object;
    for (const char letter : wanted) {
      if (object.find(letter) == Letters::npos) object += letter;
    }
    if (probe) probe(Step::sync);
  }

  [[nodiscard]] bool is_no_op() const {
    if (probe) probe(Step::is_no_op);
    return wanted.find_first_not_of(known) == Letters::npos;
  }
};

/// Blocks, and has none of the optional members.
template <int kWhich>
struct Plain {
  static constexpr std::string_view type =
      std::array{"bind", "note", "label", "announce", "evict"}[kWhich];

  Server* server = nullptr;
  Reply reply = always(Result::done());

  Result execute(Context& context) const {
    server->received.put(std::string(type));
    return reply(context);
  }
};
using Bind = Plain<0>;      ///< More relevant than a patch.
using Note = Plain<1>;      ///< Less relevant.
using Label = Plain<2>;     ///< As relevant.
using Announce = Plain<3>;  ///< Not in the table.
using Evict = Plain<4>;     ///< Nor is this.

/// Keeps a thread inside user code until the test lets it go.
class Gate {
 public:
  void pass() {
    entered_.count_down();
    opened_.wait();
  }
  void await_entry() const { entered_.wait(); }
  void open() { opened_.count_down(); }

 private:
  std::latch entered_{1};
  std::latch opened_{1};
};

class DispatcherTest : public testing::Test {
 protected:
  DispatcherOptions options(DispatcherOptions chosen = {}) {
    chosen.relevance = {{Note::type, 0}, {Patch::type, 1}, {Label::type, 1}, {Bind::type, 2}};
    chosen.clock = &clock;
    return chosen;
  }

  Patch patch(Letters wanted, Letters known = {}) {
    return {&server, std::move(wanted), std::move(known), always(Result::done())};
  }
  Patch failing(Letters wanted, const Result& result = Result::retry()) {
    return {.server = &server, .wanted = std::move(wanted), .reply = always(result)};
  }
  /// Stays in flight until the test finishes its handle.
  Patch slow(Letters wanted) { return {.server = &server, .wanted = std::move(wanted)}; }
  static Patch probed(Patch call, Step step, std::function<void()> action) {
    call.probe = at(step, std::move(action));
    return call;
  }

  std::function<void(const CallOutcome&)> as(std::string name) {
    return [this, name = std::move(name)](const CallOutcome& outcome) {
      outcomes.put(name + " " + describe(outcome));
    };
  }

  /// Adds a slow patch named "running", and starts it.
  AsyncCall launch(Subject& subject, int key, Letters wanted) {
    subject.add(key, slow(std::move(wanted)), as("running"));
    subject.run_ready();
    server.received.take();
    return server.handles.only();
  }

  /// Runs calls until none is ready, and returns what the server has received.
  Lines run_all(Subject& subject) {
    while (subject.run_ready() != 0) {
    }
    return server.received.take();
  }

  /// Such as "error dispatcher 7: message", for each record so far.
  Lines logged() const {
    Lines lines;
    for (const LogRecord& record : log.records()) {
      std::string& line =
          lines.emplace_back(record.level == LogLevel::error ? "error " : "warning ");
      line.append(record.source).append(" ").append(record.key).append(": ").append(record.message);
    }
    return lines;
  }

  CapturedLog log;
  ManualClock clock;
  Inbox<std::string> outcomes;
  Server server;
};

inline Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

}  // namespace reconq::test
