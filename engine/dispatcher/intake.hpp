// Adds and syncs. Any thread may call them.
//
// To merge or sync, a thread holds the object: it marks the entry, unlocks the shard, and works on
// a call that no other thread can see. A hold keeps out other adds and syncs of that object, and
// nothing else. So when it ends, the calls that it saw may have started, failed or finished, but no
// new call has been added. If one was in flight meanwhile, the add or sync counts as made during
// that flight.
#pragma once

#include <reconq/call_outcome.hpp>
#include <reconq/controller.hpp>

#include "dispatcher/state.hpp"

namespace reconq::detail::dispatch {

Admission add_call(State& state, Controller<RunId>& controller, const KeyProbe& key, CallRef call);
void sync_call(State& state, Controller<RunId>& controller, const KeyProbe& key, void* object);

}  // namespace reconq::detail::dispatch
