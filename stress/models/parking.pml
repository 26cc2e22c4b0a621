// Consumers that sleep, against adds and shutdown: engine/queue/get.cpp, ReadyLanes and
// Engine::shutdown. Each add is of a new key, and a consumer makes one get, so each key needs a
// wake of its own. A lane is a count, whose pushes and starts take one step: lane.pml checks that.
//
// Sizes: CONSUMERS threads get, and LANES threads add ADDS keys each. At most MOST_WOKEN consumers
// are being woken at once. Consumers withdraw empty lanes up to WITHDRAWALS times, and up to QUITS
// waits end by a stop, a timeout or a spurious wake. With CLOSES a thread may shut down. The first
// thread of the kind that FREEZES names may stop for ever at any step.
#include "check.pml"
#include "event_count.pml"

#define NOBODY 0
#define PRODUCER 1
#define CONSUMER 2

mtype = { open, closing, closed };
mtype phase = open;

byte entries[2];
#define READY_KEYS (entries[0] + entries[1])
#define FIRST_OF(lanes) (HAS(lanes, 0) -> 0 : 1)

// The two halves of ReadyLanes::announced_, and the role of withdrawing.
byte present, leaving;
bool withdrawing;

// The producers in a call, and those of them that pinned before wait_for_calls began.
byte pinned, awaited;

byte withdrawals, quits, getting = CONSUMERS;
bool frozen;
hidden byte i, lane_with_keys_is_announced, no_push_after_close, no_key_is_left_at_close;

inline check_announced() {
  for (i : 0 .. LANES - 1) {
    CHECK(lane_with_keys_is_announced, entries[i] == 0 || HAS(pinned | present, i))
  }
  skip
}

// Looks at the lanes of `rest` one by one, and leaves those that were empty in `empty_lanes`.
inline find_empty_lanes() {
  do
  :: d_step { rest != 0 ->
       empty_lanes = empty_lanes | (entries[FIRST_OF(rest)] == 0 -> BIT(FIRST_OF(rest)) : 0);
       rest = rest & (rest - 1)
     }
  :: rest == 0 -> break
  od
}

// ReadyLanes::withdraw_empty_lanes, once it holds the role.
inline withdraw_empty_lanes() {
  rest = present;
  find_empty_lanes();
  atomic { leaving = leaving | empty_lanes; rest = empty_lanes; empty_lanes = 0 };
  find_empty_lanes();
  atomic {
    skip;
    d_step {
      if
      :: empty_lanes & leaving -> REACHED("a lane is withdrawn\n")
      :: empty_lanes & ~leaving -> REACHED("an announcement calls off a withdrawal\n")
      :: else
      fi;
      present = present & ~(empty_lanes & leaving);
      leaving = 0; empty_lanes = 0;
      check_announced()
    }
  };
  withdrawing = false
}

// ReadyLanes::choose. `source` has the bit of the lane that is chosen.
inline choose() {
  rest = present;
  do
  :: atomic { rest != 0 ->
       if
       :: entries[FIRST_OF(rest)] != 0 -> source = BIT(FIRST_OF(rest))
       :: entries[FIRST_OF(rest)] == 0 || source != 0  // The other lane may be the older.
       fi;
       rest = rest & (rest - 1)
     }
  :: d_step { rest == 0 && withdrawals < WITHDRAWALS && !withdrawing ->
       withdrawing = true; withdrawals++
     };
     withdraw_empty_lanes();
     break
  :: rest == 0 -> break
  od
}

// Scheduler::take
inline take() {
  do
  :: choose();
     if
     :: source == 0 -> break
     :: d_step { source != 0 && entries[FIRST_OF(source)] != 0 ->
          entries[FIRST_OF(source)]--; source = 0; taken = true
        };
        break
     :: d_step { source != 0 && entries[FIRST_OF(source)] == 0 ->
          REACHED("another consumer empties the chosen lane\n");
          source = 0
        }
     fi
  od
}

#define MAY_QUIT d_step { quits < QUITS -> quits++ }

// get and Waiter. The looks in linger() are more of the first take().
active [CONSUMERS] proctype consumer()
#if FREEZES == CONSUMER
provided (!frozen || _pid != 0)
#endif
{
  byte rest, source, empty_lanes, to_wake;
  bool taken, was_closed;

  take();
  if
  :: taken -> goto got
  :: else
  fi;
  do  // Waiter::sleep
  :: begin_wait();
     was_closed = phase == closed;
     take();
     if
     :: atomic { taken -> was_closed = false; end_wait() }; break
     :: atomic { !taken && was_closed ->
          REACHED("a consumer gives up on a closed queue\n");
          CHECK(no_key_is_left_at_close, READY_KEYS == 0);
          was_closed = false;
          end_wait()
        };
        break
     :: !taken && !was_closed ->
        if
        :: sleep(false);
           end_wait();
           if
           :: MAY_QUIT; break  // It is stopped, so it takes no key that it was woken for.
           :: skip
           fi
        :: MAY_QUIT;  // The sleep ends with no wake.
           end_wait();
           if
           :: break
           :: skip
           fi
        fi
     fi;
     take();
     if
     :: taken -> break
     :: else
     fi
  od;

  if  // The end of Waiter::wait
  :: HAS_WAITERS ->
     choose();
     if
     :: d_step { source != 0 -> source = 0; REACHED("a consumer passes the wake on\n") }; notify()
     :: source == 0
     fi
  :: else
  fi;
got:
  atomic { getting--; taken = false }
}

#define OWN_LANE (_pid - CONSUMERS)

// add_one, with ReadyLanes::push and announce.
active [LANES] proctype producer()
#if FREEZES == PRODUCER
provided (!frozen || OWN_LANE != 0)
#endif
{
  byte adds, to_wake;

  do
  :: d_step { adds < ADDS -> adds++; pinned = pinned | BIT(OWN_LANE) };
     if
     :: phase != open
     :: phase == open ->
        d_step { CHECK(no_push_after_close, phase != closed); entries[OWN_LANE]++ };
        if
        :: HAS(present & ~leaving, OWN_LANE)
        :: else -> d_step { present = present | BIT(OWN_LANE); leaving = leaving & ~BIT(OWN_LANE) }
        fi;
        notify()
     fi;
     d_step { pinned = pinned & ~BIT(OWN_LANE); awaited = awaited & pinned; check_announced() }
  :: adds = 0; break
  od
}

#if CLOSES
// Engine::shutdown. Its second wait is for timers. It may never come, or it would hide a lost wake.
active proctype closer() {
  byte to_wake;

  if
  :: skip
  :: phase = closing;
     awaited = pinned;  // ThreadContexts::wait_for_calls
     awaited == 0;
     phase = closed;
     notify_all()
  fi
}
#endif

#if FREEZES != NOBODY
active proctype freezer() {
  if
  :: skip
  :: d_step { FREEZES == PRODUCER && HAS(pinned, 0) ->
       frozen = true; REACHED("a producer stops inside an add\n")
     }
  :: d_step { FREEZES == CONSUMER -> frozen = true; REACHED("a consumer stops inside a get\n") }
  fi
}
#endif

// A thread that has stopped may delay one key, by keeping the wake that was meant for it.
#define ALL_HAVE_LEFT (getting <= (FREEZES == CONSUMER && frozen))
ltl nobody_oversleeps { [] <> (ALL_HAVE_LEFT || (READY_KEYS <= frozen && phase != closed)) }
