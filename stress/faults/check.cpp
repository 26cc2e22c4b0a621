#include "check.hpp"

#include <unistd.h>

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <charconv>
#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

#include <reconq/log.hpp>

#include "resources.hpp"
#include "time_warp.hpp"

namespace reconq::stress::faults {
namespace {

constexpr std::string_view kChildFlag = "--child";

std::string replay_command;
std::uint64_t trials = 0;
std::atomic<std::uint64_t> log_records{0};  // Relaxed: it publishes nothing.

void say_from_handler(std::string_view text) noexcept {
  if (write(STDERR_FILENO, text.data(), text.size()) < 0) _exit(EXIT_FAILURE);
}

void report_signal(int number) {
  say_from_handler(number == SIGALRM ? "reconq-stress: FAILED: a call hangs\n  in "
                                     : "reconq-stress: FAILED: the process crashed\n  in ");
  say_from_handler(current_round);
  say_from_handler("\n");
  _exit(EXIT_FAILURE);
}

std::optional<std::uint64_t> number_in(const std::string& text) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

void for_each_fault(Faults faults, const std::function<void(Fault)>& visit) {
  for (; faults != 0; faults &= faults - 1) visit(static_cast<Fault>(std::countr_zero(faults)));
}

void run_part(const Part& part, const Settings& settings, const std::string& program) {
  replay_command = "; replay with " + program + (settings.is_long ? " --long" : "") + " --seed " +
                   std::to_string(settings.seed) + " " + std::string(part.name);
  std::vector<std::uint64_t> before;
  for_each_fault(part.reaches, [&](Fault fault) { before.push_back(tallied(fault)); });
  trials = 0;
  seed_getrandom(settings.seed);
  part.run(settings);

  std::string line = std::string(part.name) + ": trials " + std::to_string(trials);
  auto earlier = before.begin();
  for_each_fault(part.reaches, [&](Fault fault) {
    const std::uint64_t count = tallied(fault) - *earlier++;
    if (count == 0) fail(std::string("no fault of this kind was injected: ") + name_of(fault));
    line += std::string(", ") + name_of(fault) + " " + std::to_string(count);
  });
  std::cout << line << '\n' << std::flush;
}

bool run_routine(std::span<const ChildRoutine> routines, std::span<const std::string> words) {
  const auto routine = std::ranges::find(routines, words[0], &ChildRoutine::name);
  if (routine == routines.end()) return false;
  std::vector<std::uint64_t> numbers;
  for (const std::string& word : words.subspan(1)) numbers.push_back(number_in(word).value());
  begin_trial("the child");
  routine->run(numbers);
  return true;
}

bool run_words(std::span<const Part> parts, const std::vector<std::string>& words) {
  Settings settings;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "--long") {
      settings.is_long = true;
    } else if (*word == "--seed" && word + 1 != words.end() && number_in(word[1])) {
      settings.seed = *number_in(*++word);
    } else {
      const auto part = std::ranges::find(parts, *word, &Part::name);
      if (part == parts.end()) return false;
      parts = {part, 1};
    }
  }
  // oneTBB keeps some of what its first arena takes.
  tbb::task_arena(1).initialize();
  for (const Part& part : parts) run_part(part, settings, words[0]);
  return true;
}

}  // namespace

int run_parts(std::span<const Part> parts, std::span<const ChildRoutine> routines, int argc,
              char** argv) {
  const Exposure sheltered(false);
  for (const int number : {SIGALRM, SIGABRT, SIGSEGV}) {
    struct sigaction action{};
    // A sanitizer's own handler says more.
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = &report_signal;
    sigaction(number, &action, nullptr);
  }
  // The log on stderr keeps memory for its counts, which would pass for a leak.
  set_log_handler([](const LogRecord&) { log_records.fetch_add(1, std::memory_order_relaxed); });
  const std::vector<std::string> words(argv, argv + argc);
  const bool is_child = words.size() > 2 && words[1] == kChildFlag;
  if (is_child ? run_routine(routines, std::span(words).subspan(2)) : run_words(parts, words)) {
    return 0;
  }
  std::cerr << "usage: " << words[0] << " [--long] [--seed S] [PART]\nparts:";
  for (const Part& part : parts) std::cerr << ' ' << part.name;
  std::cerr << '\n';
  return 2;
}

std::vector<std::string> child_arguments(std::string_view routine,
                                         const std::vector<std::uint64_t>& numbers) {
  std::vector<std::string> words{std::string(kChildFlag), std::string(routine)};
  for (const std::uint64_t number : numbers) words.push_back(std::to_string(number));
  return words;
}

void expect_success(const test::Exit& exit) {
  if (exit.status == 0) return;
  fail("the child ended with status " + std::to_string(exit.status) + "\n" + exit.err);
}

std::uint64_t logged() noexcept { return log_records.load(std::memory_order_relaxed); }

void begin_trial(const std::string& name) {
  current_round = name + replay_command;
  ++trials;
  alarm(static_cast<unsigned>(kWatchdog.count()));
}

void expect(bool holds, const char* otherwise) {
  if (holds) return;
  const Exposure sheltered(false);
  fail(otherwise);
}

void expect(bool holds, const char* otherwise, std::uint64_t key) {
  if (holds) return;
  const Exposure sheltered(false);
  fail("key " + std::to_string(key) + " " + otherwise);
}

void await(const std::function<bool()>& holds, const char* otherwise) {
  for (const auto deadline = true_time() + kPatience; !holds();) {
    expect(true_time() < deadline, otherwise);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void live_through(const std::string& name, const Injection& injection,
                  const std::function<void()>& life) {
  begin_trial(name);
  const Footprint before = footprint();
  arm(injection);
  life();
  disarm();
  const Footprint after = footprint();
  expect(after.keys == before.keys, "a copy of a key has leaked");
  expect(after.blocks == before.blocks, "a block from operator new has leaked");
  expect(after.mapped_bytes == before.mapped_bytes, "mapped memory has leaked");
  expect(after.threads == before.threads, "a thread has leaked");
}

void sweep(const std::string& name, Faults faults, bool lasting,
           const std::function<void()>& life) {
  std::string prefix = name + ", failing";
  for_each_fault(faults, [&](Fault fault) { (prefix += ' ') += name_of(fault); });
  prefix += lasting ? " from call " : " at call ";
  // With threads the number of calls varies, so one trial with no fault need not be past the last.
  for (std::uint64_t healthy = 0, unharmed = 0; unharmed < 3; ++healthy) {
    live_through(prefix + std::to_string(healthy), {faults, healthy, lasting}, life);
    unharmed = struck() == 0 ? unharmed + 1 : 0;
  }
}

}  // namespace reconq::stress::faults
