// The dispatcher's rows. docs/benchmarks.md gives the method.
#include "dispatcher_workloads.hpp"
#include "inputs.hpp"
#include "reconq_rows.hpp"
#include "rows.hpp"

namespace reconq::bench {
namespace {

template <class Keys>
void add_dispatcher_rows_for() {
  using Trial = DispatcherTrial<Keys>;
  add_row("dispatcher", Keys::kName, dispatcher_pipeline<Keys>);
  add_row("dispatcher-add", Keys::kName, dispatcher_add<Keys>);
  add_row("dispatcher-merge", Keys::kName, meet_waiting_calls<Keys, &Trial::add_each>);
  add_row("dispatcher-sync", Keys::kName, meet_waiting_calls<Keys, &Trial::sync_each>);
  add_row("dispatcher-drain", Keys::kName, dispatcher_drain<Keys>);
}

}  // namespace

void add_dispatcher_rows() {
  add_dispatcher_rows_for<IntegerKeys>();
  add_dispatcher_rows_for<StringKeys>();
}

}  // namespace reconq::bench
