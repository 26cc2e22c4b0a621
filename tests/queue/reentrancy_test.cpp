// A key's own code calls the queue, from inside a call of that queue.
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include <reconq/queue.hpp>

#include "support/helpers.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

class CallingKey {
 public:
  enum class Moment : std::uint8_t { copy, equality, destruction };

  struct Hash {
    std::size_t operator()(const CallingKey& key) const {
      return static_cast<std::size_t>(key.id() % 4);
    }
  };

  explicit CallingKey(int id) noexcept : id_(id) {}
  CallingKey(const CallingKey& other) : id_(other.id_), is_copy_(true) {
    ++copies;
    reach(Moment::copy);
    EXPECT_EQ(other.id_, id_) << "the original was freed during its copy";
  }
  CallingKey& operator=(const CallingKey&) = delete;
  ~CallingKey() {
    if (!is_copy_) return;
    reach(Moment::destruction);
    --copies;
  }

  bool operator==(const CallingKey& other) const {
    const int before = id_;
    reach(Moment::equality);
    EXPECT_EQ(id_, before) << "the stored key was freed during a comparison";
    return id_ == other.id_;
  }

  [[nodiscard]] int id() const { return id_; }

  /// Calls `action` once, after `moment` has come `passes` times.
  static void arm(Moment moment, int passes, std::function<void()> action) {
    moment_ = moment;
    passes_ = passes;
    action_ = std::move(action);
  }
  /// Returns whether the action has run.
  static bool disarm() { return !std::exchange(action_, nullptr); }

  static inline int copies = 0;

 private:
  static void reach(Moment moment) {
    if (action_ && moment == moment_ && passes_-- == 0) std::exchange(action_, nullptr)();
  }

  static inline Moment moment_ = Moment::copy;
  static inline int passes_ = 0;
  static inline std::function<void()> action_;

  int id_;
  bool is_copy_ = false;
};

/// Keys come and go, and at each occurrence of `moment` in turn, the key's code does the same.
void call_the_queue_at_each(CallingKey::Moment moment) {
  constexpr int kKeys = 24;
  int passes = 0;
  for (bool called = true; called && !testing::Test::HasFailure(); ++passes) {
    SCOPED_TRACE(passes);
    ManualClock clock;
    Queue<CallingKey, CallingKey::Hash> queue({.clock = &clock});
    std::map<int, int> owed;
    const auto add = [&](int id) {
      if (queue.add(CallingKey(id)) == Added::queued) ++owed[id];
    };
    const auto run_all = [&] {
      while (auto claim = queue.try_get()) {
        --owed[claim->key().id()];
        claim->done();
      }
    };
    CallingKey::arm(moment, passes, [&] {
      run_all();
      // Enough keys to replace every segment that the outer call has seen.
      for (int id = 100; id < 100 + 2 * kKeys; ++id) add(id);
      run_all();
      for (int id = 0; id < kKeys; ++id) add(id);
    });
    for (int id = 0; id < kKeys; ++id) {
      add(id);
      if (id % 8 == 7) run_all();
    }
    clock.advance(1s);
    called = CallingKey::disarm();

    run_all();
    for (const auto& [id, runs] : owed) EXPECT_EQ(runs, 0) << "key " << id;
    EXPECT_EQ(test::gauges(queue), test::Gauges{});
    clock.advance(1s);
    EXPECT_EQ(CallingKey::copies, 0);
  }
  EXPECT_GT(passes, kKeys / 2);
}

TEST(KeyThatCallsTheQueue, FromItsCopy) { call_the_queue_at_each(CallingKey::Moment::copy); }

TEST(KeyThatCallsTheQueue, FromItsEquality) {
  call_the_queue_at_each(CallingKey::Moment::equality);
}

TEST(KeyThatCallsTheQueue, FromItsDestructor) {
  call_the_queue_at_each(CallingKey::Moment::destruction);
}

}  // namespace
}  // namespace reconq::detail
