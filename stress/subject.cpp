#include "subject.hpp"

#include <charconv>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <reconq/controller.hpp>
#include <reconq/queue.hpp>

#include "event_loop.hpp"
#include "finishers.hpp"

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;

struct Integers {
  using Key = std::uint64_t;
  using Hash = std::hash<Key>;
  static Key key(Id id) { return Key{id} << 20; }
  static Id id(Key key) { return static_cast<Id>(key >> 20); }
};

struct Strings {
  using Key = std::string;
  using Hash = std::hash<Key>;
  static Key key(Id id) { return std::to_string(id) + Key(id % 251 == 0 ? 3'000 : id % 70, '.'); }
  static Id id(std::string_view text) {
    Id parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    if (text != key(parsed)) fail("a claim's key is corrupt");
    return parsed;
  }
};

/// Owns heap memory, so that ASan sees a key used too late or never destroyed.
struct Objects {
  struct Key {
    Id number;
    std::string name;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const { return key.number / 3; }  // Some collide.
  };
  static Key key(Id id) { return {id, std::string(20, static_cast<char>('a' + (id % 26)))}; }
  static Id id(const Key& object) {
    if (object != key(object.number)) fail("a claim's key is corrupt");
    return object.number;
  }
};

template <class Kind>
using QueueOf = Queue<typename Kind::Key, typename Kind::Hash>;

void check_running(const Ledger::Run& run, const std::optional<KeyInfo>& info) {
  if (!info || info->state != KeyPhase::running) fail("a key is not running during its run");
  check_consistent(run.key, *info);
  if (run.label &&
      (info->priority != run.label->priority || info->tenant != kTenants.at(run.label->tenant))) {
    fail("a key has a priority or a tenant that it was not given");
  }
  if (run.follows_error && info->last_error != error_text(run.key, run.number - 1)) {
    fail("a key lacks the error of its last run");
  }
}

/// Mostly too short for all that a poll has to do.
Duration poll_budget(Random& random) {
  return std::chrono::microseconds(random.one_in(4) ? 0 : random.below(200));
}

void await_stop(const Context& context) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const std::stop_token stop = context.stop_token();
  std::condition_variable_any().wait_for(lock, stop, kPatience, [] { return false; });
  if (!stop.stop_requested()) fail("a stop token did not fire");
}

/// The producers' side, which is the same for both.
template <class Kind>
class Producing : public Subject {
 public:
  Added add(Id key, const AddOptions& options) final {
    return queue().add(Kind::key(key), options);
  }
  Added add_after(Id key, Duration delay, const AddOptions& options) final {
    return queue().add_after(Kind::key(key), delay, options);
  }
  Added add_rate_limited(Id key, const AddOptions& options) final {
    return queue().add_rate_limited(Kind::key(key), options);
  }
  std::vector<Added> add_many(const std::vector<Id>& ids, const AddOptions& options) final {
    std::vector<typename Kind::Key> keys;
    keys.reserve(ids.size());
    for (const Id id : ids) keys.push_back(Kind::key(id));
    return queue().add_many(keys, options);
  }
  Added restore(Id key, const KeyInfo& info) final { return queue().restore(Kind::key(key), info); }
  void retry_all() final { queue().retry_all(); }
  void for_each(const std::function<void(Id, const KeyInfo&)>& visitor) final {
    queue().for_each([&](const auto& key, const KeyInfo& info) { visitor(Kind::id(key), info); });
  }
  void forget(Id key) final { queue().forget(Kind::key(key)); }
  bool cancel(Id key) final { return queue().cancel(Kind::key(key)); }
  std::optional<KeyInfo> inspect(Id key) final { return queue().inspect(Kind::key(key)); }

 private:
  virtual QueueOf<Kind>& queue() = 0;
};

template <class Kind>
class QueueSubject final : public Producing<Kind> {
  using Claims = std::vector<Claim<typename Kind::Key>>;

 public:
  QueueSubject(const Plan& plan, Ledger& ledger)
      : plan_(plan), ledger_(ledger), queue_(plan.options.queue) {
    if (plan.has_loop()) {
      loop_.emplace(queue_.fd(), [this, random = Random(0)]() mutable {
        queue_.poll(poll_budget(random));
        while (auto claim = queue_.try_get()) run(*claim);
      });
      return;
    }
    for (std::size_t index = 0; index < plan.options.workers; ++index) {
      consumers_.emplace_back([this, index](const std::stop_token& stop) { consume(index, stop); });
    }
  }

  [[nodiscard]] Stats stats() const override { return queue_.stats(); }

  void run_dry() override {
    consumers_.clear();
    loop_.reset();
    // The gauges are not exact while a timer fires, so the end takes a whole wait with no key too.
    for (bool empty = false;;) {
      if (auto claim = queue_.get_for(2ms)) {
        run(*claim);
        empty = false;
      } else if (empty && queue_.stats().delayed == 0 && queue_.size() == 0) {
        return;
      } else {
        empty = queue_.stats().delayed == 0;
      }
    }
  }

  std::size_t shutdown(Shutdown /*mode*/) override {
    queue_.shutdown();
    // Not stopped: the shutdown alone must wake them, and they must leave no ready key behind.
    for (std::jthread& consumer : consumers_) consumer.join();
    if (loop_) {
      loop_.reset();
      while (auto claim = queue_.get()) run(*claim);
    }
    return 0;
  }

 private:
  QueueOf<Kind>& queue() override { return queue_; }

  void end(Claim<typename Kind::Key> claim, Ledger::Run run) {
    if (plan_.inspects && run.random.one_in(8)) check_running(run, queue_.inspect(claim.key()));
    ledger_.end_run(run);
    if (!run.result) {
      claim.done();
    } else if (!run.drop) {
      claim.finish(*run.result);
    }
  }

  void run(Claim<typename Kind::Key>& claim) {
    const Id key = Kind::id(claim.key());
    const Ledger::Run begun = ledger_.begin_run(key, claim.reasons());
    end(std::move(claim), begun);
  }

  // All begin before any ends, so that the ledger sees them in flight together.
  void run_batch(Claims& claims) {
    std::vector<Ledger::Run> runs;
    runs.reserve(claims.size());
    for (const auto& claim : claims) {
      runs.push_back(ledger_.begin_run(Kind::id(claim.key()), claim.reasons()));
    }
    for (std::size_t i = 0; i < claims.size(); ++i) end(std::move(claims[i]), runs[i]);
  }

  void consume(std::size_t index, const std::stop_token& stop) {
    Random random(index);
    for (Claims claims;; claims.clear()) {
      const std::uint32_t choice = random.below(8);
      if (choice == 0) {
        queue_.try_get_many(claims, 1 + random.below(100));
      } else if (choice == 1) {
        if (queue_.get_many(claims, 1 + random.below(100), stop) == 0) return;
      } else if (choice < 4) {
        auto claim = choice == 2 ? queue_.try_get() : queue_.get_for(50us, stop);
        if (claim) run(*claim);
      } else if (auto claim = queue_.get(stop)) {
        run(*claim);
      } else {
        return;
      }
      if (!claims.empty() && random.one_in(200)) {
        std::jthread([&] { run_batch(claims); }).join();
      } else {
        run_batch(claims);
      }
    }
  }

  const Plan& plan_;
  Ledger& ledger_;
  QueueOf<Kind> queue_;
  std::vector<std::jthread> consumers_;
  std::optional<EventLoop> loop_;
};

template <class Kind>
class ControllerSubject final : public Producing<Kind>, private Controls {
  using Key = typename Kind::Key;
  using Made = Controller<Key, typename Kind::Hash>;
  using KeyView = typename Made::KeyView;

 public:
  ControllerSubject(const Plan& plan, Ledger& ledger)
      : plan_(plan), ledger_(ledger), controller_(make_controller()) {
    if (plan.async) finishers_.emplace();
    if (plan.has_loop()) {
      loop_.emplace(controller_.fd(), [this, random = Random(0)]() mutable {
        controller_.poll(poll_budget(random));
      });
    } else {
      controller_.start();
    }
  }

  ~ControllerSubject() override { closing_.set(true); }

  [[nodiscard]] Stats stats() const override { return controller_.stats(); }
  [[nodiscard]] Controls* controls() override { return this; }

  void run_dry() override {
    if (!controller_.wait_idle(1h)) fail("wait_idle gave up early");
  }

  std::size_t shutdown(Shutdown mode) override {
    closing_.set(true);
    const auto report = controller_.shutdown(mode, 1h);
    if (!report.stuck.empty()) fail("shutdown gave up early");
    return report.dropped_ready;
  }

 private:
  QueueOf<Kind>& queue() override { return controller_.queue(); }

  void pause() override { controller_.pause(); }
  void resume() override { controller_.resume(); }
  void set_workers(std::size_t workers) override { controller_.set_workers(workers); }
  Barrier barrier() override { return controller_.barrier(); }
  [[nodiscard]] std::chrono::nanoseconds longest_run() const override {
    return controller_.longest_run();
  }
  [[nodiscard]] std::uint64_t runs_started() const override { return controller_.stats().runs; }

  Made make_controller() {
    Hooks<Key> hooks{.on_give_up = [this](KeyView key, std::uint32_t failures) {
      ledger_.on_give_up(Kind::id(key), failures);
    }};
    if (plan_.hands_over) {
      hooks.on_dropped = [this](KeyView key, const KeyInfo& info) {
        ledger_.on_dropped(Kind::id(key), info);
      };
    }
    if (plan_.batch) {
      return Made([this](std::span<AsyncRun<Key>> batch) { reconcile_batch(batch); }, plan_.options,
                  hooks);
    }
    if (plan_.async) {
      return Made([this](AsyncRun<Key> async) { reconcile_async(std::move(async)); }, plan_.options,
                  hooks);
    }
    return Made(
        [this](KeyView key, Context& context) {
          Ledger::Run run = begin(key, context);
          return end(run, context);
        },
        plan_.options, hooks);
  }

  void reconcile_async(AsyncRun<Key> async) {
    const Ledger::Run run = begin(async.key(), async.context());
    pass_on(std::move(async), run);
  }

  // All begin before any ends, so that the ledger sees them in flight together.
  void reconcile_batch(std::span<AsyncRun<Key>> batch) {
    if (batch.empty() || batch.size() > plan_.options.batch.max_size) {
      fail("a batch has " + std::to_string(batch.size()) + " runs");
    }
    std::vector<Ledger::Run> runs;
    runs.reserve(batch.size());
    for (const AsyncRun<Key>& async : batch) runs.push_back(begin(async.key(), async.context()));
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (runs[i].random.one_in(3)) {
        pass_on(std::move(batch[i]), runs[i]);
      } else if (const Result result = end(runs[i], batch[i].context()); !runs[i].drop) {
        batch[i].finish(result);
      }
    }
  }

  void pass_on(AsyncRun<Key> async, Ledger::Run run) {
    const bool at_once = run.random.one_in(4);
    Finishers::Job job([this, run, held = std::move(async)]() mutable {
      AsyncRun<Key> own = std::move(held);
      if (Kind::id(own.key()) != run.key) fail("an async run's key has changed");
      const Result result = end(run, own.context());
      if (!run.drop) own.finish(result);
    });
    if (at_once) {
      job();
    } else {
      finishers_->post(std::move(job));
    }
  }

  /// On a worker.
  Ledger::Run begin(KeyView key, const Context& context) {
    Ledger::Run run = ledger_.begin_run(Kind::id(key), context.reasons());
    if (plan_.inspects && run.random.one_in(8)) check_running(run, controller_.inspect(key));
    if (plan_.adds.supersede && run.random.one_in(64)) {
      ledger_.before_own_add(run);
      if (controller_.add(key, {.supersede = true}) != Added::closed) await_stop(context);
    }
    return run;
  }

  /// On any thread, and perhaps after the controller is gone.
  Result end(Ledger::Run& run, const Context& context) {
    // On an event loop, only a poll fires a timeout.
    if (plan_.has_timeout() && !plan_.has_loop() && run.random.one_in(1'000)) await_stop(context);
    if ((plan_.has_timeout() || plan_.adds.supersede) && run.random.one_in(2)) {
      const std::stop_callback on_stop(context.stop_token(), [&] { check_cause(run, context); });
      ledger_.end_run(run);
    } else {
      ledger_.end_run(run);
    }
    return run.result.value_or(Result::done());
  }

  // A token that fires for another run's sake has a cause that this run cannot have.
  void check_cause(const Ledger::Run& run, const Context& context) const {
    const StopCause cause = context.stop_cause();
    const bool possible = (cause == StopCause::timeout && plan_.has_timeout()) ||
                          (cause == StopCause::superseded && run.may_be_superseded) ||
                          (cause == StopCause::shutdown && closing_.get());
    if (!possible) {
      fail("a stop token fired with the wrong cause, " + std::to_string(static_cast<int>(cause)));
    }
  }

  const Plan& plan_;
  Ledger& ledger_;
  Unordered<bool> closing_;
  std::optional<Finishers> finishers_;  // Before the controller, so that runs can outlive it.
  Made controller_;
  std::optional<EventLoop> loop_;
};

template <template <class> class Made>
std::unique_ptr<Subject> make(KeyKind kind, const Plan& plan, Ledger& ledger) {
  if (kind == KeyKind::integer) return std::make_unique<Made<Integers>>(plan, ledger);
  if (kind == KeyKind::string) return std::make_unique<Made<Strings>>(plan, ledger);
  return std::make_unique<Made<Objects>>(plan, ledger);
}

}  // namespace

std::unique_ptr<Subject> make_subject(KeyKind kind, const Plan& plan, Ledger& ledger) {
  return plan.controller ? make<ControllerSubject>(kind, plan, ledger)
                         : make<QueueSubject>(kind, plan, ledger);
}

}  // namespace reconq::stress
