// The hand-off of timers: add_after and cancel, against the housekeeper of engine/queue/timers.cpp,
// housekeeper.cpp and doorbell.hpp. Time is in whole ticks, and a wheel is a set of timers. The
// tidier's rounds are left out but for the refill that they may start, as are the pause between two
// repairs, the other alarms and the housekeeper's end.
//
// Sizes: CALLERS threads make up to CALLS calls each on KEYS keys, over TICKS ticks. With REFILLS,
// one timer may find no memory, and the wheel be refilled once. With RUNS_DUE, another thread may
// turn the wheel once, as Controller::run_ready does.
#include "check.pml"
#include "event_count.pml"

#define NEVER 255
byte now;

// KeyState::deadline of each key. Index::update changes it in one step: index.pml checks that.
byte deadlines[2];

// A timer is a number, and the lower is the earlier.
#define TIMER(key, deadline) (((deadline) - 1) * KEYS + (key))
#define KEY_OF(timer) ((timer) % KEYS)
#define DEADLINE_OF(timer) ((timer) / KEYS + 1)

chan inboxes[CALLERS] = [CALLS] of { byte };
byte alarm = NEVER;
bool unposted_timers;
bool refilled, starved;

bool mutex;  // It owns the variables below.
byte wheel, old_wheel;
byte cursor = KEYS;
#define REFILLING (cursor != KEYS)

// Only for the checks: the earliest tick that was asked for since a key's last cancel or firing.
byte wanted[2];
hidden byte earliest, cancelled_timer_never_fires, never_early;

inline find_earliest(timers) {
  earliest = 0;
  do
  :: timers != 0 && !HAS(timers, earliest) -> earliest++
  :: else -> break
  od
}

// Timers::Host::fire, with KeyState::fired, for the earliest timer of a wheel.
inline fire(timers) {
  d_step {
    find_earliest(timers);
    timers = timers & ~BIT(earliest);
    if
    :: deadlines[KEY_OF(earliest)] == DEADLINE_OF(earliest) ->
       REACHED("a timer fires\n");
       CHECK(cancelled_timer_never_fires, wanted[KEY_OF(earliest)] != 0);
       CHECK(never_early, now >= wanted[KEY_OF(earliest)]);
       deadlines[KEY_OF(earliest)] = 0;
       wanted[KEY_OF(earliest)] = 0
    :: else -> REACHED("a void timer is skipped\n")
    fi
  }
}

// Wheel::advance. Its budget may run out after any timer.
#define DUE(timers) ((timers) & (BIT(time * KEYS) - 1))
inline advance(timers, allowed) {
  do
  :: atomic { allowed && DUE(timers) != 0 -> fire(timers) }
  :: atomic { allowed && DUE(timers) != 0 -> fire(timers); more = true }; break
  :: else -> break
  od
}

// Timers::refill
inline refill() { old_wheel = wheel; wheel = 0; cursor = 0 }

// Timers::refill_some, for one key.
inline refill_some() {
  wheel = (deadlines[cursor] != 0 -> wheel | BIT(TIMER(cursor, deadlines[cursor])) : wheel);
  cursor++;
  old_wheel = (REFILLING -> old_wheel : 0);
  more = more || REFILLING
}

// Timers::file_posted. Its budget for a seat may run out after any timer.
inline file_posted() {
  do
  :: atomic { seat < CALLERS && len(inboxes[seat]) != 0 ->
       inboxes[seat] ? filed;
       wheel = wheel | BIT(filed);
       filed = 0;
       posted = true;
       if
       :: skip
       :: more = true; seat++
       fi
     }
  :: atomic { seat < CALLERS - 1 && len(inboxes[seat]) == 0 -> seat++ }
  :: atomic { seat == CALLERS - 1 && len(inboxes[seat]) == 0 || seat == CALLERS -> seat = 0 }; break
  od
}

// Housekeeper::turn and Timers::turn
inline turn(in_order) {
#if REFILLS
  if  // Housekeeper::repair
  :: atomic { !REFILLING && unposted_timers -> unposted_timers = false; refill() }
  :: atomic { REFILLING && unposted_timers -> REACHED("a repair waits for a refill\n") }
  :: else
  fi;
#endif
  file_posted();
#if REFILLS
  atomic {
    if
    :: !refilled && !REFILLING -> refilled = true; refill(); REACHED("a wheel is refilled\n")
    :: skip
    fi
  };
  if
  :: atomic { REFILLING -> refill_some() }
  :: else
  fi;
  advance(old_wheel, !(more && in_order));
#endif
  advance(wheel, !(more && in_order))
}

// Housekeeper::run
active proctype housekeeper() {
  byte time, seat, filed, wake_at;
  bool more, posted;  // Between passes, `posted` is its `streaming`.

  do
  :: begin_wait();
     atomic { !mutex -> mutex = true; time = now };
     atomic { alarm = (posted -> time + 1 : NEVER); posted = false };
     turn(false);
     if
     :: atomic { more -> more = false; time = 0; mutex = false }
     :: d_step { !more ->  // Housekeeper::next_work
          find_earliest(wheel);
          wake_at = (wheel != 0 -> MIN(DEADLINE_OF(earliest), alarm) : alarm);
          wake_at = (unposted_timers -> 0 : wake_at);
          time = 0;
          mutex = false
        };
        sleep(now >= wake_at)
     fi;
     atomic { end_wait(); wake_at = 0 }
  od
}

// QueueState::post_timer, with Doorbell::note_timer, if Change::needs_timer.
inline post_timer() {
  if
  :: atomic { deadline != 0 -> inboxes[_pid - 1] ! TIMER(key, deadline); key = 0 };
     if
     :: atomic { deadline < alarm -> deadline = 0 }; notify()
     :: atomic { deadline >= alarm -> deadline = 0; REACHED("a timer is posted without a ring\n") }
     fi
  :: atomic { deadline != 0 && REFILLS && !starved ->
       REACHED("a timer finds no memory\n");
       starved = true; unposted_timers = true; key = 0; deadline = 0
     };
     notify()
  fi
}

active [CALLERS] proctype caller() {
  byte calls, key, deadline, to_wake;

  do
  // Engine::add_until, with KeyState::delayed_until. The deadline may have passed since the call
  // read the clock.
  :: atomic { calls < CALLS ->
       calls++;
       select (key : 0 .. KEYS - 1);
       select (deadline : 1 .. TICKS);
       wanted[key] = (wanted[key] == 0 -> deadline : MIN(wanted[key], deadline));
       if
       :: deadlines[key] != 0 && deadlines[key] <= deadline -> key = 0; deadline = 0
       :: else -> deadlines[key] = deadline
       fi
     };
     if
     :: deadline == 0
     :: post_timer()
     fi
  :: atomic { calls < CALLS ->  // Engine::cancel, with KeyState::cancelled.
       calls++;
       select (key : 0 .. KEYS - 1);
       deadlines[key] = 0;
       wanted[key] = 0;
       key = 0
     }
  :: calls = 0; break
  od
}

#if RUNS_DUE
// Housekeeper::run_due
active proctype other_turner() {
  byte time, seat, filed, to_wake;
  bool more, posted;

  if
  :: skip
  :: atomic { !mutex -> mutex = true; time = now; more = true };
     do
     :: atomic { more -> more = false }; turn(true)
     :: atomic { !more -> time = 0; posted = false }; break
     od;
     REACHED("another thread turns the wheel\n");
     notify();
     mutex = false
  fi
}
#endif

// It may stay at any tick for ever, so no later wake can hide that a key was late.
active proctype clock() {
  do
  :: atomic { now < TICKS -> now++ }
  :: now < TICKS
  od
}

// Searched with weak fairness.
#define OVERDUE(key) (wanted[key] != 0 && wanted[key] <= now)
ltl due_keys_become_ready { [] <> (!OVERDUE(0) && !OVERDUE(1)) }
