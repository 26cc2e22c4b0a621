#include "reconq_rows.hpp"
#include "rows.hpp"

int main(int argc, char** argv) {
  reconq::bench::add_speed_rows();
  reconq::bench::add_latency_rows();
  reconq::bench::add_cpu_rows();
  reconq::bench::add_memory_rows();
  reconq::bench::add_controller_rows();
  reconq::bench::add_dispatcher_rows();
  reconq::bench::add_informer_rows();
#ifdef RECONQ_BENCH_METRICS
  reconq::bench::add_metrics_rows();
#endif
  return reconq::bench::run_rows(argc, argv);
}
