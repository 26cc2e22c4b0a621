// The groups of reconq's own rows.
#pragma once

namespace reconq::bench {

void add_speed_rows();
void add_latency_rows();
void add_cpu_rows();
void add_memory_rows();
void add_controller_rows();
void add_dispatcher_rows();
void add_informer_rows();
/// Only in a build that has reconq::prometheus.
void add_metrics_rows();

}  // namespace reconq::bench
