// reconq-guard: runs each hot path, and prints its operations and allocations as JSON. Under
// `valgrind --tool=callgrind --collect-atstart=no` it also leaves a dump for each. scripts/guard
// compares both with budgets.json.
#include <cstddef>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "cases.hpp"
#include "inputs.hpp"
#include "meter.hpp"
#include "placements.hpp"

namespace reconq::bench {
namespace {

// Each queue draws its own hash seed, which moves its counts. They are averaged over this many.
constexpr std::size_t kQueues = 32;
constexpr std::size_t kWarmKeys = 1'000;
// Enough that the index splits.
constexpr std::size_t kNewKeys = 10'000;
// Each tenant has a key at each priority.
constexpr std::size_t kTenantKeys = Placements::kPriorities * Placements::kTenants;

// Prints one line of JSON for each case.
template <class Keys>
void run_cases() {
  const auto run = [](std::string_view path, std::size_t count, auto one_queue) {
    const std::string name = std::string(path).append("/").append(Keys::kName);
    const Keys keys(in_order(count));
    Meter meter;
    for (std::size_t queue = 0; queue < kQueues; ++queue) one_queue(meter, keys);
    Meter::dump(name);
    std::cout << R"({"case": ")" << name << R"(", "operations": )" << meter.operations()
              << R"(, "allocations": )" << meter.allocations() << "}\n";
  };
  run("warm-cycle", kWarmKeys, warm_cycle<Keys>);
  run("priority-cycle", kWarmKeys, priority_cycle<Keys>);
  run("tenant-cycle", kTenantKeys, tenant_cycle<Keys>);
  run("timed-cycle", kWarmKeys, timed_cycle<Keys>);
  run("batch-cycle", kWarmKeys, batch_cycle<Keys>);
  run("duplicate-add", kNewKeys, duplicate_add<Keys>);
  run("new-key-add", kNewKeys, new_key_add<Keys>);
  run("delay-and-fire", kNewKeys, delay_and_fire<Keys>);
  run("retry", kWarmKeys, retry<Keys>);
  run("run-ready", kWarmKeys, run_ready<Keys>);
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) try {
  if (argc == 2 && std::string_view(argv[1]) == "--toolchain") {
    std::cout << RECONQ_TOOLCHAIN << '\n';
    return 0;
  }
  if (argc != 1) {
    std::cerr << "usage: reconq-guard [--toolchain]\n";
    return 2;
  }
  reconq::bench::run_cases<reconq::bench::IntegerKeys>();
  reconq::bench::run_cases<reconq::bench::StringKeys>();
  reconq::bench::run_cases<reconq::bench::StructKeys>();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "reconq-guard: " << error.what() << '\n';
  return 1;
}
