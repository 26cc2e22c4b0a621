#include "dispatch/round.hpp"

#include <array>
#include <chrono>
#include <cstddef>
#include <limits>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/dispatcher.hpp>

#include "common.hpp"
#include "dispatch/call_audit.hpp"
#include "dispatch/calls.hpp"
#include "finishers.hpp"

namespace reconq::stress::dispatch {
namespace {

using namespace std::chrono_literals;

enum class Ending : std::uint8_t {
  wait_idle,
  racing_drain,
  drain_from_callback,
  racing_cancel,
  short_drain,
  destructor,
};

struct Plan {
  Ending ending;
  std::uint32_t calls;
  std::uint32_t closing_call;
  std::uint32_t keys;
  std::uint32_t producers;
  bool one_shard;
  bool persistent;
  DispatcherOptions options;
};

Plan draw_plan(std::uint64_t number, Random& random) {
  const auto pick = [&](const auto& choices) { return choices[random.below(choices.size())]; };
  const std::uint32_t calls = 500 + random.below(4'000);
  Plan plan{.ending = static_cast<Ending>(number % kEndings),
            .calls = calls,
            .closing_call = random.below(calls),
            .keys = pick(std::array{1U, 2U, 8U, 40U, 1'000U}),
            .producers = 1 + random.below(6),
            .one_shard = random.one_in(3),
            .persistent = random.one_in(2),
            .options = {.workers = 1 + random.below(5),
                        .max_in_flight = pick(std::array{1U, 2U, 5U, 500U}),
                        .max_retries = random.below(3),
                        .backoff = Backoff::fast_slow(0ms, 1ms, 2)}};
  if (random.one_in(2)) plan.options.relevance = {{"patch", 0}, {"bind", 1}};
  if (plan.persistent) plan.options.max_retries = std::numeric_limits<std::uint32_t>::max();
  if (random.one_in(4)) plan.options.timeout = 1ms;
  if (random.one_in(4)) plan.options.max_objects = 1 + random.below(plan.keys);
  return plan;
}

std::string describe(std::uint64_t number, const Plan& plan) {
  std::ostringstream text;
  text << "round " << number << ": ending " << static_cast<int>(plan.ending) << ", " << plan.keys
       << " keys, " << plan.producers << " producers, " << plan.options.workers << " workers, "
       << plan.options.max_in_flight << " in flight, " << plan.options.max_retries << " retries";
  return text.str();
}

struct MaybeOneShard {
  bool one_shard;
  std::size_t operator()(std::uint32_t key) const noexcept { return one_shard ? 0 : key; }
};

using Subject = Dispatcher<std::uint32_t, Snapshot, MaybeOneShard>;

class Round {
 public:
  Round(Plan plan, std::uint64_t seed)
      : plan_(std::move(plan)),
        audit_(plan_.calls, plan_.keys, plan_.options.max_in_flight),
        finishers_(std::in_place),
        world_{audit_, *finishers_, seed, plan_.persistent},
        owner_(std::in_place, plan_.options, MaybeOneShard{plan_.one_shard}),
        subject_(*owner_) {}

  std::uint64_t play(Random& random) {
    {
      std::vector<std::jthread> producers;
      producers.reserve(plan_.producers);
      for (std::uint32_t i = 0; i < plan_.producers; ++i) {
        producers.emplace_back([this, seed = random.next()] { produce(Random(seed)); });
      }
      subject_.start();
    }
    if (plan_.ending != Ending::destructor) settle();
    owner_.reset();
    audit_.destroyed();
    finishers_.reset();
    const Demand demand = plan_.persistent ? Demand::applied : Demand::sent;
    return audit_.finish(plan_.ending <= Ending::drain_from_callback ? demand : Demand::nothing,
                         plan_.options.max_retries, plan_.ending != Ending::destructor);
  }

 private:
  void produce(Random random) {
    while (add(random)) {
      if (random.one_in(4)) sync(random);
      if (random.one_in(16)) std::this_thread::yield();
      if (random.one_in(200) && subject_.stats().objects > plan_.options.max_objects) {
        fail("there are more than max_objects");
      }
    }
  }

  bool add(Random& random) {
    const std::optional<CallId> id = audit_.next_call();
    if (!id) return false;
    const std::uint32_t key = random.below(plan_.keys);
    const bool may_bind = key % 4 == 3;
    const bool binds = may_bind && random.one_in(5);
    // A binding rightly discards the content of another, and of a patch that it outranks.
    const bool may_be_lost = binds || (may_bind && !plan_.options.relevance.empty());
    const bool has_content = !random.one_in(6);
    Request request{Fragile(world_), key, *id, has_content ? Content{*id} : Content{}};
    const auto add_as = [&](auto call) {
      return subject_.add(key, std::move(call),
                          [this, id = *id, dice = random.next()](const CallOutcome& outcome) {
                            conclude(id, outcome, Random(dice));
                          });
    };
    Admission admission{};
    if (binds) {
      admission = random.one_in(2) ? add_as(Bind<Blocking>{{std::move(request)}})
                                   : add_as(Bind<Async>{{std::move(request)}});
    } else if ((key + world_.seed) % 2 == 0) {
      admission = add_as(Patch<Blocking>{{std::move(request)}});
    } else {
      admission = add_as(Patch<Async>{{std::move(request)}});
    }
    audit_.added(*id, admission, has_content && !may_be_lost);
    if (*id == plan_.closing_call) race_close();
    return true;
  }

  void sync(Random& random) {
    try {
      audit_.apply(subject_.sync_object(random.below(plan_.keys), {random.next()}).taken);
    } catch (const Injected&) {  // NOLINT(bugprone-empty-catch): the call keeps its content.
    }
  }

  void conclude(CallId id, const CallOutcome& outcome, Random random) {
    audit_.concluded(id, outcome);
    if (plan_.ending == Ending::drain_from_callback && id == plan_.closing_call) {
      subject_.close(Close::drain, kPatience);
    }
    if (random.one_in(10)) add(random);
    if (random.one_in(10)) sync(random);
    misbehave(random);
  }

  void race_close() {
    if (plan_.ending == Ending::racing_drain) subject_.close(Close::drain, kPatience);
    if (plan_.ending == Ending::racing_cancel) subject_.close(Close::cancel, 0s);
    if (plan_.ending == Ending::short_drain) subject_.close(Close::drain, 200us);
  }

  void settle() {
    if (plan_.ending == Ending::wait_idle && !subject_.wait_idle(kPatience)) fail("never idle");
    if (!subject_.close(Close::drain, kPatience)) fail("calls are left after a drain");
    const DispatcherStats stats = subject_.stats();
    if (stats.objects != 0) fail("objects are left after a drain");
    for (const CallTypeStats& type : stats.types) {
      if (type.pending != 0 || type.executing != 0) fail("a drain left a gauge up");
    }
  }

  const Plan plan_;
  CallAudit audit_;
  std::optional<Finishers> finishers_;
  World world_;
  std::optional<Subject> owner_;
  Subject& subject_;  // Callbacks use it during its destructor too.
};

}  // namespace

std::uint64_t play_round(std::uint64_t number, std::uint64_t seed) {
  Random random(seed);
  Plan plan = draw_plan(number, random);
  current_round = describe(number, plan);
  return Round(std::move(plan), random.next()).play(random);
}

}  // namespace reconq::stress::dispatch
