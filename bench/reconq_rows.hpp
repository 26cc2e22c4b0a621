// The groups of reconq's own rows.
#pragma once

namespace reconq::bench {

void add_speed_rows();
void add_latency_rows();
void add_cpu_rows();
void add_memory_rows();

}  // namespace reconq::bench
