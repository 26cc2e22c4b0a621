#include "cases.hpp"

#include <array>

namespace reconq::explore {
namespace {

// With tiny constants, the third key rebuilds the first segment, and about the sixth splits it. A
// lane's block has six entries, and a tenant's first has two. Threads take the two lanes in turn,
// the main thread first. Under a ManualClock, "tick 4" evicts idle keys and frees all that it can.
// Only objects are large enough for these scripts to relocate a record, or soon to reuse one.
constexpr auto kCases = std::to_array<Case>({
    // One key.
    {"two-adds", 1, 2, "manual ; ; add 0 | add 0"},
    {"merge", 2, 3, "manual ; add 0 ; failures 0 > add 0 | failures 0 > try_get, done"},
    {"merge-delay", 1, 2,
     "manual ; add 0, add_after 0 2 ; failures 0 > add_after 0 3 | try_get > cancel "
     "0, add 0, add_after 0 4, done"},
    {"add-during-run", 1, 2,
     "manual ; add 0 ; try_get > done, try_get | failures 0 > add 0, try_get"},
    {"two-gets", 2, 3, "manual ; add 0-2 ; try_get > try_get, done | failures 0 > try_get, done"},
    {"cancel", 1, 2, "manual ; add 0 ; failures 0 > cancel 0, add 0 | failures 0 > try_get, retry"},
    {"batches", 1, 2,
     "manual ; add 0 ; failures 0 > add_many 0-2 | failures 0 > try_get_many 3, done x3"},
    {"bound", 1, 2,
     "manual bounded ; add 0-1 ; try_get > finish, add 2 | failures 0 > add 0, add 3"},

    // The index.
    {"add-evict", 1, 2, "manual ; add 0, sweep ; failures 0 > add 0 | failures 0 > tick 4"},
    {"insert-evict", 1, 1,
     "manual ; add 1, sweep ; failures 0 > add 0, add 0 | failures 0 > tick 4"},
    {"add-rebuild", 1, 2,
     "manual ; add 0-1, cancel 0 ; failures 0 > add 0, cancel 0, add 0 | failures 0 > add 2-3"},
    {"insert-rebuild", 1, 1,
     "manual ; add 0, sweep, add 1-2, cancel 1 ; failures 0 > add 3 | failures 0 > add 4, tick 4"},
    {"end-rebuild", 1, 2, "manual ; add 0-1 ; try_get > done, try_get | failures 0 > add 2-3"},
    {"two-rebuilds", 1, 2, "manual ; add 0-1 ; failures 0 > add 2-3 | failures 0 > add 4, add 2"},
    {"three-rebuilds", 0, 1,
     "manual ; add 0-1, sweep ; failures 0 > add 2 | failures 0 > add 3 | tick 4"},
    {"split", 1, 1,
     "manual ; add 0-3 ; failures 0 > add 4-7 | try_get > done, add 8-9, add 0, add 4"},
    {"deep-split", 0, 1,
     "manual ; add 0-11 ; failures 0 > add 12-19 | failures 0 > add 20-25, inspect 0-3, add 12"},
    {"split-walk", 0, 1,
     "manual ; add_after 0-3 9 ; failures 0 > add_after 4-8 9 | failures 0 > tick 4, shutdown"},

    // Hazard pointers, and memory that is used again.
    {"read-free", 1, 2,
     "manual ; add 0-1, sweep ; failures 0 > inspect 0, add 1 | failures 0 > tick 4 x2"},
    {"end-free", 1, 2,
     "manual ; add 0 a ; try_get, add 0 > done | failures 0 > cancel 0, tick 4 x2"},
    {"record-free", 1, 1,
     "manual ; add 0 a, add 1 b ; failures 0 > inspect 0, add 0 high | try_get > finish, tick 4"},
    {"record-reuse", 1, 2,
     "manual ; add 0-1 ; failures 0 > try_get, done | failures 0 > cancel 0-1, tick 4, add 2-3"},
    {"rebuild-reuse", 0, 1,
     "manual ; add 0-1, sweep ; failures 0 > add 2 | failures 0 > tick 4, add 3-4, cancel 3"},
    {"borrow", 1, 1,
     "manual ; ; add 0-2, sweep, add_after 0 9 > add 3, add_after 1 9 | failures 0 > tick 4"},
    {"thread-exit", 1, 1, "manual ; ; add 0, respawn, add 1 | try_get, respawn, done"},
    {"orphans", 1, 1, "manual ; add 0-1 ; try_get > done | try_get > retry | destroy"},

    // Relocation.
    {"relocate-add", 1, 1,
     "manual ; add_after 0-6 9, cancel 1-5 ; failures 0 > add 6, add_after 0 1 | "
     "failures 0 > tick 4"},
    {"relocate-cancel", 1, 1,
     "manual ; add_after 0-6 9 a, cancel 1-5 ; failures 0 > cancel 6, add_after 6 1 b "
     "| failures 0 > tick 4"},
    {"relocate-close", 1, 1,
     "manual ; add_after 0-6 9, cancel 1-5 ; failures 0 > shutdown | failures 0 > tick 4"},
    {"relocate-rebuild", 0, 1,
     "manual ; add_after 0-6 9, cancel 1-5 ; failures 0 > add 7-9, inspect 6 | "
     "failures 0 > tick 4"},

    // Lanes.
    {"block-turnover", 1, 2,
     "manual ; add 0-5, try_get x5 ; failures 0 > try_get x2 | failures 0 > add 6, try_get"},
    {"two-producers", 1, 1,
     "manual ; ; add 0-5 > add 6 | failures 0 > | failures 0 > add 7, try_get"},
    {"block-reuse", 1, 2,
     "manual ; add 0-8, try_get x5 ; failures 0 > try_get | failures 0 > try_get x2, add 9 high"},
    {"late-producer", 0, 1,
     "manual ; ; add 0-4, sweep > add 0 | failures 0 > | failures 0 > add 1-3, sweep, "
     "respawn, add 4 high"},
    {"block-discard", 1, 2,
     "manual ; add 0-6, try_get x5 ; failures 0 > try_get | failures 0 > sweep, tick 4"},
    {"compaction", 1, 1,
     "manual ; add 0-12, cancel 6-7, try_get x5 ; failures 0 > cancel 8 | failures 0 "
     "> try_get x2, add 13 high, add 14 low"},
    {"two-compactions", 1, 2,
     "manual ; add 0-18, cancel 6-7, cancel 12-13 ; failures 0 > cancel 8, cancel 14 "
     "| failures 0 > cancel 15, cancel 9-10"},
    {"compaction-tenant", 1, 2,
     "manual ; add 0-8 a, cancel 2-3 ; failures 0 > cancel 4-5, add 9 a | failures 0 "
     "> try_get x4"},
    {"withdraw-lane", 1, 2, "manual ; ; add 0, sweep > add 1 | failures 0, respawn, get"},
    {"withdraw-looks", 0, 1,
     "manual ; ; add 0, sweep, try_get x12 > try_get x4, get | failures 0 > | failures 0 > add 1"},

    // Timers.
    {"arm", 1, 1, "; ; failures 0 > add_after 0 1 | tick 1"},
    {"earlier", 1, 1, "; add_after 0 9 ; failures 0 > add_after 0 1, add_after 1 1 | tick 1"},
    {"fire-cancel", 1, 1, "; add_after 0 1 ; failures 0 > cancel 0, add_after 0 1 | tick 1"},
    {"fire-run", 1, 1, "; add 0, add_after 0 1 ; try_get > retry, get | tick 1"},
    {"advance", 1, 2,
     "manual ; add_after 0 2 ; failures 0 > add_after 0 1, add_rate_limited 1 | tick 2"},
    {"inbox-flag", 1, 2, "; ; add_after 0 9 > add_after 1-3 1"},
    {"two-inboxes", 0, 1, "; ; failures 0 > add_after 0-4 1 | failures 0 > add_after 5 1"},
    {"unpublished", 1, 1,
     "; add_after 0 9, cancel 0, add 1, tick 2 x4 ; failures 0 > add_after 2 1, add 2 "
     "| failures 0 > add 2, cancel 2, tick 1"},
    {"debounce", 1, 1, "debounce ; add 0, tick 1 ; failures 0 > add 0 | tick 1"},
    {"debounce-limit", 1, 2, "manual debounce ; add 0 ; failures 0 > add 0 | failures 0 > tick 4"},
    {"timed", 1, 2,
     "manual timed ; add 0-1 ; try_get > retry, try_get | failures 0 > add 0, try_get, done"},
    {"backoff-wait", 2, 3,
     "manual wait ; add 0 ; try_get > retry | failures 0 > add 0, add 0 reset"},

    // Promotion.
    {"promote", 1, 2,
     "manual ; add 0 low ; failures 0 > add 0 high | failures 0 > try_get, done, try_get"},
    {"promote-cancel", 1, 2,
     "manual ; add 0 ; failures 0 > add 0 high | failures 0 > cancel 0, add 0 low, try_get"},
    {"resync-edit", 1, 2,
     "manual ; add_after 0 1 ; failures 0 > add 0 resync, try_get | failures 0 > add 0, tick 1"},
    {"resync-retry", 1, 2,
     "manual ; add 0 ; try_get > retry, try_get | failures 0 > add 0 low resync"},

    // Tenants and limits.
    {"first-tenant", 1, 2, "manual ; add 0 ; failures 0 > add 1 a | failures 0 > serve"},
    {"first-tenant-add", 0, 1,
     "manual ; ; failures 0 > add 0 | failures 0 > add 1 a | failures 0 > sweep"},
    {"other-tenant", 1, 2,
     "manual ; add 0 a, sweep ; failures 0 > add 0 b | failures 0 > add 0 a, inspect 0"},
    {"turn", 1, 2, "manual ; add 0 a ; failures 0 > add 1 a | failures 0 > try_get, get"},
    {"turn-two-adds", 1, 2,
     "manual ; add 0-1 a, sweep ; failures 0 > add 0 a | failures 0 > add 1 a, try_get x2"},
    {"tenant-evict", 1, 1,
     "manual ; add 0 a, cancel 0 ; failures 0 > add 1 a | failures 0 > tick 4 x2"},
    {"tenant-reuse", 1, 2,
     "manual ; add 0 a, cancel 0 ; failures 0 > try_get | failures 0 > tick 4 x2, add 1 b"},
    {"cap", 1, 2, "manual capped ; add 0-1 ; try_get > finish | failures 0 > get, finish"},
    {"tenant-cap", 1, 2,
     "manual capped ; add 0-1 a high ; try_get > finish | failures 0 > get, finish"},
    {"two-ends", 0, 1,
     "manual paired ; add 0-3 a ; try_get > finish | try_get > finish | failures 0 > get, get"},
    {"tenant-cap-add", 0, 1,
     "manual capped ; add 0 a high ; try_get > finish | failures 0 > add 1 a low, add "
     "2 a high | failures 0 > serve"},
    {"rate", 1, 1, "rate ; add 0-1 ; try_get > finish, tick 1 | failures 0 > get, finish"},

    // Sleeping consumers.
    {"wake", 1, 2, "manual ; ; failures 0 > add 0 | failures 0 > get"},
    {"wake-warm", 2, 2, "manual ; ; add 0, sweep > add 0 | failures 0 > get"},
    {"wake-two", 1, 1, "manual ; ; failures 0 > add 0-1 | failures 0 > get | failures 0 > get"},
    {"wake-batch", 0, 1, "manual ; ; failures 0 > add_many 0-1 | get | get"},
    {"wake-limit", 0, 0,
     "manual ; ; add 0-2, sweep > later, add_many 0-2 | get_many 1 | get_many 1 | get_many 1"},
    {"wake-limit-tenant", 0, 0,
     "manual ; ; add 0-2 a, sweep > later, add 0-2 a | get_many 1 | get_many 1 | get_many 1"},
    {"wake-first-tenant", 0, 0,
     "manual ; ; add 0-2, sweep > later, add_many 0-2 | failures 0 > later, add_after "
     "3 9 a | get_many 1 | get_many 1 | get_many 1"},
    {"wake-requeue", 2, 2, "manual ; add 0 ; try_get, add 0 > done | failures 0 > get"},
    {"wake-timeout", 1, 1, "manual ; ; failures 0 > add 0 | get_for 0 | failures 0 > get"},
    {"wake-stop", 0, 1, "manual ; ; failures 0 > add 0 | get | get_many 1 | stop"},

    // Shutdown.
    {"close-add", 1, 1,
     "manual ; ; failures 0 > add 0, add_after 1 1 | shutdown | failures 0 > serve"},
    {"close-retry", 2, 2, "manual ; add 0 ; try_get > retry | failures 0 > shutdown"},
    {"close-fire", 1, 1, "; add_after 0 1 ; tick 1 | failures 0 > shutdown, serve"},
    {"close-compaction", 1, 1,
     "manual ; add 0-12, cancel 0-7 ; failures 0 > cancel 8 | failures 0 > shutdown, serve"},

    // No memory.
    {"starved-push", 1, 1,
     "manual ; add 0, sweep ; failures 0 > starve, add 0 | failures 0 > add 0 | get"},
    {"starved-close", 0, 1,
     "manual ; add 0 ; try_get, add 0 > starve, done | shutdown, serve | serve"},
    {"starved-timer", 1, 1,
     "; add 0 ; try_get > starve, requeue 1 | failures 0 > add_after 0 2, tick 1"},
    {"starved-rebuild", 1, 2,
     "manual ; add 0-1 ; try_get > starve, done, add 0, add 2 | failures 0 > add 3-4"},
    {"starved-repair", 1, 2,
     "manual ; add 0-1, sweep ; failures 0 > starve, add 0-1 high, try_get | failures "
     "0 > try_get, tick 1"},
    {"starved-repair-get", 1, 2,
     "manual ; add 0, sweep ; failures 0 > starve, add 0 high, tick 1 | failures 0 > get"},
    {"starved-walk", 1, 1,
     "manual ; add 0-9, sweep ; failures 0 > starve, add 0-3 high, sweep, add 4-9 low "
     "| failures 0 > sweep"},
    {"starved-turn", 1, 2,
     "manual ; add 0-5 a, try_get x5 ; failures 0 > starve, add 6 a, add 0 a, try_get "
     "x2 | failures 0 > get"},
    {"starved-unpark", 1, 1,
     "manual capped ; add 0-1 a high ; try_get x2 > starve, finish, sweep, feed, add "
     "2 a high | failures 0 > starve, get, finish"},
    {"spare-context", 1, 1,
     "manual ; add 0-1 ; starve, try_get > done | starve, try_get > retry | destroy"},

    // Workers.
    {"settle", 1, 2, "manual controller ; ; failures 0 > add 0, wait_settled"},
    {"retry-idle", 0, 0, "controller failing ; ; add 0, wait_idle | add 0"},
    {"supersede", 1, 1, "manual controller ; ; add 1, add 1 supersede, barrier"},
    {"two-supersedes", 0, 0,
     "manual controller ; ; add 1, add 1 supersede | add 1 supersede, cancel 1"},
    {"pause", 0, 1, "manual controller ; ; add 0, pause, add 1, resume"},
    {"resize", 0, 1, "manual controller ; ; add 0, set_workers 1, add 1, set_workers 2"},
    {"drain", 0, 0, "manual controller ; ; add 0-1 | drain"},
    {"abort", 0, 0, "manual controller ; ; add 0-2 | abort | drain"},

    // Reasons.
    {"reason-start", 1, 2,
     "manual ; add 0 r1 ; failures 0 > add 0 r2, add 0 r1 | failures 0 > try_get, finish"},
    {"reason-retry", 1, 2,
     "manual ; add 0 r1 ; try_get > retry, try_get | failures 0 > add 0 r2, add 0 r3"},
    {"reason-supersede", 1, 1,
     "manual ; add 0 r1 ; try_get > retry | failures 0 > add 0 r2 supersede, cancel 0, add 0 r3"},

    // Errors, restores and walks.
    {"error-read", 1, 1,
     "manual ; restore 0 0 e1 ; try_get > retry e2, tick 4 x2 | failures 0 > inspect 0"},
    {"error-clear", 1, 1,
     "manual ; restore 0-1 0 e1 ; try_get > requeue 9, tick 4 | try_get > retry e1, inspect 0-1"},
    {"error-restore", 1, 1, "manual ; add 0 ; try_get > retry e1 | failures 0 > restore 0 9"},
    {"error-restores", 0, 1,
     "manual ; add 0 ; try_get > retry e1 | failures 0 > restore 0 9 e2 | restore 0 5 e1"},
    {"error-forget-run", 1, 2,
     "manual ; restore 0 0 e1 ; failures 0 > forget 0 | failures 0 > inspect 0, try_get, retry e1, "
     "inspect 0"},
    {"error-forget-restore", 2, 2,
     "manual ; restore 0 9 e1 ; failures 0 > forget 0 | failures 0 > restore 0 9 e2"},
    {"error-evict", 1, 1,
     "manual ; restore 0 9 e1, cancel 0 ; failures 0 > restore 0 9, restore 1 9 e1 | "
     "failures 0 > tick 4 x2"},
    {"error-relocate", 1, 1,
     "manual ; restore 0-6 9 e1, cancel 1-5 ; failures 0 > inspect 6, forget 6, restore 6 8 e2 | "
     "failures 0 > tick 4"},
    {"restore-relocate", 1, 1,
     "manual ; add_after 0-6 9, cancel 1-5 ; failures 0 > restore 6 9 e1, restore 0 9 e2 | "
     "failures 0 > tick 4"},
    {"list-relocate", 1, 1,
     "manual ; restore 0-6 9 e1, cancel 1-5 ; failures 0 > for_each | failures 0 > tick 4"},
    {"list-split", 1, 1,
     "manual ; add 0-3 ; failures 0 > for_each | failures 0 > cancel 0, add 4-8, add 0"},
    {"retry-all", 0, 1,
     "manual ; add_rate_limited 0-1, add 2 ; failures 0 > retry_all | try_get > retry, tick 7 | "
     "get"},

    // Outages.
    {"outage-begin", 1, 1,
     "manual ; add 0-2 ; try_get > unavailable, tick 2 | try_get > unavailable | get, finish"},
    {"outage-probe", 1, 2,
     "manual ; add 0-2, try_get, unavailable, tick 2 ; failures 0 > try_get | failures 0 > "
     "try_get"},
    {"outage-alarm", 0, 0,
     "; add 0-1, try_get, unavailable ; get, unavailable, get, finish | tick 2 | serve"},
    {"outage-end", 1, 1,
     "manual ; add 0-2, try_get, unavailable, tick 2 ; try_get > finish | get_many 1 | get_many 1"},
    {"outage-goes-on", 1, 2,
     "manual ; add 0-1, try_get, unavailable, tick 2 ; try_get > unavailable, tick 2 | get"},
    {"outage-alone", 1, 1,
     "manual ; add 0-1, try_get, unavailable, tick 2 ; try_get > finish, add 1 | get, unavailable"},
    {"outage-hurry", 0, 1,
     "manual ; add 0-1 a ; try_get > unavailable, retry_all | retry_all | get, finish"},
    {"outage-close", 1, 1,
     "manual ; add 0-2, try_get, unavailable, tick 2 ; try_get > finish | shutdown | serve"},
    {"outage-closed", 1, 1,
     "manual ; add 0-2 ; try_get > unavailable, tick 2, try_get, finish | shutdown, serve"},
    {"outage-workers", 0, 0, "controller down ; ; add 0-2 r1, barrier | add 0 r2, drain"},

    // Hooks::on_dropped.
    {"hand-over", 0, 0, "manual controller hook ; ; add 0-2 r1, add_after 3 1 r2 | abort | drain"},
    {"hand-over-timer", 0, 0,
     "controller hook failing ; add_after 0-1 1 r1 ; tick 1, add 0 r2 | drain"},
    {"hand-over-running", 0, 0, "manual controller hook failing ; ; add 0-1 r1, abandon"},
    {"hand-over-outage", 0, 0, "controller hook down ; ; add 0-2 r1, drain | add 0 r2"},
    {"hand-over-batch", 0, 0,
     "manual controller hook batch failing ; add 0 r1 ; add 1 r2 | abandon"},

    // Batches.
    {"linger", 0, 1, "manual controller batch ; ; add 0, add 1 | tick 2"},
    {"linger-ends", 0, 0, "controller batch ; ; add 0-3 | add 4 high | tick 1, add 0, drain"},
    {"linger-resize", 0, 0,
     "manual controller batch ; add 0 ; set_workers 1, add 1 | tick 2, add 2"},
    {"batch-moved", 0, 0,
     "manual controller batch moved failing ; ; add 0 r1, add 1 high | add 0 r2"},

    // Event loops.
    {"loop-add", 1, 2, "manual loop ; ; add 0, sweep > add 0, add 1 | failures 0 > poll 1"},
    {"loop-two-adds", 0, 1,
     "manual loop ; ; failures 0 > add 0 | failures 0 > add 1, later, add 2 | poll 0, poll 1"},
    {"loop-timers", 1, 1, "loop ; ; failures 0 > add_after 0 3 | failures 0 > add_after 1 1"},
    {"loop-poll-timer", 1, 1, "loop ; add_after 0 5 ; failures 0 > add_after 1 1 | poll 1"},
    {"loop-cap", 1, 1, "manual loop capped ; add 0-1 ; try_get > finish | failures 0 > poll 1"},
    {"loop-outage", 0, 1, "loop ; add 0-1 ; try_get > unavailable | failures 0 > poll 1"},
    {"loop-sleeper", 0, 1, "loop ; ; get, finish | add_after 0 1, add 1 | poll 1"},
    {"loop-controller", 1, 2,
     "manual loop controller ; ; failures 0 > add 0, later, add 1 | failures 0 > poll 1"},
    {"loop-budget", 0, 1,
     "loop controller failing ; add 0 ; failures 0 > add 1-2 | poll 0, poll 0"},
    {"loop-linger", 0, 0, "loop controller batch moved ; ; add 0, tick 1, add 1 | poll 1, poll 1"},
    {"loop-shutdown", 0, 0,
     "loop controller hook failing ; add 0 r1 ; add 1 r2, drain | poll 1, poll 0"},
});

}  // namespace

std::span<const Case> cases() { return kCases; }

std::vector<FreezeCase> freeze_cases() {
  // The third line's lane is the one that the first may be frozen in.
  const std::string others =
      " | failures 0 > later, serve | add 20-22 > later, add 23-38, cancel 30-34, add_after 39-40 "
      "1, add_rate_limited 41, "
      "add_many 42-45, "
      "add 20, forget 41, inspect 20, stats, try_get, retry, try_get_many 2, done x2";
  std::vector<FreezeCase> all;
  for (const char* victim : {
           "; ; add 0-7",
           "; add 0-1 ; add 2, sweep > add 0, add 0, add 2-5",
           "; ; failures 0 > add_many 0-5",
           "; add_after 0 9 ; failures 0 > add_after 0-2 1, add_rate_limited 3",
           "; add_rate_limited 0 ; failures 0, inspect 0, stats, forget 0, cancel 0",
           "; ; add 0-12, cancel 6-7 > cancel 8-9",
           "; add 0-8 a, cancel 2-3 ; failures 0 > cancel 4, add 4 b",
           "; add 0-7, try_get x5 ; failures 0 > try_get x2",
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
  all.push_back({"manual ; add_after 0-6 9, cancel 1-5 ; tick 4" + others});
  // No get moves the lane's tail on for them.
  all.push_back({"manual ; ; add 0-5 > add 6 | failures 0 > | failures 0 > later, add 7-8"});
  // No later add wakes anybody in these.
  all.push_back({"manual paired ; add 0-3 ; try_get > finish | try_get > later, finish | serve"});
  all.push_back(
      {"manual paired ; add 0-3 a high ; try_get > finish | try_get > later, finish | serve"});
  all.push_back({"manual debounce ; add 0-3 ; shutdown | serve"});
  all.push_back({"manual ; ; get_many 1 | get_many 1 | later, add 0"});
  all.push_back({"manual ; ; get_many 1 | serve | serve | later, add_many 0-3, add 4"});
  all.push_back({"; add 0-5, sweep, add_after 0-1 1 ; add_after 2 1" + others, true});
  all.push_back({"; add 0-2 a, cancel 0-1 ; add_after 3 1 b" + others, true});
  all.push_back({"; restore 0-1 0 e1 ; try_get > retry e2, restore 2 1 e1, inspect 1" + others +
                 ", restore 46-47 1 e2"});
  all.push_back({"; add_rate_limited 0-1 ; for_each, retry_all" + others});
  all.push_back({"; restore 0 0 e1 ; failures 0 > inspect 0 | try_get > later, retry e2"});
  all.push_back({"manual loop ; ; add 0, sweep > add 0 | failures 0 > later, add 1"});
  return all;
}

}  // namespace reconq::explore
