// A queue grows until its directory needs mapped levels, its slabs more regions, and its timer
// inbox a mapped index. The scripted lives have too few keys for that.
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <reconq/queue.hpp>

#include "parts.hpp"

namespace reconq::stress::faults {
namespace {

void grow_and_drain(std::size_t expected_keys, bool with_tenants) {
  constexpr std::size_t kGrownKeys = 3000;
  constexpr std::chrono::milliseconds kDelay{5};
  ManualClock clock;
  QueueOptions options{.clock = &clock};
  options.expected_keys = expected_keys;
  std::optional<Queue<std::size_t>> queue;
  if (!attempt([&] { queue.emplace(options); })) return;

  std::vector<bool> owed(kGrownKeys);
  std::size_t accepted = 0;
  for (std::size_t key = 0; key < kGrownKeys; ++key) {
    const std::string tenant = with_tenants ? std::to_string(key / 4) : "";
    const Duration delay = key % 4 == 0 ? Duration() : Duration(kDelay);
    owed[key] = attempt([&] { queue->add_after(key, delay, {.tenant = tenant}); });
    if (owed[key]) ++accepted;
    expect(queue->inspect(key).has_value() == owed[key], "does not match its add's outcome", key);
  }
  expect(queue->stats().tracked_keys == accepted, "the gauges are wrong");

  const auto drain = [&] {
    clock.advance(kDelay);
    while (auto claim = queue->try_get()) {
      expect(owed[claim->key()], "ran, though it was not owed a run", claim->key());
      owed[claim->key()] = false;
      --accepted;
      claim->done();
    }
  };
  expect(attempt(drain), "a get or a done threw");
  expect(accepted == 0, "a key is lost: it had no run after its add");
}

}  // namespace

void fail_while_growing(const Settings& /*settings*/) {
  for (const bool lasting : {false, true}) {
    sweep("a queue that grows", set_of(Fault::map), lasting, [] { grow_and_drain(0, false); });
    sweep("a queue that expects keys, and grows with tenants", set_of(Fault::map), lasting,
          [] { grow_and_drain(1000, true); });
  }
}

}  // namespace reconq::stress::faults
