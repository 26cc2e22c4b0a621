#include "cases.hpp"

#include <array>

namespace reconq::explore {
namespace {

// With tiny constants, a segment starts with four slots and a lane's block has four entries.
// Under a ManualClock, "tick 4" evicts idle keys and frees all that it can.
constexpr auto kCases = std::to_array<Case>({
    // One key.
    {"two-adds", 1, 2, "manual ; ; add 0 | add 0"},
    {"merge", 2, 3, "manual ; add 0 ; add 1, cancel 1 > add 0 | failures 0 > try_get, done"},
    {"add-during-run", 2, 3,
     "manual ; add 0 ; try_get > done, try_get | failures 0 > add 0, try_get"},
    {"two-gets", 2, 3, "manual ; add 0-2 ; try_get > try_get, done | failures 0 > try_get, done"},
    {"cancel", 2, 2, "manual ; add 0 ; failures 0 > cancel 0, add 0 | failures 0 > try_get, retry"},
    {"batches", 2, 2,
     "manual ; add 0 ; failures 0 > add_many 0-2 | failures 0 > try_get_many 3, done x3"},
    {"bound", 2, 2,
     "manual bounded ; add 0-1 ; try_get > finish, add 2 | failures 0 > add 0, add 3"},

    // The index.
    {"add-evict", 1, 2, "manual ; add 0, sweep ; failures 0 > add 0 | failures 0 > tick 4"},
    {"insert-evict", 1, 2,
     "manual ; add 1, sweep ; failures 0 > add 0, add 0 | failures 0 > tick 4"},
    {"add-rebuild", 1, 2, "manual ; add 0-3 ; failures 0 > cancel 0, add 0 | failures 0 > add 4-6"},
    {"end-rebuild", 1, 2, "manual ; add 0-3 ; try_get > done, try_get | failures 0 > add 4-6"},
    {"two-rebuilds", 1, 2, "manual ; add 0-3 ; failures 0 > add 4-5 | failures 0 > add 6, add 4"},
    {"three-rebuilds", 0, 1,
     "manual ; add 0-3, sweep ; failures 0 > add 4 | failures 0 > add 5 | tick 4"},
    {"split", 0, 1,
     "manual ; add 0-27 ; failures 0 > add 28-33 | try_get > done, add 34-36, add 0"},

    // Reclamation.
    {"read-free", 1, 2,
     "manual ; add 0-1, sweep ; failures 0 > inspect 0, add 1 | failures 0 > tick 4 x2"},
    {"lane-free", 1, 1,
     "manual ; ; add 0, sweep > add 1, try_get | failures 0 > tick 4 | failures 0 > try_get"},
    {"block-reuse", 1, 1,
     "manual ; ; add 0-3, try_get x2 > add 4-8 | failures 0 > try_get x3 | failures 0 > try_get"},
    {"full-lane", 0, 1, "manual ; ; add 0-30 > add 31-34 | try_get_many 30 > sweep"},
    {"compaction", 1, 2, "manual ; ; add 0-5, cancel 1-3 > cancel 4, add 1 | failures 0 > sweep"},
    {"record-free", 1, 2,
     "manual ; add 0 a, add 1 b ; failures 0 > inspect 0, add 0 high | try_get > finish, tick 4"},
    {"thread-exit", 1, 2, "manual ; ; add 0, respawn, add 1 | try_get, respawn, done"},
    {"orphans", 1, 2, "manual ; add 0-1 ; try_get > done | try_get > retry | destroy"},

    // Timers.
    {"arm", 1, 2, "; ; failures 0 > add_after 0 1 | tick 1"},
    {"earlier", 1, 2, "; add_after 0 9 ; failures 0 > add_after 0 1, add_after 1 1 | tick 1"},
    {"fire-cancel", 1, 2, "; add_after 0 1 ; failures 0 > cancel 0, add_after 0 1 | tick 1"},
    {"fire-run", 1, 2, "; add 0, add_after 0 1 ; try_get > retry, get | tick 1"},
    {"advance", 1, 2,
     "manual ; add_after 0 2 ; failures 0 > add_after 0 1, add_rate_limited 1 | tick 2"},
    {"debounce", 1, 2, "debounce ; add 0, tick 1 ; failures 0 > add 0 | tick 1"},
    {"debounce-limit", 2, 2, "manual debounce ; add 0 ; failures 0 > add 0 | failures 0 > tick 4"},
    {"timed", 1, 2,
     "manual timed ; add 0-1 ; try_get > retry, try_get | failures 0 > add 0, try_get, done"},
    {"backoff-wait", 2, 2,
     "manual wait ; add 0 ; try_get > retry | failures 0 > add 0, add 0 reset"},

    // Promotion, and the choice of the next key.
    {"promote", 2, 2,
     "manual ; add 0 low ; failures 0 > add 0 high | failures 0 > try_get, done, try_get"},
    {"promote-cancel", 1, 2,
     "manual ; add 0 ; failures 0 > add 0 high | failures 0 > cancel 0, add 0 low, try_get"},
    {"resync-edit", 1, 2,
     "manual ; add_after 0 1 ; failures 0 > add 0 resync, try_get | failures 0 > add 0, tick 1"},
    {"resync-retry", 1, 2,
     "manual ; add 0 ; try_get > retry, try_get | failures 0 > add 0 low resync"},
    {"first-tenant", 1, 2, "manual ; add 0 ; failures 0 > add 1 a | failures 0 > serve"},
    {"cap", 2, 3, "manual capped ; add 0-1 ; try_get > finish | failures 0 > get, finish"},
    {"rate", 1, 1, "rate ; add 0-1 ; try_get > finish, tick 1 | failures 0 > get, finish"},

    // Parking.
    {"wake", 2, 2, "manual ; ; failures 0 > add 0 | failures 0 > get"},
    {"wake-warm", 2, 3, "manual ; ; add 0, sweep > add 0 | failures 0 > get"},
    {"wake-two", 1, 2, "manual ; ; failures 0 > add 0-1 | failures 0 > get | failures 0 > get"},
    {"wake-batch", 1, 1, "manual ; ; failures 0 > add_many 0-1 | get | get"},
    {"wake-requeue", 2, 2, "manual ; add 0 ; try_get, add 0 > done | failures 0 > get"},
    {"wake-timeout", 1, 1, "manual ; ; failures 0 > add 0 | get_for 0 | failures 0 > get"},
    {"wake-stop", 0, 1, "manual ; ; failures 0 > add 0 | get | get_many 1 | stop"},
    {"withdraw-lane", 1, 1,
     "manual ; add 0, sweep ; add 3, sweep > | add 2, sweep > get | add 0, sweep > add 1"},

    // Shutdown.
    {"close-add", 1, 2,
     "manual ; ; failures 0 > add 0, add_after 1 1 | shutdown | failures 0 > serve"},
    {"close-retry", 2, 3, "manual ; add 0 ; try_get > retry | failures 0 > shutdown"},
    {"close-fire", 1, 2, "; add_after 0 1 ; tick 1 | failures 0 > shutdown, serve"},
    {"close-compaction", 1, 2,
     "manual ; ; add 0-5, cancel 1-3 > cancel 4 | failures 0 > shutdown, serve"},

    // No memory.
    {"starved-push", 1, 2,
     "manual ; add 0, sweep ; failures 0 > starve, add 0 | failures 0 > add 0 | get"},
    {"starved-close", 1, 1,
     "manual ; add 0 ; try_get, add 0 > starve, done | shutdown, serve | serve"},
    {"starved-timer", 1, 2,
     "; add 0 ; try_get > starve, requeue 1 | failures 0 > add_after 0 2, tick 1"},
    {"starved-rebuild", 1, 2,
     "manual ; add 0-3 ; try_get > starve, done, add 0 | failures 0 > add 4-6"},
    {"spare-seat", 1, 2,
     "manual ; add 0-1 ; starve, try_get > done | starve, try_get > retry | destroy"},

    // Workers.
    {"settle", 1, 2, "manual controller ; ; failures 0 > add 0, wait_settled"},
    {"retry-idle", 0, 0, "controller failing ; ; add 0, wait_idle | add 0"},
    {"supersede", 1, 1, "manual controller ; ; add 1, add 1 supersede, barrier"},
    {"pause", 1, 1, "manual controller ; ; add 0, pause, add 1, resume"},
    {"resize", 1, 1, "manual controller ; ; add 0, set_workers 1, add 1, set_workers 2"},
    {"drain", 0, 1, "manual controller ; ; add 0-1 | drain"},
    {"abort", 0, 0, "manual controller ; ; add 0-2 | abort | drain"},
});

}  // namespace

std::span<const Case> cases() { return kCases; }

std::vector<FreezeCase> freeze_cases() {
  // The second line's lane is the one that the first may be frozen in.
  const std::string others =
      " | add 20-22 > later, add 23-38, cancel 30-34, add_after 39-40 1, add_rate_limited 41, "
      "add_many 42-45, "
      "add 20, forget 41, inspect 20, stats, try_get, retry, try_get_many 2, done x2 | later, "
      "serve";
  std::vector<FreezeCase> all;
  for (const char* victim : {
           "; ; add 0-5",
           "; add 0-1 ; add 2, sweep > add 0, add 0, add 2-5",
           "; ; failures 0 > add_many 0-5",
           "; add_after 0 9 ; failures 0 > add_after 0-2 1, add_rate_limited 3",
           "; add_rate_limited 0 ; failures 0, inspect 0, stats, forget 0, cancel 0",
           "; ; add 0-5, cancel 1-3 > cancel 4-5",
           "; add 0-3 ; failures 0 > add 0-3 high, add 4 a, add 0 supersede",
           "; add 0-3 ; try_get_many 4, add 0 > done, finish, retry, requeue 1",
           "; ; try_get x2, try_get_many 2",
           "; ; get, get_for 1, get_many 2, get",
           "; add 0 high, add 1 low ; try_get x3",
           "; add 0-1 a ; try_get x2, finish x2",
           "debounce timed ; ; add 0, add 0, add_after 1 1",
           "bounded ; ; add 0, add 0, cancel 0",
           "; add_after 0 5 ; shutdown",
           "manual ; add 0-3, sweep, add_after 0 1 ; tick 4",
       }) {
    all.push_back({victim + others});
  }
  all.push_back({"; add 0-5, sweep, add_after 0-1 1 ; add_after 2 1" + others, true});
  all.push_back({"; add 0-2 a, cancel 0-1 ; add_after 3 1 b" + others, true});
  return all;
}

}  // namespace reconq::explore
