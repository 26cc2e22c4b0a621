#include "reconq_rows.hpp"
#include "rows.hpp"

int main(int argc, char** argv) {
  reconq::bench::add_speed_rows();
  reconq::bench::add_latency_rows();
  reconq::bench::add_cpu_rows();
  reconq::bench::add_memory_rows();
  return reconq::bench::run_rows(argc, argv);
}
