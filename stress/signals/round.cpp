#include "round.hpp"

#include <sys/prctl.h>

#include <cstdint>
#include <iostream>
#include <string>

#include <reconq/queue.hpp>

#include "caller.hpp"
#include "calls.hpp"
#include "common.hpp"
#include "spelling.hpp"
#include "stage.hpp"

namespace reconq::stress::signals {
namespace {

/// For each kind of key and of label, in each round.
constexpr std::uint64_t kFreezes = 12;
constexpr int kMostStages = 100;

QueueOptions draw_options(Random& random) {
  QueueOptions options{.backoff = Backoff::exponential(kSoon, kSoon), .tick = kSoon};
  if (random.one_in(6)) options.max_keys = FreezeDebts::kKeys;
  options.measure_times = random.one_in(6);
  return options;
}

template <class Key>
void play(const Scenario& scenario, Labels labels, Random& random, Tally& tally) {
  // The control goes on until it has seen a get blocked.
  const auto missing = [&, before = tally]() -> std::uint64_t {
    if (scenario.control) return tally.blocked == before.blocked ? 1 : 0;
    return kFreezes - (tally.freezes - before.freezes);
  };
  const std::string round = current_round;
  for (int stages = 0; missing() != 0; ++stages) {
    const QueueOptions options = draw_options(random);
    current_round = round + ", " + std::string(Spelling<Key>::kName) + " keys" +
                    (labels == Labels::priorities ? ", priorities" : "") +
                    (labels == Labels::tenants ? ", tenants" : "") +
                    (options.max_keys == FreezeDebts::kKeys ? ", max_keys" : "") +
                    (options.measure_times ? ", measure_times" : "");
    if (stages == kMostStages) {
      fail(scenario.control ? "the control never blocks a get"
                            : "too few freezes land in the call");
    }
    Stage<Key>(scenario, labels, options, random.next()).play(missing(), tally);
  }
  current_round = round;
}

}  // namespace

std::uint64_t play_round(std::uint64_t index, std::uint64_t seed) {
  // The default slack would round away the sleeps before the signals. New threads inherit this.
  prctl(PR_SET_TIMERSLACK, 1UL);
  const Scenario& scenario = kScenarios[index % kScenarios.size()];
  current_round =
      "round " + std::to_string(index) + " of the seed above: " + std::string(scenario.name);
  Random random(seed);
  Tally tally;
  for (const Labels labels : {Labels::none, Labels::priorities, Labels::tenants}) {
    if (scenario.control && labels != Labels::tenants) continue;
    play<std::uint64_t>(scenario, labels, random, tally);
    play<std::string>(scenario, labels, random, tally);
  }
  if (index < kScenarios.size()) {
    std::cout << "  " << scenario.name << ": " << tally.freezes << " freezes of " << tally.signals
              << " signals, " << tally.in_allocator << " let go in the allocator";
    if (scenario.control) std::cout << ", " << tally.blocked << " seen to block a get";
    std::cout << '\n' << std::flush;
  }
  return tally.freezes;
}

}  // namespace reconq::stress::signals
