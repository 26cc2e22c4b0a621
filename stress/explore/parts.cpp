#include "parts.hpp"

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "bounded_search.hpp"
#include "cases.hpp"
#include "common.hpp"
#include "machine/report.hpp"
#include "random_chooser.hpp"
#include "trial.hpp"

namespace reconq::explore {
namespace {

/// Seeded schedules of one script, each of which learns from those before how long it may be.
void run_seeded(Trial trial, const Script& script, unsigned count, stress::Random& random,
                Tally& tally) {
  // A controller, an outage, a poll and a thread that is out of memory are not lock-free.
  const bool may_freeze = trial.name == "random" && !script.options.controller &&
                          !script.has_outages && !script.options.loop && !script.uses(Verb::starve);
  std::uint64_t length = 50;
  for (unsigned i = 0; i < count; ++i) {
    trial.seed = {random.below(UINT32_MAX), length};
    if (may_freeze && random.one_in(4)) {
      trial.freeze = {1 + random.below(thread_of(script, script.actors.size() - 1)),
                      random.below(length)};
    } else {
      trial.freeze.reset();
    }
    RandomChooser chooser(trial.seed->value, length);
    trial.run(script, chooser, tally);
    length = i == 0 ? chooser.turns() + 1 : std::max(length, chooser.turns());
  }
}

void run_exhaustive(const Arguments& arguments, stress::Random& random, Tally& tally) {
  for (const Case& test : cases()) {
    const unsigned bound = arguments.long_run ? test.long_bound : test.quick_bound;
    if (bound == 0 || !arguments.wants(test.name)) continue;
    const Script script{std::string(test.script)};
    const std::uint64_t before = tally.schedules;
    for (unsigned kind = 0; kind < kKeyKinds; ++kind) {
      Trial trial{std::string(test.name), std::uint64_t{random.below(1000)} * kKeyKinds + kind};
      search(bound, [&](DetourChooser& chooser, const std::vector<Detour>& detours) {
        trial.detours = detours;
        trial.run(script, chooser, tally);
      });
    }
    std::cout << "  " << test.name << ": " << tally.schedules - before << " schedules, bound "
              << bound << '\n';
  }
}

void run_pct(const Arguments& arguments, stress::Random& random, Tally& tally) {
  for (const Case& test : cases()) {
    if (!arguments.wants(test.name)) continue;
    const Script script{std::string(test.script)};
    for (unsigned variant = 0; variant < (arguments.long_run ? 60U : kKeyKinds); ++variant) {
      const Trial trial{std::string(test.name),
                        std::uint64_t{random.below(100'000)} * kKeyKinds + variant % kKeyKinds};
      run_seeded(trial, script, 100, random, tally);
    }
  }
}

void run_random(const Arguments& arguments, stress::Random& random, Tally& tally) {
  for (unsigned scripts = 0; scripts < (arguments.long_run ? 15'000U : 1000U); ++scripts) {
    const Trial trial{"random", random.below(UINT32_MAX)};
    run_seeded(trial, trial.script(), 20, random, tally);
  }
}

void run_freeze(const Arguments& arguments, stress::Random& random, Tally& tally) {
  const std::vector<FreezeCase> all = freeze_cases();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string name = "freeze-" + std::to_string(i);
    if (!arguments.wants(name)) continue;
    const Script script(all[i].script);
    const ThreadId victim = all[i].housekeeper ? kMainThread + 1 : thread_of(script, 0);
    // The housekeeper has thousands of steps.
    const unsigned variants = arguments.long_run && !all[i].housekeeper ? 2 * kKeyKinds : 1;
    for (unsigned variant = 0; variant < variants; ++variant) {
      Trial trial{name,
                  std::uint64_t{random.below(100'000)} * kKeyKinds + (i + variant) % kKeyKinds};
      // One seed for all steps, so that each execution is the last one's up to the freeze.
      trial.seed = {random.below(UINT32_MAX), 2000};
      const unsigned stride = all[i].housekeeper && !arguments.long_run ? 17 : 1;
      for (trial.freeze = {victim, random.below(stride)};; trial.freeze->step += stride) {
        RandomChooser chooser(trial.seed->value, trial.seed->length);
        if (!trial.run(script, chooser, tally)) break;
      }
    }
  }
}

void print_harm(const HarmByCall& table) {
  for (const auto& [call, harm] : table) {
    std::cout << "  frozen in " << call << ", " << harm.freezes << " times: held up at most "
              << harm.ready_keys << " other ready keys in " << harm.counts << " counts"
              << (harm.timers ? ", timers" : "");
    for (const Verb verb : harm.calls) std::cout << ", " << name_of(verb);
    std::cout << '\n';
  }
}

}  // namespace

void run_part(const std::string& part, const Arguments& arguments) {
  stress::Random random(arguments.seed);
  Tally tally;
  if (part == "exhaustive") {
    run_exhaustive(arguments, random, tally);
  } else if (part == "pct") {
    run_pct(arguments, random, tally);
  } else if (part == "random") {
    run_random(arguments, random, tally);
  } else if (part == "freeze") {
    run_freeze(arguments, random, tally);
    print_harm(tally.harm);
  } else {
    throw std::invalid_argument("unknown argument: " + part);
  }
  if (tally.schedules == 0) throw std::invalid_argument(part + " has no such case in this run");
  std::cout << "reconq-explore " << part << ": passed " << tally.schedules << " schedules, "
            << tally.weak_schedules << " of them with stale loads, " << tally.steps << " steps\n"
            << std::flush;
}

void replay(const std::string& seed) {
  const Trial trial = Trial::parse(seed);
  tracing = true;
  Tally tally;
  if (trial.seed) {
    RandomChooser chooser(trial.seed->value, trial.seed->length);
    trial.run(trial.script(), chooser, tally);
  } else {
    DetourChooser chooser(trial.detours);
    trial.run(trial.script(), chooser, tally);
    chooser.check_taken();
  }
  print_trace();
  std::cout << "reconq-explore: passed\n";
}

}  // namespace reconq::explore
