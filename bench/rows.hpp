// Turns workloads into Google Benchmark rows.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace reconq::bench {

struct Measurement {
  /// The timed part, or zero on a row that has none.
  std::chrono::duration<double> elapsed{};
  /// Reported as counters. The peers use the same names.
  std::map<std::string, double> figures{};
};

/// Registers the row `workload/keys`. It runs once, because a second run would find a warm heap.
/// It fails by throwing.
void add_row(std::string_view workload, std::string_view keys, std::function<Measurement()> run);

/// The main function of a program whose rows have been added.
int run_rows(int argc, char** argv);

}  // namespace reconq::bench
