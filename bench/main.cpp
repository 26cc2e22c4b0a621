#include <benchmark/benchmark.h>

#include "process_memory.hpp"
#include "rows.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("allocator", reconq::bench::allocator_name());

  reconq::bench::add_speed_rows();
  reconq::bench::add_memory_rows();
  const bool matched = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return matched && !reconq::bench::any_row_failed() ? 0 : 1;
}
