// reconq-compare: the rows that scripts/compare runs on two revisions. It may use only the public
// API that both have.
#include "dispatcher_workloads.hpp"
#include "end_to_end_workload.hpp"
#include "inputs.hpp"
#include "memory_workloads.hpp"
#include "placements.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "shared_workloads.hpp"
#include "speed_workloads.hpp"
#include "workloads.hpp"

namespace reconq::bench {
namespace {

template <class Keys>
void add_cycle_rows() {
  add_row("cycle-1k", Keys::kName, [] { return cycle<Reconq, Keys>(kWarmKeys); });
  add_row("cycle-1M", Keys::kName, [] { return cycle<Reconq, Keys>(kKeyCount); });
  add_row("memory-ready", Keys::kName, memory_ready<Keys>);
}

template <class Keys>
void add_other_rows() {
  add_row("timed-priorities", Keys::kName, timed_priorities<Keys>);
  add_row("tenants", Keys::kName, tenants<Keys>);
  add_row("bounded", Keys::kName, bounded<Keys>);
  add_row("retries", Keys::kName, retries<Keys>);
  add_row("hot-key", Keys::kName, hot_key<Reconq, Keys>);

  add_row("duplicate", Keys::kName, duplicate<Reconq, Keys>);
  add_row("revisit", Keys::kName, revisit<Keys>);
  add_row("cycle-1M-batch", Keys::kName, cycle_batch<Keys>);
  add_row("churn-3M", Keys::kName, [] { return churn<Keys>(3 * kKeyCount); });
  add_row("pipeline-1+1", Keys::kName, [] { return pipeline<Reconq, Keys>(1); });
  add_row("pipeline-1+1-scheduled", Keys::kName,
          [] { return pipeline<Reconq, Keys>(1, Placements(kKeyCount)); });
  add_row("arm", Keys::kName, [] { return arm<Keys>(kKeyCount); });
  add_row("dispatcher", Keys::kName, dispatcher_pipeline<Keys>);
  add_row("small-queue", Keys::kName, small_queue<Keys>);
  add_row("memory-backoff", Keys::kName, memory_backoff<Keys>);
  add_row("memory-small-queue", Keys::kName, memory_small_queue<Keys>);
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) {
  namespace bench = reconq::bench;
  bench::add_cycle_rows<bench::IntegerKeys>();
  bench::add_cycle_rows<bench::StringKeys>();
  bench::add_cycle_rows<bench::StructKeys>();
  bench::add_other_rows<bench::IntegerKeys>();
  bench::add_other_rows<bench::StringKeys>();
  bench::add_row("end-to-end", bench::StringKeys::kName, bench::end_to_end);
  return bench::run_rows(argc, argv);
}
