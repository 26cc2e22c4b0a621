// What a new thread must get done while the victim is frozen: every lock-free call, on new keys.
#pragma once

#include <array>
#include <cstdint>

#include <reconq/queue.hpp>

#include "caller.hpp"
#include "calls.hpp"
#include "ledger.hpp"

namespace reconq::stress::signals {

/// Over a stage's freezes, this is several times what the shipped index first has room for.
inline constexpr std::uint64_t kWorkKeys = 64 * kBatch;

/// One key in this many stays parked, so that the index must grow and not only drop idle keys.
inline constexpr std::uint64_t kParkedEvery = 4;

/// Uses kWorkKeys keys from `first`.
template <class Key>
void work(Caller<Key>& me, std::uint64_t first, bool with_gets) {
  Queue<Key>& queue = me.queue;
  for (std::uint64_t key = first; key < first + kWorkKeys; key += kParkedEvery) {
    me.park(key);
    me.add(key + 1, Debt::later);

    if (me.random.one_in(2)) {
      me.ledger.owe(key + 2, Debt::later_timer);
      const Added answer = me.random.one_in(2)
                               ? queue.add_after(me.spell(key + 2), kSoon, me.options())
                               : queue.add_rate_limited(me.spell(key + 2), me.options());
      expect(answer == Added::queued, "a delayed add");
    } else {
      me.add(key + 2, Debt::later);
      me.ledger.waive(key + 2);
      queue.cancel(me.spell(key + 2));
    }

    me.park(key + 3);
    queue.forget(me.spell(key + 3));
    expect(queue.failures(me.spell(key + 3)) == 0, "failures");
    expect(queue.inspect(me.spell(key + 3)).has_value(), "inspect");
    me.unpark(key + 3);

    if (!with_gets || !me.random.one_in(4)) continue;
    if (auto claim = queue.try_get()) me.run(*claim);
  }
  static_cast<void>(queue.size());
  static_cast<void>(queue.stats());
  // Last, so that no get of this thread's can stand in for a wake-up that was lost.
  std::array<Added, kBatch> answers{};
  queue.add_many(me.owe_batch(me.ledger.take_keys(kBatch), Debt::later), answers, me.options());
}

}  // namespace reconq::stress::signals
