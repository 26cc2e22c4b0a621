// The whole life of a queue with its housekeeper, or of a controller with its workers, on the
// steady clock. Faults strike on any of those threads.
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>

#include "parts.hpp"
#include "resources.hpp"
#include "subject.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;

// Every atomic here is seq_cst: other checks look for missing orders.
class ThreadedLife final : public Listener {
 public:
  ThreadedLife(Form form, KeyKind kind, bool scheduled)
      : form_(form), scheduled_(scheduled), subject_(make_subject(kind, *this)) {}

  void live() {
    const ControllerOptions options = make_options();
    if (!attempt([&] { subject_->make(form_, options); })) return;
    add(0, 4);
    if (form_ == Form::queue) {
      consume();
      add(2, 8);
      consume();
    } else {
      operate();
    }
    expect(attempt([&] { subject_->destroy(); }), "the destructor threw");
    for (Id key = 0; key < kKeys; ++key) {
      const Record& record = records_[key];
      expect(record.accepted || record.runs == 0, "ran, though its add threw", key);
      expect(!record.owed, "is lost: it had no run after its add", key);
    }
  }

  Result reconcile(Id key, Context& context) override {
    attempt([&] { static_cast<void>(context.stop_token()); });
    if (!attempt([] { throw_if_struck(Fault::reconciler); })) throw Planted();
    const std::optional<Result> result = run(key);
    if (!result) throw Planted();
    return *result;
  }

  void hold(Id key, Context* context) override {
    if (context != nullptr) attempt([&] { static_cast<void>(context->stop_token()); });
    const std::optional<Result> result = run(key);
    expect(attempt([&] { subject_->finish(key, result); }), "threw as its run ended", key);
  }

 private:
  static constexpr Id kCloser = kKeys - 1;

  struct Record {
    bool accepted = false;
    std::atomic<bool> owed{false};
    std::atomic<bool> running{false};
    std::atomic<int> runs{0};
  };

  [[nodiscard]] ControllerOptions make_options() const {
    ControllerOptions options{
        .name = "a name that is too long to be inline",
        .workers = 2,
        .queue = {
            .backoff = Backoff::exponential(100us, 1ms),
            .tick = 100us,
            .on_thread_start = [](ThreadRole, std::size_t) { throw_if_struck(Fault::thread_hook); },
            .measure_times = scheduled_}};
    if (scheduled_) {
      options.queue.max_running = {.low = 1, .tenant = 1};
      options.timeout = 1h;
    }
    return options;
  }

  /// Some keys fail their first run, and some ask for another.
  std::optional<Result> run(Id key) {
    Record& record = records_[key];
    expect(!record.running.exchange(true), "runs twice at once", key);
    const bool again = record.runs++ == 0 && key % 4 < 2;
    if (key == kCloser) shut_down_inside();
    record.owed = again;
    std::this_thread::yield();
    record.running = false;
    if (!again) return Result::done();
    return key % 4 == 0 ? std::nullopt : std::optional(Result::after(100us));
  }

  // Only for keys that are not live, so that `owed` can be set before the call and taken back.
  void add(Id first, Id end) {
    for (Id key = first; key < end; ++key) {
      AddOptions options;
      if (scheduled_) options = {static_cast<Priority>(key % 3), key % 2 == 0 ? "a" : "b"};
      Record& record = records_[key];
      record.owed = true;
      if (attempt([&] { subject_->add_after(key, key % 3 == 1 ? 200us : 0us, options); })) {
        record.accepted = true;
      } else {
        record.owed = false;
      }
    }
  }

  void consume() {
    while (subject_->stats().tracked_keys != 0) {
      bool found = false;
      if (attempt([&] { found = subject_->get_for(kPatience); })) {
        expect(found, "a key is lost: no get hands it out");
      } else {
        mend();
      }
    }
  }

  void operate() {
    start();
    set_workers(4);
    add(4, 8);
    std::optional<Barrier> barrier;
    attempt([&] { barrier = subject_->barrier(); });
    set_workers(1);
    wait_idle();
    expect(!barrier || barrier->wait(kPatience), "a barrier waits for a key that has had its run");

    add(kCloser, kCloser + 1);
    wait_idle();
    Subject::Report report{};
    const auto shutdown = [&] { report = subject_->shutdown(Shutdown::drain, kPatience); };
    if (!attempt(shutdown)) shutdown();
    expect(report.dropped_ready == 0 && report.stuck == 0, "the report is wrong");
  }

  void start() {
    const std::int64_t threads = footprint().threads;
    if (attempt([&] { subject_->start(); })) return;
    expect(subject_->stats().runs == 0 && subject_->running_workers() == 0,
           "a start that threw had an effect");
    expect(footprint().threads <= threads + 1, "a start that threw left a worker behind");
    mend();
    subject_->start();
  }

  void set_workers(std::size_t workers) {
    const std::size_t before = subject_->running_workers();
    const std::int64_t threads = footprint().threads;
    if (attempt([&] { subject_->set_workers(workers); })) return;
    expect(subject_->running_workers() == before && footprint().threads == threads,
           "a set_workers that threw had an effect");
  }

  // Runs go on with no memory, unless they are async or it is the reconciler that fails.
  void wait_idle() {
    const bool may_stall =
        form_ == Form::async_controller || injection().faults == set_of(Fault::reconciler);
    if (may_stall) {
      await(
          [&] {
            mend();
            return subject_->wait_idle(1ms);
          },
          "a key is lost: the controller never goes idle");
    }
    expect(subject_->wait_idle(kPatience), "a key is lost: the controller never goes idle");
  }

  // If its thread cannot start, the queue is closed all the same, and the call may be made again.
  void shut_down_inside() {
    if (attempt([&] { subject_->shutdown(Shutdown::drain, kPatience); })) return;
    expect(subject_->add(kCloser, {}) == Added::closed, "a shutdown that threw left adds open");
    if (!injection().lasting) subject_->shutdown(Shutdown::drain, kPatience);
  }

  const Form form_;
  const bool scheduled_;
  std::array<Record, kKeys> records_;
  std::unique_ptr<Subject> subject_;
};

}  // namespace

void fail_under_workers(const Settings& settings) {
  using enum Fault;
  for (std::uint64_t round = 0; round < (settings.is_long ? 24 : 4); ++round) {
    const auto form = static_cast<Form>((round + 1) % 3);
    const auto kind = static_cast<KeyKind>((round + settings.seed) % 4);
    const bool scheduled = round % 8 >= 2 && round % 8 < 6;
    const std::string name = name_of(form, kind) + (scheduled ? " with caps" : "") + ", threaded";
    for (const Faults faults :
         {kMemory, set_of(thread), set_of(thread_hook), set_of(reconciler), set_of(copy, hook)}) {
      for (const bool lasting : {false, true}) {
        sweep(name, faults, lasting, [&] { ThreadedLife(form, kind, scheduled).live(); });
      }
    }
  }
}

}  // namespace reconq::stress::faults
