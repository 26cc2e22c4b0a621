// What a new thread must get done while the victim is frozen: every lock-free call, on new keys.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <reconq/queue.hpp>

#include "caller.hpp"
#include "calls.hpp"
#include "freeze_debts.hpp"

namespace reconq::stress::signals {

/// Over a stage's freezes, this is several times what the shipped index first has room for.
inline constexpr std::uint64_t kWorkKeys = 64 * kBatch;

/// One key in this many stays parked, so that the index must grow and not only drop idle keys.
inline constexpr std::uint64_t kParkedEvery = 4;

/// Ends a claim in any of the ways. Only a key that no other call names may be owed again.
template <class Key>
void end_somehow(Caller<Key>& me, Claim<Key> claim, std::uint64_t first) {
  const std::uint64_t key = me.note_run(claim);
  const bool alone = key - first < kWorkKeys && (key - first) % kParkedEvery == 1;
  const std::uint64_t way = alone ? me.random.below(5) : 0;
  if (way == 0) return claim.finish(Result::done());
  if (way == 1) {
    me.queue.forget(claim.key());
    return claim.done();
  }
  me.debts.owe(key, Debt::later_timer);
  if (way != 2) claim.finish(way == 3 ? Result::retry() : Result::after(kSoon));
}

template <class Key>
void take_some(Caller<Key>& me, std::uint64_t first) {
  std::vector<Claim<Key>> claims;
  if (me.random.one_in(3)) {
    me.queue.try_get_many(claims, 4);
  } else if (auto one = me.random.one_in(2) ? me.queue.try_get() : me.queue.get_for(Duration())) {
    claims.push_back(std::move(*one));
  }
  for (Claim<Key>& claim : claims) end_somehow(me, std::move(claim), first);
}

/// Uses kWorkKeys keys from `first`.
template <class Key>
void work(Caller<Key>& me, std::uint64_t first, bool with_gets) {
  Queue<Key>& queue = me.queue;
  for (std::uint64_t key = first; key < first + kWorkKeys; key += kParkedEvery) {
    me.park(key);
    me.add(key + 1, Debt::later);

    if (me.random.one_in(2)) {
      me.debts.owe(key + 2, Debt::later_timer);
      const Added answer = me.random.one_in(2)
                               ? queue.add_after(me.spell(key + 2), kSoon, me.options())
                               : queue.add_rate_limited(me.spell(key + 2), me.options());
      expect(answer == Added::queued, "a delayed add");
    } else {
      me.add(key + 2, Debt::later);
      me.debts.waive(key + 2);
      if (me.labelled()) queue.add(me.spell(key + 2), {.priority = Priority::high});
      queue.cancel(me.spell(key + 2));
    }

    me.park(key + 3);
    queue.forget(me.spell(key + 3));
    expect(queue.failures(me.spell(key + 3)) == 0, "failures");
    expect(queue.inspect(me.spell(key + 3)).has_value(), "inspect");
    me.unpark(key + 3);

    if (with_gets && me.random.one_in(4)) take_some(me, first);
  }
  static_cast<void>(queue.size());
  static_cast<void>(queue.stats());
  // Last, so that no get of this thread's can stand in for a wake-up that was lost.
  std::array<Added, kBatch> answers{};
  queue.add_many(me.owe_batch(me.debts.take_keys(kBatch), Debt::later), answers, me.options());
}

}  // namespace reconq::stress::signals
