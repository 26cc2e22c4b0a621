// Consumers that sleep, against adds and shutdown: engine/queue/engine_run.cpp, ready_list.cpp and
// Engine::shutdown. Each add is of a new key, and a consumer makes one get, so each key needs a wake
// of its own. Compaction, scheduling, lack of memory and a stop token's own wake are left out.
//
// Sizes: CONSUMERS threads get, and LANES threads add up to ADDS keys each. Consumers withdraw empty
// lanes up to WITHDRAWALS times. With CLOSES a thread may shut down, and with FREEZES the first
// producer may stop for ever at any step.
#include "check.pml"
#include "active_set.pml"
#include "event_count.pml"

mtype = { open, closing, closed };
mtype phase = open;

// The entries in each lane. Fifo pushes and pops each take effect in one step.
byte entries[2];
#define READY_KEYS (entries[0] + entries[1])
#define FIRST_OF(lanes) (HAS(lanes, 0) -> 0 : 1)

bool chores;
byte withdrawals;

// The producers in a call, and those of them that pinned before Memory::wait_for_calls began.
byte pinned, awaited;

byte getting = CONSUMERS;
bool frozen;
hidden byte i, lane_with_keys_is_in_set, no_push_after_close, no_key_is_left_at_close;

inline check_set() {
  d_step {
    for (i : 0 .. LANES - 1) {
      CHECK(lane_with_keys_is_in_set,
            entries[i] == 0 || HAS(pinned, i) || (HAS(present, i) && HAS(present, GROUP)))
    }
    skip
  }
}

// ReadyList::withdraw_empty_lanes, once it holds the role.
inline withdraw_empty_lanes() {
  load_members();
  do
  :: atomic { rest == 0 -> chores = false }; break
  :: atomic { rest != 0 && entries[FIRST_OF(rest)] != 0 -> rest = rest & (rest - 1) }
  :: rest != 0 && entries[FIRST_OF(rest)] == 0 ->
     withdraw(FIRST_OF(rest), entries[FIRST_OF(rest)] == 0);
     atomic { rest = rest & (rest - 1); left = false }
  od
}

// Engine::take, which is ReadyList::pop and select. `source` has the bit of the lane that is chosen.
inline take() {
  load_members();
  do
  :: atomic { rest != 0 ->
       if
       :: entries[FIRST_OF(rest)] != 0 -> source = BIT(FIRST_OF(rest))
       :: entries[FIRST_OF(rest)] == 0 || source != 0  // The other lane may be the older.
       fi;
       rest = rest & (rest - 1)
     }
  :: atomic { rest == 0 && withdrawals < WITHDRAWALS && !chores -> chores = true; withdrawals++ };
     withdraw_empty_lanes()
  :: rest == 0 && source == 0 -> break
  :: atomic { rest == 0 && source != 0 && entries[FIRST_OF(source)] != 0 ->
       entries[FIRST_OF(source)]--; source = 0; taken = true
     };
     break
  :: atomic { rest == 0 && source != 0 && entries[FIRST_OF(source)] == 0 ->
       REACHED("another consumer empties the chosen lane\n");
       source = 0
     };
     load_members()
  od
}

// Engine::get and wait_and_take. The looks in linger() are more of the first take().
active [CONSUMERS] proctype consumer() {
  byte rest, source, to_wake;
  bool taken, gives_up, left;

  do
  :: take();
     if
     :: taken -> break
     :: atomic { !taken -> begin_wait() }
     fi;
     gives_up = phase == closed;
     take();
     if
     :: atomic { taken -> gives_up = false; end_wait() }; break
     :: atomic { !taken && gives_up ->
          REACHED("a consumer gives up on a closed queue\n");
          CHECK(no_key_is_left_at_close, READY_KEYS == 0);
          gives_up = false;
          end_wait()
        };
        break
     :: atomic { !taken && !gives_up -> end_wait() };  // Its deadline has passed.
        notify();
        break
     :: !taken && !gives_up ->
        sleep(false);
        end_wait();
        if
        :: notify(); break  // Its stop token has fired, so it takes no key that it was woken for.
        :: skip
        fi
     fi
  od;
  atomic { getting--; taken = false }
}

#define OWN_LANE (_pid - CONSUMERS)

// Engine::add, and add_quickly with finish_add.
active [LANES] proctype producer()
#if FREEZES
provided (!frozen || OWN_LANE != 0)
#endif
{
  byte adds, to_wake;

  do
  :: atomic { adds < ADDS -> adds++; pinned = pinned | BIT(OWN_LANE) };
     if
     :: phase != open
     :: phase == open ->
        atomic { CHECK(no_push_after_close, phase != closed); entries[OWN_LANE]++ };
        if
        :: HOLDS(OWN_LANE) ->  // ActiveSet::announced, on the short cut.
           if
           :: NEEDS_NOTIFY -> announce(OWN_LANE); notify()
           :: else -> REACHED("an add neither announces nor notifies\n")
           fi
        :: announce(OWN_LANE); notify()
        fi
     fi;
     atomic { pinned = pinned & ~BIT(OWN_LANE); awaited = awaited & pinned; check_set() }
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
     awaited = pinned;  // Memory::wait_for_calls
     awaited == 0;
     phase = closed;
     notify_all()
  fi
}
#endif

#if FREEZES
active proctype freezer() {
  if
  :: skip
  :: atomic { HAS(pinned, 0) -> frozen = true; REACHED("a producer stops inside an add\n") }
  fi
}
#endif

// Searched with weak fairness. A producer that has stopped may delay one key.
ltl nobody_oversleeps { [] <> (getting == 0 || (READY_KEYS <= frozen && phase != closed)) }
