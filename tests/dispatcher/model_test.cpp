// Random steps on a dispatcher and on the reference, which must agree after each one.
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dispatcher/reference_dispatcher.hpp"
#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

using End = ReferenceDispatcher::End;

constexpr std::array kTypeNames{"merging", "low", "level", "high"};
constexpr std::array kRelevance{1, 0, 1, 2};

/// Each bit of `ranked` says whether the table names that type.
std::optional<int> relevance_of(std::size_t type, unsigned ranked) {
  return (ranked >> type & 1U) != 0 ? std::optional(kRelevance.at(type)) : std::nullopt;
}

std::vector<Relevance> table_of(unsigned ranked) {
  std::vector<Relevance> table;
  for (std::size_t type = 0; type < kTypeNames.size(); ++type) {
    if (const auto value = relevance_of(type, ranked)) table.emplace_back(kTypeNames[type], *value);
  }
  return table;
}

struct Flights {
  std::map<int, Letters> sent;
  std::map<int, AsyncCall> handles;
};

template <std::size_t kType>
struct Modelled {
  static constexpr std::string_view type = kTypeNames[kType];

  Flights* flights;
  int key;
  Patch patch;

  void execute(AsyncCall handle) const {
    flights->sent[key] = patch.wanted;
    EXPECT_TRUE(flights->handles.emplace(key, std::move(handle)).second);
  }
};

struct Merging : Modelled<0> {
  void merge(const Merging& older) { patch.merge(older.patch); }
  void sync(Letters& object) { patch.sync(object); }
  [[nodiscard]] bool is_no_op() const { return patch.is_no_op(); }
};

class Game {
 public:
  explicit Game(std::uint32_t seed)
      : random_(seed),
        keys_(1 + below(12)),
        max_retries_(static_cast<std::uint32_t>(below(4))),
        max_objects_(static_cast<std::size_t>(1 + below(12))),
        ranked_(below(3) == 0 ? 15U : static_cast<unsigned>(below(16))),
        reference_(max_retries_, max_objects_),
        subject_({.relevance = table_of(ranked_),
                  .max_retries = max_retries_,
                  .backoff = Backoff::exponential(2ms, 16ms),
                  .clock = &clock_,
                  .max_objects = max_objects_}) {}

  void step() {
    const int choice = below(100);
    if (choice < 40) {
      add();
    } else if (choice < 50) {
      const int key = below(keys_);
      const Letters fresh = letters();
      EXPECT_EQ(subject_.sync_object(key, fresh), reference_.sync(key, fresh));
    } else if (choice < 65) {
      const std::size_t started = subject_.run_ready();
      EXPECT_EQ(started, flights_.sent.size());
      EXPECT_EQ(std::exchange(flights_.sent, {}), reference_.run_ready());
    } else if (choice < 88) {
      finish();
    } else {
      const int time = below(6);
      clock_.advance(std::chrono::milliseconds(time));
      reference_.advance(time);
    }
    compare();
  }

  void cancel() {
    reference_.cancel();
    EXPECT_EQ(subject_.close(Close::cancel, 0s), reference_.objects() == 0);
    compare();
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }

  Letters letters() {
    Letters some;
    for (const char letter : {'a', 'b', 'c'}) {
      if (below(2) == 0) some += letter;
    }
    return some;
  }

  void add() {
    const int key = below(keys_);
    const int type = std::max(below(10) - 6, 0);
    const ReferenceDispatcher::Call call{
        .id = ++calls_,
        .type = type,
        .relevance = relevance_of(static_cast<std::size_t>(type), ranked_),
        .wanted = Letters(1, static_cast<char>('a' + below(3))),
        .known = letters(),
        .merge_throws = below(20) == 0};
    const Patch patch{.wanted = call.wanted,
                      .known = call.known,
                      .probe = call.merge_throws ? at(Step::merge, boom) : Probe()};
    const auto add_as = [&](auto typed) {
      return subject_.add(key, std::move(typed), [this, id = call.id](CallOutcome outcome) {
        outcome.error = nullptr;
        outcomes_.push_back(std::to_string(id) + " " + describe(outcome));
      });
    };
    const Admission expected = reference_.add(key, call);
    EXPECT_EQ(type == 0   ? add_as(Merging{{&flights_, key, patch}})
              : type == 1 ? add_as(Modelled<1>{&flights_, key, patch})
              : type == 2 ? add_as(Modelled<2>{&flights_, key, patch})
                          : add_as(Modelled<3>{&flights_, key, patch}),
              expected);
  }

  void finish() {
    auto& handles = flights_.handles;
    if (handles.empty()) return;
    auto flight =
        handles.extract(std::next(handles.begin(), below(static_cast<int>(handles.size()))));
    const std::chrono::milliseconds delay(below(2) * below(8));
    const std::array results{Result::done(), Result::retry().not_before(delay),
                             Result::after(delay), Result::give_up()};
    const End end = below(2) == 0 ? End::retry : static_cast<End>(below(4));
    flight.mapped().finish(results.at(static_cast<std::size_t>(end)));
    reference_.finish(flight.key(), end, static_cast<int>(delay.count()));
  }

  void compare() {
    EXPECT_EQ(sorted(std::exchange(outcomes_, {})), sorted(reference_.take_outcomes()));
    const DispatcherStats stats = subject_.stats();
    std::size_t pending = 0;
    std::size_t executing = 0;
    for (const CallTypeStats& type : stats.types) {
      pending += type.pending;
      executing += type.executing;
    }
    EXPECT_EQ(pending, reference_.pending());
    EXPECT_EQ(executing, flights_.handles.size());
    EXPECT_LE(pending + executing, stats.objects * (2 * kTypeNames.size() + 1));
    EXPECT_EQ(stats.objects, reference_.objects());
    EXPECT_EQ(subject_.wait_idle(0s), reference_.objects() == 0);
  }

  std::mt19937 random_;
  int keys_;
  std::uint32_t max_retries_;
  std::size_t max_objects_;
  unsigned ranked_;
  int calls_ = 0;
  ManualClock clock_;
  Lines outcomes_;
  Flights flights_;
  ReferenceDispatcher reference_;
  Subject subject_;
};

TEST(DispatcherModel, AgreesWithTheReference) {
  for (int seed = 0; seed < rounds(150, 30); ++seed) {
    Game game(static_cast<std::uint32_t>(seed));
    for (int step = 0; step < 600; ++step) {
      if (step == 570) game.cancel();
      game.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace reconq::test
