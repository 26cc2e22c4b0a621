// baseline-bench: the workloads on plain C++ queues. A row is BASELINE/WORKLOAD/KEYS.
#include "floor_queue.hpp"
#include "handoff.hpp"
#include "inputs.hpp"
#include "mutex_queue.hpp"
#include "rows.hpp"
#include "sharded_queue.hpp"
#include "shared_workloads.hpp"
#include "subject.hpp"
#include "wake_workload.hpp"

namespace reconq::bench {
namespace {

template <class Keys>
void add_baseline_rows() {
  add_shared_rows<Baseline<MutexQueue>, Keys>("mutex/");
  add_stream_rows<Baseline<MutexQueue>, Keys>("mutex/");
  add_shared_rows<Baseline<ShardedQueue>, Keys>("sharded/");
  add_stream_rows<Baseline<ShardedQueue>, Keys>("sharded/");
  add_shared_rows<Baseline<FloorQueue>, Keys>("floor/");
  add_row("futex/wake", Keys::kName, wake<Baseline<FutexHandoff>, Keys>);
  add_row("flag/wake-spin", Keys::kName, wake<Baseline<FlagHandoff>, Keys>);
}

void add_struct_rows() {
  add_cycles_and_pipelines<Baseline<MutexQueue>, StructKeys>("mutex/");
  add_cycles_and_pipelines<Baseline<ShardedQueue>, StructKeys>("sharded/");
  add_cycles_and_pipelines<Baseline<FloorQueue>, StructKeys>("floor/");
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) {
  reconq::bench::add_baseline_rows<reconq::bench::IntegerKeys>();
  reconq::bench::add_baseline_rows<reconq::bench::StringKeys>();
  reconq::bench::add_struct_rows();
  return reconq::bench::run_rows(argc, argv);
}
