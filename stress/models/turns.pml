// The tenants' turn words, from engine/scheduler/fair_queue.cpp, at one priority. A tenant's lane
// is a count and the rounds are channels: lane.pml checks the lanes. In place of the event count is
// the set of waiters that no notify has woken: parking.pml checks that.
//
// Sizes: ADDERS threads add up to ADDS keys each, spread over TENANTS tenants, and up to CANCELS
// keys are cancelled. After the first FILLED adds, CONSUMERS threads each get and run up to GETS
// keys. A tenant may have CAP runs at once, or any number if that is 0. FREEZES names a call in
// which one thread may stop for ever at any step.
#include "check.pml"

#define NOBODY 0
#define ADD 1
#define END_OF_RUN 2
#define FREEZER (FREEZES == NOBODY -> 9 : (FREEZES == ADD -> CONSUMERS : 0))

// A turn word, and an entry of a round.
#define IDLE 0
#define ENQUEUED 1
#define PARKED 2
#define JOIN(ticket, low) ((ticket) * 4 + (low))
#define TICKET(word) ((word) / 4)
#define STATUS(word) ((word) % 4)
#define TENANT(entry) ((entry) % 4)
byte turns[2], keys[2], running[2];
#define HAS_ROOM(tenant) (CAP == 0 || running[tenant] < CAP)

chan round = [8] of { byte };
chan unparked = [8] of { byte };
bool locked;

byte waiting, cancels, getting = CONSUMERS;
bool begun = FILLED == 0, may_freeze, frozen;
hidden byte round_is_large_enough, cap_holds;

inline notify() {
  atomic {
    if
    :: HAS(waiting, 0) -> waiting = waiting & ~BIT(0)
    :: HAS(waiting, 1) -> waiting = waiting & ~BIT(1)
    :: HAS(waiting, 2) -> waiting = waiting & ~BIT(2)
    :: else
    fi
  }
}

inline push(lane, ticket) {
  d_step { CHECK(round_is_large_enough, len(lane) < 8); lane ! JOIN(ticket, tenant) }
}

// FairQueue::enqueue_as
inline enqueue_as(lane) {
  push(lane, TICKET(word));
  d_step {
    if
    :: turns[tenant] == word -> turns[tenant] = JOIN(TICKET(word), ENQUEUED)
    :: TICKET(turns[tenant]) != TICKET(word) -> REACHED("a get uses an entry before its swap\n")
    :: else -> REACHED("two calls enqueue one tenant\n")
    fi;
    word = 0
  }
}

// FairQueue::enqueue_if
inline enqueue_if(from, lane) {
  if
  :: d_step { STATUS(turns[tenant]) == from -> word = turns[tenant] }; enqueue_as(lane)
  :: STATUS(turns[tenant]) != from
  fi
}

// FairQueue::set_status
inline set_status(status) { turns[tenant] = JOIN(TICKET(turns[tenant]) + 1, status) }

// FairQueue::waiting, which reads one lane after the other.
inline look_at_rounds() {
  if
  :: d_step { len(round) != 0 -> any = true }
  :: len(round) == 0 -> any = len(unparked) != 0
  fi
}

// FairQueue::end_turn
inline end_turn() {
  if
  :: keys[tenant] != 0 -> set_status(ENQUEUED); push(round, TICKET(turns[tenant]))
  :: else ->
     set_status(IDLE);
     if
     :: d_step { keys[tenant] != 0 -> REACHED("a key comes as its tenant goes idle\n") };
        enqueue_if(IDLE, round)
     :: keys[tenant] == 0
     fi
  fi
}

// FairQueue::park
inline park() {
  set_status(PARKED);
  if
  :: d_step { HAS_ROOM(tenant) -> REACHED("a run ends as its tenant is parked\n") };
     enqueue_if(PARKED, unparked)
  :: !HAS_ROOM(tenant)
  fi
}

// FairQueue::take, choose and count_start.
inline take() {
  d_step { !locked -> locked = true };
  do
  :: look_at_rounds();
     if
     :: !any -> break
     :: d_step { any && len(unparked) != 0 -> unparked ? <entry>; was_unparked = true; any = false }
     :: any && len(unparked) == 0 -> d_step { round ? <entry>; any = false }
     fi;
     if  // FairQueue::open
     :: d_step { TICKET(turns[TENANT(entry)]) != TICKET(entry) ->
          REACHED("a stale turn is skipped\n")
        }
     :: d_step { TICKET(turns[TENANT(entry)]) == TICKET(entry) -> tenant = TENANT(entry) };
        if
        :: HAS_ROOM(tenant) ->
           d_step { taken = keys[tenant] != 0; keys[tenant] = keys[tenant] - taken };
           end_turn()
        :: else -> park()
        fi
     fi;
     d_step {  // Lane::pop
       if
       :: was_unparked -> unparked ? _
       :: else -> round ? _
       fi;
       entry = 0; was_unparked = false; tenant = (taken -> tenant : 0)
     };
     if
     :: !taken
     :: taken && CAP == 0 -> break
     :: d_step { taken && CAP != 0 -> running[tenant]++; CHECK(cap_holds, running[tenant] <= CAP) };
        look_at_rounds();
        if
        :: d_step { any -> any = false }; notify()
        :: !any
        fi;
        break
     fi
  od;
  locked = false
}

inline notify_if_keys_wait() {
  if
  :: waiting != 0 ->
     look_at_rounds();
     if
     :: d_step { any -> any = false }; notify()
     :: !any
     fi
  :: else
  fi
}

// FairQueue::end_run
inline end_run() {
  d_step { running[tenant]--; may_freeze = may_freeze || _pid == FREEZER };
  if
  :: d_step { STATUS(turns[tenant]) == PARKED ->
       REACHED("the end of a run enqueues its tenant\n");
       word = turns[tenant]
     };
     enqueue_as(unparked)
  :: STATUS(turns[tenant]) != PARKED
  fi;
  notify_if_keys_wait()
}

// get and Waiter, and then the run. It may make no further get, which would hide a lost wake.
active [CONSUMERS] proctype consumer() provided (!frozen || _pid != FREEZER) {
  byte gets, tenant, entry, word;
  bool any, taken, was_unparked, waited;

  begun;
  do
  :: take();
     if
     :: taken -> goto got
     :: d_step { !taken -> waiting = waiting | BIT(_pid); waited = true }
     fi;
     take();
     if
     :: d_step { taken -> waiting = waiting & ~BIT(_pid) }
     :: !taken && !HAS(waiting, _pid)
     fi;
got: if
     :: !taken
     :: taken ->
        if  // The end of Waiter::wait
        :: waited -> notify_if_keys_wait()
        :: else
        fi;
        if
        :: CAP != 0 -> end_run()
        :: else
        fi;
        atomic {
          gets++; taken = false; waited = false; tenant = 0;
          may_freeze = may_freeze && _pid != FREEZER;
          if
          :: gets < GETS
          :: gets = 0; getting--; break
          fi
        }
     fi
  od
}

// Scheduler::push_for_tenant, and the add's notify.
active [ADDERS] proctype adder() provided (!frozen || _pid != FREEZER) {
  byte adds, word, tenant = _pid % TENANTS;

  do
  :: d_step { adds < ADDS -> adds++; keys[tenant]++; may_freeze = may_freeze || _pid == FREEZER };
     enqueue_if(IDLE, round);
     atomic { notify(); begun = begun || adds == FILLED }
  :: d_step { cancels < CANCELS && keys[tenant] != 0 -> cancels++; keys[tenant]-- }
  :: atomic { begun -> adds = 0 }; break
  od
}

#if FREEZES != NOBODY
active proctype freezer() {
  if
  :: skip
  :: d_step { may_freeze -> frozen = true; REACHED("a thread stops in a call with no lock\n") }
  fi
}
#endif

// An add that has stopped may delay one key. The end of a run may delay none, under a cap of 2.
#define ALL_HAVE_LEFT (getting <= (frozen && FREEZES == END_OF_RUN))
ltl no_key_is_stranded { [] <> (ALL_HAVE_LEFT || keys[0] + keys[1] <= (frozen && FREEZES == ADD)) }
