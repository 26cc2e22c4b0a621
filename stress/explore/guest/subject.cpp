#include "guest/subject.hpp"

#include <array>
#include <chrono>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/queue.hpp>

#include "machine/threads.hpp"

namespace reconq::explore {
namespace {

using std::chrono::milliseconds;

constexpr std::array<std::string_view, 3> kTenants{"", "a", "b"};
constexpr std::array<std::string_view, 3> kErrors{"", "refused", "the backend has no such key"};
constexpr auto kNoTimeout = std::chrono::nanoseconds::max();

struct Integers {
  using Key = std::uint64_t;
  using Hash = std::hash<Key>;

  [[nodiscard]] Key make(int number) const { return static_cast<Key>(number); }
  static int number_of(Key key) { return static_cast<int>(key); }
};

struct Strings {
  using Key = std::string;
  using Hash = std::hash<Key>;

  [[nodiscard]] Key make(int number) const {
    return Key("default/web-") + static_cast<char>('0' + number);
  }
  static int number_of(std::string_view key) { return key.back() - '0'; }
};

struct Objects {
  // It owns memory, so that a leak of it shows, and a use after its end.
  struct Value {
    std::vector<int> number;
    std::size_t hash;
    friend bool operator==(const Value&, const Value&) = default;
  };
  // Three fill a chunk, and a thread caches two. So a few keys are enough for a freed record to be
  // used again, and for housekeeping to relocate one. Nothing reads or writes these bytes.
  struct Ballast {
    // NOLINTNEXTLINE(modernize-use-equals-default): that would write the bytes.
    Ballast() noexcept {}
    Ballast(const Ballast& /*other*/) noexcept {}
    Ballast& operator=(const Ballast&) = delete;
    ~Ballast() = default;
    std::array<std::byte, 2400> unused;
  };
  struct Key {
    Value value;
    Ballast ballast{};
    friend bool operator==(const Key& left, const Key& right) { return left.value == right.value; }
  };
  struct Hash {
    std::size_t operator()(const Key& key) const { return key.value.hash; }
  };

  [[nodiscard]] Key make(int number) const {
    const int hash = collide ? static_cast<int>(number % 8 == 7) : number;
    return {{{number}, static_cast<std::size_t>(hash)}};
  }
  static int number_of(const Key& key) { return key.value.number[0]; }

  bool collide;
};

QueueOptions options_for(const ScriptOptions& script, ManualClock& clock) {
  QueueOptions options{.backoff = Backoff::custom([](std::uint32_t failures) {
                         return milliseconds(ReferenceQueue::backoff(failures));
                       }),
                       .pending_delay = script.clear ? PendingDelay::clear : PendingDelay::keep,
                       .clock = script.manual ? &clock : nullptr,
                       .tick = milliseconds(1),
                       .forget_after = std::chrono::hours::max(),
                       .during_backoff = script.wait ? DuringBackoff::wait : DuringBackoff::run_now,
                       .strict_priority = script.strict,
                       .measure_times = script.timed,
                       .driver = script.loop ? Driver::caller : Driver::threads,
                       .outage_backoff = Backoff::custom([](std::uint32_t /*failures*/) {
                         return milliseconds(ScriptOptions::kOutageBackoff);
                       })};
  if (script.bounded) options.max_keys = ScriptOptions::kBound;
  if (script.debounce)
    options.debounce = {milliseconds(ScriptOptions::kQuiet), milliseconds(ScriptOptions::kMaxWait)};
  if (script.cap() != 0) options.max_running = {.normal = script.cap(), .tenant = script.cap()};
  if (script.rate) options.dispatch_rate = {.per_second = 1000};
  return options;
}

Result result_of(const Op& op) {
  Result result = Result::done();
  if (op.verb == Verb::retry) result = Result::retry();
  if (op.verb == Verb::unavailable) result = Result::unavailable();
  if (op.verb == Verb::requeue) result = Result::after(milliseconds(op.number));
  return op.error == 0 ? result : result.because(kErrors.at(op.error));
}

template <class Keys>
class TypedSubject final : public Subject {
  using Key = Keys::Key;
  using Hash = Keys::Hash;

 public:
  TypedSubject(Keys keys, const ScriptOptions& options, Listener& listener)
      : keys_(keys),
        listener_(listener),
        moves_runs_(options.moved),
        origin_(options.manual ? 0 : kOrigin) {
    if (!options.controller) {
      queue_ = &own_queue_.emplace(options_for(options, clock_));
      return;
    }
    ControllerOptions made{.workers = options.loop ? 1U : 2U,
                           .queue = options_for(options, clock_)};
    Hooks<Key> hooks;
    if (options.hook) {
      hooks.on_dropped = [this](detail::KeyView<Key> key, const KeyInfo& info) {
        listener_.on_dropped(Keys::number_of(key), numbered(info));
      };
    }
    if (options.batch) {
      made.batch = {ScriptOptions::kBatchSize, milliseconds(ScriptOptions::kLinger)};
      controller_.emplace([this](std::span<AsyncRun<Key>> runs) { reconcile(runs); }, made, hooks);
    } else {
      controller_.emplace(
          [this](detail::KeyView<Key> key, Context& context) { return reconcile(key, context); },
          made, hooks);
    }
    queue_ = &controller_->queue();
    if (!options.loop) controller_->start();
  }

  void add(const Op& op, std::span<Added> results) override {
    const AddOptions options{.priority = op.options.priority,
                             .tenant = kTenants.at(op.options.tenant),
                             .deadline = op.options.deadline,
                             .reset_backoff = op.options.reset_backoff,
                             .supersede = op.options.supersede,
                             .resync = op.options.resync,
                             .reasons = op.options.reasons};
    const Key key = keys_.make(op.key);
    if (op.verb == Verb::add) {
      results[0] = queue_->add(key, options);
    } else if (op.verb == Verb::add_after) {
      results[0] = queue_->add_after(key, milliseconds(op.number), options);
    } else if (op.verb == Verb::add_rate_limited) {
      results[0] = queue_->add_rate_limited(key, options);
    } else if (op.verb == Verb::restore) {
      const ReferenceQueue::Info info = restored_by(op);
      results[0] = queue_->restore(
          key, {.state = info.state,
                .due = std::chrono::steady_clock::time_point(origin_ + milliseconds(info.due)),
                .failures = info.failures,
                .priority = info.priority,
                .tenant = std::string(options.tenant),
                .reasons = info.reasons,
                .last_error = std::string(kErrors.at(info.error))});
    } else {
      std::vector<Key> keys;
      for (int number = op.key; op.names(number); ++number) keys.push_back(keys_.make(number));
      queue_->add_many(keys, results, options);
    }
  }

  void forget(int key) override { queue_->forget(keys_.make(key)); }
  bool cancel(int key) override { return queue_->cancel(keys_.make(key)); }
  std::uint32_t failures(int key) override { return queue_->failures(keys_.make(key)); }
  Stats stats() override { return queue_->stats(); }

  std::optional<ReferenceQueue::Info> inspect(int key) override {
    const std::optional<KeyInfo> info = queue_->inspect(keys_.make(key));
    return info ? std::optional(numbered(*info)) : std::nullopt;
  }

  void for_each(std::span<Listed> keys) override {
    queue_->for_each([&](detail::KeyView<Key> key, const KeyInfo& info) {
      Listed& listed = keys[static_cast<std::size_t>(Keys::number_of(key))];
      listed = {listed.visits + 1, numbered(info)};
    });
  }

  std::size_t get(const Op& op, std::size_t holder, std::span<Run> runs) override {
    std::vector<Claim<Key>> claims;
    const auto keep = [&](std::optional<Claim<Key>> claim) {
      if (claim) claims.push_back(std::move(*claim));
    };
    const auto limit = static_cast<std::size_t>(op.number);
    if (op.verb == Verb::try_get) keep(queue_->try_get());
    if (op.verb == Verb::get) keep(queue_->get(stop_.get_token()));
    if (op.verb == Verb::get_for) keep(queue_->get_for(milliseconds(op.number)));
    if (op.verb == Verb::try_get_many) queue_->try_get_many(claims, limit);
    if (op.verb == Verb::get_many) queue_->get_many(claims, limit);
    for (std::size_t i = 0; i < claims.size(); ++i) {
      runs[i] = {use(claims[i].key()), claims[i].reasons()};
      claims_.at(holder).push_back(std::move(claims[i]));
    }
    return claims.size();
  }

  void end(const Op& op, std::size_t holder) override {
    std::vector<Claim<Key>>& claims = claims_.at(holder);
    Claim<Key>& claim = claims.front();
    use(claim.key());
    if (op.verb == Verb::done) {
      claim.done();
    } else {
      claim.finish(result_of(op));
    }
    claims.erase(claims.begin());
  }

  std::size_t control(const Op& op) override {
    if (op.verb == Verb::stop) stop_.request_stop();
    if (op.verb == Verb::shutdown) queue_->shutdown();
    if (op.verb == Verb::poll && controller_) controller_->poll(milliseconds(op.number));
    if (op.verb == Verb::poll && !controller_) queue_->poll(milliseconds(op.number));
    if (op.verb == Verb::retry_all) queue_->retry_all();
    if (op.verb == Verb::tick) clock_.advance(milliseconds(op.number));
    if (op.verb == Verb::destroy) own_queue_.reset(), controller_.reset();
    if (op.verb == Verb::wait_settled) controller_->wait_settled(kNoTimeout);
    if (op.verb == Verb::wait_idle) controller_->wait_idle(kNoTimeout);
    if (op.verb == Verb::barrier) static_cast<void>(controller_->barrier().wait(kNoTimeout));
    if (op.verb == Verb::pause) controller_->pause();
    if (op.verb == Verb::resume) controller_->resume();
    if (op.verb == Verb::set_workers) controller_->set_workers(static_cast<std::size_t>(op.number));
    if (op.verb < Verb::drain) return 0;
    const Shutdown mode = op.verb == Verb::drain ? Shutdown::drain : Shutdown::finish_running;
    return controller_->shutdown(mode, op.verb == Verb::abandon ? Duration() : kNoTimeout)
        .dropped_ready;
  }

 private:
  [[nodiscard]] ReferenceQueue::Info numbered(const KeyInfo& info) const {
    const auto index_in = [](const auto& names, std::string_view name) {
      return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    };
    const Millis due = info.due ? (info.due->time_since_epoch() - origin_) / milliseconds(1)
                                : ReferenceQueue::kNever;
    return {info.state,    info.run_again,
            due,           info.failures,
            info.priority, index_in(kTenants, info.tenant),
            info.reasons,  index_in(kErrors, info.last_error)};
  }

  Run begin(detail::KeyView<Key> key, const Context& context) {
    const int number = use(key);
    if (number % 2 == 1) static_cast<void>(context.stop_token());
    return {number, context.reasons()};
  }

  Result reconcile(detail::KeyView<Key> key, const Context& context) {
    Run run = begin(key, context);
    listener_.reconcile({&run, 1});
    use(key);
    return result_of({run.end});
  }

  void reconcile(std::span<AsyncRun<Key>> batch) {
    std::vector<Run> runs;
    runs.reserve(batch.size());
    for (const AsyncRun<Key>& run : batch) runs.push_back(begin(run.key(), run.context()));
    listener_.reconcile(runs);
    const auto finish = [this](AsyncRun<Key> run, Verb end) {
      use(run.key());
      run.finish(result_of({end}));
    };
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (moves_runs_ && i + 1 == batch.size()) {
        finishers_.at(static_cast<std::size_t>(runs[i].key))
            .emplace_back(finish, std::move(batch[i]), runs[i].end);
      } else if (runs[i].end != Verb::retry) {
        finish(std::move(batch[i]), runs[i].end);
      }
    }
  }

  int use(detail::KeyView<Key> key) {
    const int number = Keys::number_of(key);
    ++data_.at(static_cast<std::size_t>(number));
    return number;
  }

  Keys keys_;
  Listener& listener_;
  bool moves_runs_;
  std::chrono::nanoseconds origin_;
  std::array<int, kMaxKeys> data_{};
  ManualClock clock_;
  std::stop_source stop_;
  std::array<std::vector<std::jthread>, kMaxKeys> finishers_;
  std::optional<Queue<Key, Hash>> own_queue_;
  std::optional<Controller<Key, Hash>> controller_;
  Queue<Key, Hash>* queue_ = nullptr;
  std::array<std::vector<Claim<Key>>, kMaxActors + 1> claims_;
};

}  // namespace

std::unique_ptr<Subject> make_subject(KeyKind kind, const ScriptOptions& options,
                                      Listener& listener) {
  if (kind == KeyKind::integer)
    return std::make_unique<TypedSubject<Integers>>(Integers(), options, listener);
  if (kind == KeyKind::string)
    return std::make_unique<TypedSubject<Strings>>(Strings(), options, listener);
  return std::make_unique<TypedSubject<Objects>>(Objects{kind == KeyKind::colliding}, options,
                                                 listener);
}

}  // namespace reconq::explore
