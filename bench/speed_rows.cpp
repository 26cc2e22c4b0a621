// reconq's timed workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <cstddef>
#include <string>

#include "inputs.hpp"
#include "placements.hpp"
#include "reconq_rows.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "shared_workloads.hpp"
#include "speed_workloads.hpp"

namespace reconq::bench {
namespace {

template <class Keys>
void add_speed_rows_for() {
  add_shared_rows<Reconq, Keys>("");
  add_stream_rows<Reconq, Keys>("");
  for_each_pipeline([](const std::string& name, std::size_t threads) {
    add_row(name + "-scheduled", Keys::kName,
            [threads] { return pipeline<Reconq, Keys>(threads, Placements(kKeyCount)); });
  });
  add_row("cycle-30M", Keys::kName, [] { return cycle<Reconq, Keys>(30 * kKeyCount); });
  add_row("churn", Keys::kName, [] { return churn<Keys>(50 * kKeyCount); });
  add_row("cycle-1M-batch", Keys::kName, cycle_batch<Keys>);
  add_row("arm", Keys::kName, [] { return arm<Keys>(kKeyCount); });
  add_row("arm-10M", Keys::kName, [] { return arm<Keys>(10 * kKeyCount); });
}

}  // namespace

void add_speed_rows() {
  add_speed_rows_for<IntegerKeys>();
  add_speed_rows_for<StringKeys>();
  add_cycles_and_pipelines<Reconq, StructKeys>("");
  add_row("cycle-1M-batch", StructKeys::kName, cycle_batch<StructKeys>);
}

}  // namespace reconq::bench
