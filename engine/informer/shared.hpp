// What the parts of one informer share.
#pragma once

#include <condition_variable>
#include <mutex>

#include <reconq/detail/informer_core.hpp>

#include "informer/shared_store.hpp"
#include "informer/user_code.hpp"
#include "informer/writer_lock.hpp"

namespace reconq::detail::cache {

struct Shared {
  explicit Shared(const Setup& setup)
      : key_ops(setup.key_ops),
        clock(setup.clock),
        user_code(setup),
        store(setup.key_ops, user_code) {}

  /// Wakes wait_for_sync, after a flag that it reads has been set.
  void announce() noexcept {
    const std::lock_guard lock(state_mutex);
    state_changed.notify_all();
  }

  const KeyOps* key_ops;
  ManualClock* clock;
  UserCode user_code;

  /// The thread that holds this lock is "the writer", and may change the store. Take it before any
  /// other lock.
  WriterLock writer;
  SharedStore store;

  /// Owns the informer's life cycle. No user code runs under it.
  mutable std::mutex state_mutex;
  std::condition_variable_any state_changed;

  Tally snapshots;  ///< Rises only under `writer`.
  Tally merged;
  Tally resyncs;
  Tally dropped;
};

}  // namespace reconq::detail::cache
