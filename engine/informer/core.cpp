// An informer's life cycle: it runs the source, and adds, removes and waits for handlers.
//
// A handler is removed in two steps. Closing it is immediate. Retiring it waits for its last call
// to return. The informer's own callbacks must not wait, so when one of them removes a handler, the
// informer's second worker retires it.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/log.hpp>

#include "base/clock.hpp"
#include "base/require.hpp"
#include "informer/feed.hpp"
#include "informer/shared.hpp"
#include "informer/subscriber.hpp"
#include "informer/wait.hpp"
#include "memory/malloc_trimmer.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail::cache {
namespace {

enum class Job : std::uint8_t { run_source, retire_closed, retry_overflow };

// A full queue does not say when it has room, so the keys that it refused are offered again and
// again, less often while none is taken.
constexpr std::chrono::milliseconds kShortestRetry{1};
constexpr std::chrono::milliseconds kLongestRetry{256};
// The most keys that one handler offers before it releases the writer lock to the source.
constexpr std::size_t kRetryStep = 512;

std::chrono::steady_clock::time_point time_point_of(Nanos deadline) {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(deadline));
}

Duration time_until(Nanos deadline) {
  return std::chrono::nanoseconds(deadline == kForever ? kForever : deadline - real_deadline({}));
}

class InformerCore final : public Core {
 public:
  explicit InformerCore(Setup setup)
      : setup_(std::move(setup)),
        shared_(setup_),
        feed_(setup_, shared_, subscribers_, stop_.get_token()),
        clock_(setup_.clock, 1),
        backoff_(setup_.backoff),
        jobs_([this](Job job, Context&) { return run(job); },
              {.name = setup_.name.empty() ? "reconq-source" : setup_.name,
               .workers = 2,
               .queue = {.clock = setup_.clock}}) {
    require(setup_.healthy_after >= Duration(),
            "InformerOptions::healthy_after must not be negative");
  }

  void start() override {
    const std::lock_guard lock(shared_.state_mutex);
    if (started_) throw std::logic_error("reconq: Informer::start: already started");
    if (stopped_) return;
    for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) subscriber->start();
    jobs_.add(Job::run_source);
    jobs_.start();
    started_ = true;
  }

  void stop() override {
    {
      const std::lock_guard lock(shared_.state_mutex);
      stopped_ = true;
      for (const auto& subscriber : subscribers_) subscriber->close(Subscriber::State::stopped);
      shared_.state_changed.notify_all();
    }
    const bool inside = shared_.user_code.runs_here();
    {
      const ReentrancyGuard callbacks(shared_.user_code);
      stop_.request_stop();
    }
    if (inside) return;
    // This thread takes the writer lock only after every handler has ended, so while it holds that
    // lock it is waiting for no one.
    const auto user_code = [this, self = std::this_thread::get_id()](const Wait& other) {
      return other.runs(shared_.user_code) && !shared_.writer.held_by(self);
    };
    const Wait wait(user_code);
    if (wait.deadlocks()) return log_no_wait("stop");
    join();
  }

  void drop_objects() override {
    join();
    try {
      std::shared_ptr<Table> other = make_table(shared_.key_ops);
      shared_.store.replace(other);
    } catch (...) {  // NOLINT(bugprone-empty-catch): with no memory, the objects go with the store.
    }
    setup_.source = nullptr;
  }

  [[nodiscard]] bool has_synced() const noexcept override { return feed_.synced(); }

  bool wait_for_sync(const std::stop_token& stop, Duration timeout) override {
    if (sync_within(stop, {})) return true;
    if (timeout <= Duration() || stop.stop_requested() || stop_.stop_requested()) return false;
    // Only a thread that runs an informer's code can be part of a deadlock. Other threads skip the
    // copy, so that they do not keep handlers alive while they wait.
    const Subscribers handlers =
        ReentrancyGuard<UserCode>::innermost() == nullptr ? Subscribers() : current_subscribers();
    const auto delays_sync = [&](const Wait& other) {
      if (stop.stop_requested() || stop_.stop_requested()) return false;
      const bool writes = shared_.writer.held_by(other.thread());
      if (!feed_.synced()) return writes || source_thread_.is(other.thread());
      return std::ranges::any_of(handlers, [&](const std::shared_ptr<Subscriber>& each) {
        return !each->synced() && !each->closed() &&
               (each->runs_on(other.thread()) || (writes && each->awaits_initial_adds()));
      });
    };
    const Wait wait(delays_sync);
    return may_wait(wait, "wait_for_sync") && sync_within(stop, timeout);
  }

  bool wait_settled(Duration timeout) override {
    return wait_for_handlers("wait_settled", timeout, [](const Subscribers& all, Nanos deadline) {
      return std::ranges::all_of(
          all, [&](const auto& each) { return each->wait_settled(time_until(deadline)); });
    });
  }

  bool flush(Duration timeout) override {
    const auto pass_barriers = [](const Subscribers& all, Nanos deadline) {
      std::vector<Barrier> barriers;
      for (const std::shared_ptr<Subscriber>& subscriber : all) {
        if (const auto barrier = subscriber->barrier()) barriers.push_back(*barrier);
      }
      return std::ranges::all_of(
          barriers, [&](const Barrier& barrier) { return barrier.wait(time_until(deadline)); });
    };
    return wait_for_handlers("flush", timeout, pass_barriers) && stats().dropped == 0;
  }

  [[nodiscard]] std::exception_ptr last_error() const override {
    return shared_.user_code.last_source_error();
  }

  SyncFlag add_handler(Subscription subscription) override {
    const auto subscriber = std::make_shared<Subscriber>(shared_, std::move(subscription));
    const ReentrancyGuard inside(shared_.user_code);
    const std::lock_guard turn(shared_.writer);
    {
      const std::lock_guard lock(shared_.state_mutex);
      if (stopped_) throw std::logic_error("reconq: Informer::add_handler: already stopped");
      if (started_) subscriber->start();
      subscribers_.push_back(subscriber);
    }
    feed_.catch_up(*subscriber);
    return subscriber->flag();
  }

  void remove_handler(const SyncFlag& flag) override {
    const auto subscriber = find([&](const Subscriber& each) { return each.flag() == flag; });
    if (!subscriber) return;
    {
      const std::lock_guard lock(shared_.state_mutex);
      subscriber->close(Subscriber::State::removed);
      shared_.state_changed.notify_all();
    }
    if (!shared_.user_code.runs_here()) {
      const auto its_callers = [&](const Wait& other) {
        return subscriber->runs_on(other.thread()) || shared_.writer.held_by(other.thread());
      };
      const Wait wait(its_callers);
      if (!wait.deadlocks()) return retire(subscriber);
      log_no_wait("remove_handler");
    }
    jobs_.add(Job::retire_closed);  // Refused only by a stop(), which retires them all.
  }

  void add_index(std::string name, IndexFunction function) override {
    const ReentrancyGuard inside(shared_.user_code);
    const std::lock_guard turn(shared_.writer);
    shared_.store.add_index(std::move(name), function);
  }

  [[nodiscard]] InformerStats stats() const override {
    const UserCode& code = shared_.user_code;
    InformerStats stats{.objects = size(),
                        .snapshots = shared_.snapshots.get(),
                        .merged = shared_.merged.get(),
                        .resyncs = shared_.resyncs.get(),
                        .source_errors = code.errors(ErrorOrigin::source),
                        .version_errors = code.errors(ErrorOrigin::version),
                        .index_errors = code.errors(ErrorOrigin::index),
                        .handler_errors = code.errors(ErrorOrigin::handler),
                        .refused_adds = code.errors(ErrorOrigin::refused_add)};
    feed_.count(stats);
    const std::lock_guard lock(shared_.state_mutex);
    stats.dropped = shared_.dropped.get();
    for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) {
      if (subscriber->state() == Subscriber::State::stopped) stats.dropped += subscriber->backlog();
      if (subscriber->closed()) continue;
      ++stats.handlers;
      stats.backlog += subscriber->backlog();
    }
    return stats;
  }

  [[nodiscard]] Erased get(RawKey key) const override { return shared_.store.get(key); }
  [[nodiscard]] std::size_t size() const override { return shared_.store.size(); }
  void list(Collector& out) const override { shared_.store.list(out); }
  void list(std::string_view index, std::string_view value, Collector& out) const override {
    shared_.store.list(index, value, out);
  }

  void replace(std::shared_ptr<Table> table, std::span<const RawKey> new_keys) override {
    feed_.replace(std::move(table), new_keys);
  }
  void prefetch(RawKey key) const override { shared_.store.prefetch(key); }
  void upsert(RawKey key, Erased object) override { feed_.upsert(key, std::move(object)); }
  void erase(RawKey key, const Erased& final_state) override { feed_.erase(key, final_state); }
  void report(const Error& error) noexcept override { shared_.user_code.report(error); }
  void retry_overflow_soon() override { jobs_.add_after(Job::retry_overflow, kShortestRetry); }
  [[nodiscard]] bool writing_here() const noexcept override { return shared_.writer.held_here(); }

 private:
  void log_no_wait(std::string_view call) const noexcept {
    try {
      log(LogLevel::warning, shared_.user_code.log_source(), {},
          std::string(call) + " did not wait, since it would have waited for its own caller");
    } catch (const std::bad_alloc&) {
      log(LogLevel::warning, shared_.user_code.log_source(), {}, "a call did not wait for itself");
    }
  }

  [[nodiscard]] bool may_wait(const Wait& wait, std::string_view call) const noexcept {
    if (!shared_.user_code.runs_here() && !wait.deadlocks()) return true;
    log_no_wait(call);
    return false;
  }

  bool sync_within(const std::stop_token& stop, Duration timeout) {
    const Nanos deadline = real_deadline(timeout);
    std::unique_lock lock(shared_.state_mutex);
    std::vector<SyncFlag> awaited;
    for (const auto& subscriber : subscribers_) awaited.push_back(subscriber->flag());
    const auto behind = [&](const std::shared_ptr<Subscriber>& subscriber) {
      return !subscriber->synced() && !subscriber->closed() &&
             std::ranges::find(awaited, subscriber->flag()) != awaited.end();
    };
    const auto over = [&] {
      return stopped_ || (feed_.synced() && std::ranges::none_of(subscribers_, behind));
    };
    // A timed wait would sleep for the thread's timer slack, even with no time left.
    if (timeout <= Duration()) return over() && !stopped_;
    const bool in_time = deadline == kForever ? shared_.state_changed.wait(lock, stop, over)
                                              : shared_.state_changed.wait_until(
                                                    lock, stop, time_point_of(deadline), over);
    return in_time && !stopped_;
  }

  bool wait_for_handlers(std::string_view call, Duration timeout,
                         bool (*wait_for)(const Subscribers&, Nanos deadline)) {
    const Nanos deadline = real_deadline(timeout);
    const Subscribers handlers = current_subscribers();
    const auto calls_handlers = [&](const Wait& other) {
      return shared_.writer.held_by(other.thread()) ||
             std::ranges::any_of(handlers,
                                 [&](const auto& each) { return each->runs_on(other.thread()); });
    };
    const Wait wait(calls_handlers);
    // A change that a reader has already seen may still be on its way to the handlers.
    return may_wait(wait, call) && shared_.writer.wait_for_holder(time_point_of(deadline)) &&
           wait_for(handlers, deadline);
  }

  void join() {
    jobs_.shutdown(Shutdown::finish_running, std::chrono::nanoseconds::max());
    // Join every handler before retiring any: retiring takes the writer lock, and stop()'s Wait is
    // invisible to deadlock detection while that lock is held.
    while (const auto running = find([](const Subscriber& each) { return !each.joined(); })) {
      running->join();
    }
    retire_closed();
  }

  Result run(Job job) {
    const ReentrancyGuard inside(shared_.user_code);
    switch (job) {
      case Job::run_source:
        source_thread_.run([this] { run_source(); });
        break;
      case Job::retire_closed:
        retire_closed();
        break;
      case Job::retry_overflow:
        return retry_overflow();
    }
    return Result::done();
  }

  Result retry_overflow() {
    shared_.writer.lock_in_order();
    std::unique_lock turn(shared_.writer, std::adopt_lock);
    std::size_t left = 0;
    std::size_t added = 0;
    bool more = false;
    for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) {
      const Overflow::Progress progress = subscriber->retry_overflow(kRetryStep);
      added += progress.added;
      left += progress.left;
      more = more || progress.more;
    }
    turn.unlock();
    overflow_trimmer_.grew_to(left + added);
    overflow_trimmer_.trim_if_shrunk(left);
    retry_delay_ = added == 0 && more ? std::min(2 * retry_delay_, kLongestRetry) : kShortestRetry;
    if (!more) return Result::done();
    return Result::after(added >= kRetryStep ? Duration() : Duration(retry_delay_));
  }

  void run_source() {
    if (stop_.stop_requested()) return;
    const Nanos began = clock_.now();
    try {
      setup_.source(*this, stop_.get_token());
      // An early return is an error, because the store would otherwise go stale silently.
      throw std::runtime_error("reconq: Source::run returned before its stop token fired");
    } catch (...) {
      if (stop_.stop_requested()) return;
      const Nanos now = clock_.now();
      if (now - began >= setup_.healthy_after.nanoseconds().count()) failures_ = 0;
      failures_ = std::min(failures_ + 1, max_failures);
      // Schedule the retry before reporting the error, since a test may advance its clock as soon
      // as it sees the report. With Result::retry the delay would only begin afterwards.
      jobs_.add_after(Job::run_source, std::chrono::nanoseconds(backoff_.delay(failures_, now)));
      report({ErrorOrigin::source, {}, std::nullopt, std::current_exception()});
    }
  }

  [[nodiscard]] std::shared_ptr<Subscriber> find(const auto& wanted) const {
    const std::lock_guard lock(shared_.state_mutex);
    for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) {
      if (wanted(*subscriber)) return subscriber;
    }
    return nullptr;
  }

  [[nodiscard]] Subscribers current_subscribers() const {
    const std::lock_guard lock(shared_.state_mutex);
    return subscribers_;
  }

  void retire_closed() {
    while (const auto subscriber = find([](const Subscriber& each) { return each.closed(); })) {
      retire(subscriber);
    }
  }

  // Several threads may retire the same handler. Each holds a reference to it, so its destructor
  // runs neither on its own worker nor under a lock.
  void retire(const std::shared_ptr<Subscriber>& subscriber) {
    subscriber->join();
    const std::lock_guard turn(shared_.writer);
    const std::lock_guard lock(shared_.state_mutex);
    if (std::erase(subscribers_, subscriber) == 0) return;
    if (subscriber->state() == Subscriber::State::stopped) {
      shared_.dropped.add(subscriber->backlog());
    }
  }

  Setup setup_;
  Shared shared_;
  std::stop_source stop_;

  bool started_ = false;  // The state mutex guards this and stopped_.
  bool stopped_ = false;
  Subscribers subscribers_;
  Feed feed_;

  Clock clock_;
  Limiter backoff_;
  std::uint32_t failures_ = 0;  // Owned by the run of Job::run_source.
  RunningThread source_thread_;
  std::chrono::milliseconds retry_delay_ =
      kShortestRetry;  // Owned by the run of Job::retry_overflow.
  MallocTrimmer overflow_trimmer_;
  Controller<Job> jobs_;
};

}  // namespace

std::unique_ptr<Core> Core::make(Setup setup) {
  return std::make_unique<InformerCore>(std::move(setup));
}

}  // namespace reconq::detail::cache
