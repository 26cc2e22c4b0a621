// A batch throws partway while the only consumer sleeps. The keys that it has accepted must run
// with no further call, and under a ManualClock, so that no housekeeper helps out.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <numeric>
#include <thread>

#include "parts.hpp"
#include "subject.hpp"
#include "time_warp.hpp"

namespace reconq::stress::faults {
namespace {

class BrokenBatch final : public Listener {
 public:
  void live(KeyKind kind, const AddOptions& options) {
    subject_ = make_subject(kind, *this);
    subject_->make(Form::queue, {.queue = {.clock = &clock_}});
    std::thread consumer([this] {
      const Exposure sheltered(false);
      while (subject_->get_for(std::chrono::nanoseconds::max())) {
      }
    });
    await([] { return sleepers() == 1; }, "the consumer does not fall asleep");

    std::array<Id, 4> keys{};
    std::iota(keys.begin(), keys.end(), 0);
    std::array<Added, keys.size()> results{};
    results.fill(Added::closed);
    attempt([&] { subject_->add_many(keys, results, options); });
    await([&] { return runs_ == std::ranges::count(results, Added::queued); },
          "a key is lost: its batch woke no consumer");
    subject_->shutdown(Shutdown::drain, kPatience);
    consumer.join();
  }

  Result reconcile(Id /*key*/, Context& /*context*/) override { fail("a queue has no reconciler"); }

  void hold(Id key, Context* /*context*/) override {
    subject_->finish(key, Result::done());
    ++runs_;
  }

 private:
  ManualClock clock_;
  std::unique_ptr<Subject> subject_;
  std::atomic<int> runs_{0};
};

}  // namespace

void fail_inside_a_batch(const Settings& /*settings*/) {
  for (const AddOptions& options : {AddOptions{}, AddOptions{.tenant = "shop"}}) {
    for (const Faults faults : {kMemory, set_of(Fault::copy)}) {
      for (const bool lasting : {false, true}) {
        sweep(options.tenant.empty() ? "a batch" : "a batch with a tenant", faults, lasting,
              [&] { BrokenBatch().live(KeyKind::object, options); });
      }
    }
  }
}

}  // namespace reconq::stress::faults
