// What the parts of the check share. `PROGRAM [--long] [--seed S] [PART]` runs one part, or all.
#pragma once

#include <cstdint>
#include <functional>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "common.hpp"
#include "injector.hpp"
#include "support/child.hpp"

namespace reconq::stress::faults {

struct Settings {
  std::uint64_t seed = 1;
  bool is_long = false;
};

struct Part {
  std::string_view name;
  void (*run)(const Settings& settings);
  /// It fails unless it has injected each of these.
  Faults reaches;
};

/// A routine that a part runs in a process of its own.
struct ChildRoutine {
  std::string_view name;
  void (*run)(std::span<const std::uint64_t> numbers);
};

/// Returns the exit status.
int run_parts(std::span<const Part> parts, std::span<const ChildRoutine> routines, int argc,
              char** argv);

inline constexpr const char* kThisProgram = "/proc/self/exe";
std::vector<std::string> child_arguments(std::string_view routine,
                                         const std::vector<std::uint64_t>& numbers);
void expect_success(const test::Exit& exit);

/// How many records the process has logged.
std::uint64_t logged() noexcept;

/// Names what follows in a failure's message, and restarts the watchdog. No other thread may run.
void begin_trial(const std::string& name);

void expect(bool holds, const char* otherwise);
void expect(bool holds, const char* otherwise, std::uint64_t key);

/// For what must happen with no further call. Fails if it takes kPatience.
void await(const std::function<bool()>& holds, const char* otherwise);

/// Runs `life` under `injection`, and checks that it gave back all that it took.
void live_through(const std::string& name, const Injection& injection,
                  const std::function<void()>& life);
/// As live_through, with the first such call failing, then the second, until `life` has no more.
void sweep(const std::string& name, Faults faults, bool lasting, const std::function<void()>& life);

/// Exposes `call` to faults. False if it threw one.
bool attempt(const auto& call) {
  try {
    const Exposure exposure(true);
    call();
    return true;
  } catch (const std::bad_alloc&) {
    expect((injection().faults & kMemory) != 0, "bad_alloc with memory to spare");
  } catch (const std::system_error&) {
    expect(injection().faults == set_of(Fault::thread), "system_error with threads to spare");
  } catch (const Planted&) {
    expect((injection().faults & kMemory) == 0, "a fault that was not armed");
  }
  return false;
}

}  // namespace reconq::stress::faults
