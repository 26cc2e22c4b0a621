// The whole life of a queue or a controller on one thread, under a ManualClock. The seed fixes
// every call, so trials differ only from their fault on.
#include <array>
#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "parts.hpp"
#include "resources.hpp"
#include "shadow.hpp"
#include "slab_census.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;

enum class Features : std::uint8_t { none, labels, some, all };

struct Script {
  Form form;
  KeyKind kind;
  Features features;
  std::uint64_t seed;
};

class ScriptedLife final : public Listener {
 public:
  explicit ScriptedLife(const Script& script)
      : script_(script),
        random_(script.seed),
        subject_(make_subject(script.kind, *this)),
        shadow_(*subject_, clock_, draw_options()) {
    seed_getrandom(script.seed);
  }

  void live() {
    ControllerOptions options{.queue = shadow_.queue_options()};
    options.queue.measure_times = draw_feature();
    options.max_retries = kMaxRetries;
    if (draw_feature()) options.timeout = 20ms;
    if (!attempt([&] { subject_->make(script_.form, options); })) return;
    const Footprint empty = footprint();

    if (script_.kind == KeyKind::wide_object) thin_out();
    play(script_.kind == KeyKind::wide_object ? 5 : 70);
    if (!failing(~Faults{0}) || outage_ != kToTheEnd) {
      run_dry();
      expect_tidy(empty);
    }
    play(20);
    shut_down();
    expect(attempt([&] { subject_->destroy(); }), "the destructor threw");
    for (const Id key : held_) attempt([&] { subject_->finish(key, Result::retry()); });
    expect_barriers_passed();
  }

  Result reconcile(Id key, Context& context) override {
    shadow_.started(key);
    if (!dry_ && random_.one_in(3)) attempt([&] { static_cast<void>(context.stop_token()); });
    if (!dry_ && random_.one_in(3)) shadow_.add(key, draw_delay(), draw_add(key));
    const bool throws = !attempt([] { throw_if_struck(Fault::reconciler); });
    const std::optional<Result> result =
        end(key, throws ? Model::Ending{kRetry} : draw_ending(), true);
    if (!result) throw Planted();
    return *result;
  }

  void hold(Id key, Context* context) override {
    shadow_.started(key);
    held_.push_back(key);
    is_async_[key] = context != nullptr;
    if (context != nullptr && key % 2 == 0) attempt([&] { tokens_[key] = context->stop_token(); });
  }

 private:
  static constexpr std::uint32_t kMaxRetries = 2;
  static constexpr Model::End kRetry = Model::End::retry;
  static constexpr int kToTheEnd = -1;

  bool draw_feature() {
    return script_.features == Features::all ||
           (script_.features == Features::some && random_.one_in(2));
  }

  Model::Options draw_options() {
    Model::Options options{.keys = kKeys, .order = {.tenants = Shadow::kTenants}};
    if (draw_feature()) options.max_keys = kKeys - 10;
    if (draw_feature()) options.forget_after = 15;
    if (draw_feature()) options.quiet = 3;
    if (draw_feature()) options.order.caps = {.low = 3, .normal = 9, .high = 9};
    if (draw_feature()) options.order.caps.tenant = 2;
    if (draw_feature()) options.order.interval = 1ms;
    options.order.burst = 20;
    options.waits_for_backoff = draw_feature();
    options.run_clears_delay = random_.one_in(2);
    options.limits_retries = script_.form != Form::queue;
    return options;
  }

  Model::Millis draw_delay() {
    return random_.one_in(2) ? 0 : 1 + random_.below(random_.one_in(4) ? 5000 : 20);
  }

  Model::Add draw_add(Id key) {
    Model::Add add;
    if (script_.features == Features::none || random_.one_in(4)) return add;
    add.priority = static_cast<Priority>(random_.below(3));
    if (script_.features != Features::some || script_.seed % 4 != 0) {
      add.tenant = (key + (random_.one_in(4) ? 1 : 0)) % (Shadow::kTenants + 1);
    }
    if (draw_feature()) add.deadline = static_cast<Deadline>(random_.below(3));
    add.reset_backoff = draw_feature() && random_.one_in(5);
    add.supersede = draw_feature() && random_.one_in(3);
    return add;
  }

  Model::Ending draw_ending() {
    if (dry_ || random_.one_in(2)) return {Model::End::clear};
    Model::Ending ending{random_.one_in(2) ? kRetry : Model::End::after, draw_delay()};
    if (draw_feature() && random_.one_in(4)) ending.priority = Priority::low;
    return ending;
  }

  /// Ends the run in the model, and returns the result that means the same: for some retries, none.
  std::optional<Result> end(Id key, Model::Ending ending, bool limited) {
    Result result = ending.kind == Model::End::after
                        ? Result::after(std::chrono::milliseconds(ending.delay))
                        : (ending.kind == kRetry ? Result::retry() : Result::done());
    const bool plain_retry = ending.kind == kRetry && !ending.priority;
    if (ending.priority) result = result.with_priority(*ending.priority);
    const Model& model = shadow_.model();
    const std::uint32_t counted = model.failures(key) + (model.fails_early(key) ? 0U : 1U);
    if (ending.kind == kRetry && limited && counted > kMaxRetries) ending.kind = Model::End::clear;
    shadow_.ended(key, ending);
    return plain_retry && ending.delay == 0 ? std::nullopt : std::optional(result);
  }

  void finish_some(std::size_t count) {
    for (; count != 0 && !held_.empty(); --count) {
      std::swap(held_[random_.below(held_.size())], held_.back());
      const Id key = held_.back();
      held_.pop_back();
      tokens_[key] = {};
      const std::optional<Result> result = end(key, draw_ending(), is_async_[key]);
      expect(attempt([&] { subject_->finish(key, result); }), "threw as its run ended", key);
    }
  }

  void take(std::size_t limit) {
    if (script_.form == Form::queue || (!dry_ && random_.one_in(3))) return shadow_.get(limit);
    shadow_.run_ready();
  }

  void step() {
    const bool busy_key = !held_.empty() && random_.one_in(3);
    const Id key = busy_key ? held_[random_.below(held_.size())] : random_.below(kKeys);
    const std::uint32_t choice = random_.below(100);
    if (choice < 28) {
      const Model::Millis delay = draw_delay();
      const Model::Add add = draw_add(key);
      const bool resync = delay == 0 && script_.seed % 2 == 1 && draw_feature();
      shadow_.add(key, delay,
                  resync
                      ? Model::Add{.priority = add.priority, .tenant = add.tenant, .resync = true}
                      : add);
    } else if (choice < 35) {
      shadow_.add_rate_limited(key, draw_add(key));
    } else if (choice < 43) {
      std::vector<Id> keys(random_.below(kKeys));
      for (Id& each : keys) each = random_.below(kKeys);
      shadow_.add_many(keys, draw_add(key));
    } else if (choice < 45) {
      shadow_.forget(key);
    } else if (choice < 52) {
      for (Id each = key; each < kKeys; each += choice < 47 ? 1 : kKeys) shadow_.cancel(each);
    } else if (choice < 65) {
      shadow_.advance(random_.one_in(4) ? 40 : 1 + random_.below(4));
    } else if (choice < 82) {
      take(random_.one_in(2) ? 1 : 12);
    } else if (choice < 97 || script_.form == Form::queue) {
      finish_some(1 + random_.below(10));
    } else {
      barriers_.reserve(barriers_.size() + 1);
      attempt([&] { barriers_.push_back(subject_->barrier()); });
    }
  }

  void play(int steps) {
    for (int left = outage_; steps != 0; --steps) {
      step();
      shadow_.compare();
      if (struck() != 0 && left-- == 0) mend();
    }
  }

  // Most keys of a burst go, so housekeeping moves the records of the others together.
  void thin_out() {
    for (Id key = 0; key < kKeys; ++key) {
      if (key % 2 == 0) shadow_.add_rate_limited(key, draw_add(key));
      shadow_.add(key, 3000, {.deadline = Deadline::replace});
    }
    for (Id key = 0; key < kKeys; ++key) {
      if (key % 5 != 0) shadow_.cancel(key);
    }
    // Nothing else copies a key inside advance.
    const std::uint64_t copies = tallied(Fault::copy);
    shadow_.advance(1000);
    tally(Fault::relocation, tallied(Fault::copy) - copies);
    shadow_.compare();
  }

  void run_dry() {
    dry_ = true;
    for (std::size_t turn = 0; shadow_.model().stats().tracked_keys != 0; ++turn) {
      expect(turn < 3 * kKeys, "a ready key is lost: the queue does not run dry");
      if (turn >= 2) mend();
      if (!shadow_.model().closed()) shadow_.advance(5000);
      take(kKeys);
      finish_some(kKeys);
      for (Id key = 0; key < kKeys; ++key) {
        if (shadow_.model().failures(key) != 0) shadow_.forget(key);
      }
      shadow_.compare();
    }
    dry_ = false;
    expect_barriers_passed();
  }

  void expect_tidy(const Footprint& empty) {
    if (shadow_.an_add_threw()) {  // The room that it made goes with the next key to leave.
      mend();
      shadow_.add(0, 0, {});
      run_dry();
    }
    take(kKeys);  // Only a get drops the stale entries at the ends of a lane.
    shadow_.advance(1000);
    shadow_.advance(1000);
    mend();
    if (struck() == 0) return;
    shadow_.advance(1000);
    shadow_.advance(1000);
    expect(footprint().keys == empty.keys, "an empty queue keeps a copy of a key");
    if (injection().lasting && script_.features != Features::none) pass_stale_entries();
    expect_empty_slabs(subject_->core());
  }

  // Keys with no tenant take turns as one. If there was no memory for their place in the round, no
  // get looks at their lanes until the next such key comes.
  void pass_stale_entries() {
    for (const Priority priority : {Priority::low, Priority::normal, Priority::high}) {
      shadow_.add(static_cast<Id>(priority), 0, {.priority = priority});
    }
    run_dry();
    shadow_.advance(1000);
  }

  void expect_barriers_passed() {
    for (const Barrier& barrier : std::exchange(barriers_, {})) {
      expect(barrier.status().pending == 0, "a barrier waits for a key that has had its run");
    }
  }

  void shut_down() {
    Model& model = shadow_.model();
    model.shutdown();
    std::size_t owed = 0;
    for (Id key = 0; key < kKeys; ++key) {
      const std::optional<Model::Info> info = model.inspect(key);
      if (info && (info->state == KeyPhase::ready || info->run_again)) ++owed;
    }
    Subject::Report report{};
    const auto shutdown = [&] { report = subject_->shutdown(Shutdown::finish_running, 0s); };
    const bool reported = attempt(shutdown);
    for (const std::stop_token& token : tokens_) {
      expect(!token.stop_possible() || token.stop_requested(), "shutdown fired no stop token");
    }
    if (!reported) shutdown();
    if (script_.form == Form::queue) return drain();
    expect(report.dropped_ready == owed && report.stuck == held_.size(), "the report is wrong");
  }

  // It leaves some claims open, to outlive the queue.
  void drain() {
    dry_ = true;
    for (std::size_t turn = 0; shadow_.model().stats().ready != 0; ++turn) {
      expect(turn < 3 * kKeys, "a ready key is lost: a closed queue does not hand it out");
      if (turn >= 2) mend();
      finish_some(kKeys);
      shadow_.advance(50);
      take(turn == 0 ? 1 : kKeys);
    }
  }

  const Script& script_;
  Random random_;
  /// The steps that a lasting fault lasts.
  const int outage_ = std::array{2, 20, kToTheEnd}[injection().healthy % 3];
  ManualClock clock_;
  std::unique_ptr<Subject> subject_;
  Shadow shadow_;
  std::vector<Id> held_;
  std::array<bool, kKeys> is_async_{};
  std::array<std::stop_token, kKeys> tokens_;
  std::vector<Barrier> barriers_;
  bool dry_ = false;  // Runs succeed, and add nothing.
};

void sweep_script(const Script& script, Faults faults, bool lasting) {
  sweep(name_of(script.form, script.kind) + ", script " + std::to_string(script.seed), faults,
        lasting, [&] { ScriptedLife(script).live(); });
}

// A throw reaches the caller of an add, or else the log, and the key goes on.
void fail_with_custom_backoff() {
  const auto backoff = [](std::uint32_t) {
    throw_if_struck(Fault::backoff);
    return 1s;
  };
  ManualClock clock;
  Queue<Id> queue({.backoff = Backoff::custom(backoff), .clock = &clock});
  const std::uint64_t logged_before = logged();
  queue.add(0);
  const bool added = attempt([&] { queue.add_rate_limited(0); });
  expect(attempt([&] { queue.get()->finish(Result::retry()); }), "threw as its run ended", 0);
  expect(queue.failures(0) == (added ? 2U : 1U), "has the wrong failure count", 0);
  expect(logged() - logged_before == (added ? struck() : 0), "a throw was not logged once");
  clock.advance(1s);
  expect(queue.size() == 1, "is lost", 0);
}

}  // namespace

// Any 12 rounds in a row pair each form with each kind of key, and with each set of features.
void fail_each_allocation(const Settings& settings) {
  Random random(settings.seed);
  for (std::uint64_t round = 0; round < (settings.is_long ? 48 : 12); ++round) {
    const Script script{static_cast<Form>(round % 3), static_cast<KeyKind>(round % 4),
                        static_cast<Features>((round / 3 + round / 12) % 4), random.next()};
    sweep_script(script, kMemory, false);
    sweep_script(script, kMemory, true);
    sweep_script(script, set_of(Fault::map), true);
    if (settings.is_long)
      sweep_script(script, set_of(round % 5 < 3 ? Fault::slab : Fault::heap), true);
  }
}

void throw_from_each_call(const Settings& settings) {
  using enum Fault;
  Random random(settings.seed);
  for (std::uint64_t round = 0; round < (settings.is_long ? 12 : 3); ++round) {
    const Script script{static_cast<Form>(round % 3),
                        round % 2 == 0 ? KeyKind::mapped_object : KeyKind::object,
                        static_cast<Features>((round + round / 6) % 4), random.next()};
    sweep_script(script, set_of(hash, equality, copy, reconciler, hook), false);
    sweep_script(script, set_of(copy, hook), true);
    if (settings.is_long) sweep_script(script, set_of(equality), true);
  }
  sweep("a custom backoff that throws", set_of(backoff), false, &fail_with_custom_backoff);
}

void fail_while_relocating(const Settings& settings) {
  Random random(settings.seed);
  for (std::uint64_t round = 0; round < (settings.is_long ? 12 : 2); ++round) {
    const Script script{static_cast<Form>(round % 3), KeyKind::wide_object,
                        static_cast<Features>((round + 3) % 4), random.next()};
    for (const bool lasting : {false, true}) {
      sweep_script(script, kMemory, lasting);
      sweep_script(script, set_of(Fault::copy), lasting);
    }
  }
}

}  // namespace reconq::stress::faults
