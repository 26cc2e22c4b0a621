// The hand-off of timers: add_after and cancel, against Housekeeper::run, Timers and TimerInboxes.
// Time is in whole ticks, and a wheel is a set of timers. The sweeper's rounds are left out but for
// the refill that they may start, and so are the other alarms, whose rings would hide a lost one.
//
// Sizes: CALLERS threads make up to CALLS calls each on KEYS keys, over TICKS ticks. Up to FAILURES
// posts find no memory, and stale timers start up to REFILLS refills.
#include "check.pml"

#define MOST_WOKEN EVERYBODY
#include "event_count.pml"

#define NEVER 255
#define BATCH 1  // The timers that one take() gives.
#define TIMERS_PER_TURN 2
byte now;

// KeyState::deadline of each key.
byte deadlines[2];

// A timer is a number, and the lower is the earlier.
#define TIMER(key, deadline) (((deadline) - 1) * KEYS + (key))
#define KEY_OF(timer) ((timer) % KEYS)
#define DEADLINE_OF(timer) ((timer) / KEYS + 1)
#define DUE_BY(tick) (BIT((tick) * KEYS) - 1)

// An inbox has the number of its caller's process, from 1.
chan inboxes[CALLERS + 1] = [CALLS] of { byte };
bool listed[CALLERS + 1];
byte next_inboxes[CALLERS + 1], stack;

byte next_look = NEVER, next_repair;
bool missing_timers;
byte failures, refills;

// Only for the checks: the earliest tick that was asked for since a key's last cancel or firing.
byte wanted[2];
hidden byte earliest, posted_timer, cancelled_timer_never_fires, never_early, inbox_is_listed_once;

// TimerInboxes::list
inline list(which) {
  d_step {
    CHECK(inbox_is_listed_once, stack != which && next_inboxes[stack] != which);
    next_inboxes[which] = stack;
    stack = which
  }
}

inline find_earliest(timers) {
  earliest = 0;
  do
  :: timers != 0 && !HAS(timers, earliest) -> earliest++
  :: else -> break
  od
}

// Wheel::advance, with Timers::Host::fire_one.
inline advance(timers) {
  do
  :: d_step { timers & DUE_BY(time) ->
       find_earliest(timers);
       timers = timers & ~BIT(earliest);
       if
       :: deadlines[KEY_OF(earliest)] == DEADLINE_OF(earliest) ->
          REACHED("a timer fires\n");
          CHECK(cancelled_timer_never_fires, wanted[KEY_OF(earliest)] != 0);
          CHECK(never_early, now >= wanted[KEY_OF(earliest)]);
          deadlines[KEY_OF(earliest)] = 0;
          wanted[KEY_OF(earliest)] = 0
       :: else -> REACHED("a stale timer is skipped\n")
       fi
     }
  :: !(timers & DUE_BY(time)) -> break
  od
}

inline file_one(which) {
  inboxes[which] ? posted_timer;
  wheel = wheel | BIT(posted_timer);
  filed++
}

// Timers::file_posted, with TimerInboxes::take.
inline file_posted() {
  do
  :: d_step { filed == TIMERS_PER_TURN -> more = true }; break
  :: d_step { filed < TIMERS_PER_TURN && left_in_unlisted != 0 ->
       file_one(inbox);
       left_in_unlisted--;
       inbox = (left_in_unlisted != 0 -> inbox : 0)
     }
  :: filed < TIMERS_PER_TURN && left_in_unlisted == 0 ->
     if
     :: in_hand == 0 && stack == 0 -> break
     :: d_step { in_hand == 0 && stack != 0 -> in_hand = stack; stack = 0 }
     :: in_hand != 0
     fi;
     d_step { inbox = in_hand; in_hand = next_inboxes[inbox]; next_inboxes[inbox] = 0 };
     if
     :: d_step { len(inboxes[inbox]) > BATCH -> REACHED("a long inbox is listed again\n") };
        list(inbox);
        d_step { file_one(inbox); inbox = 0 }
     :: len(inboxes[inbox]) <= BATCH ->
        listed[inbox] = false;
        d_step {
          left_in_unlisted = len(inboxes[inbox]);
          if
          :: left_in_unlisted == 0 -> REACHED("a listed inbox is empty\n"); inbox = 0
          :: else
          fi
        }
     fi
  od
}

#define REFILLING (cursor != KEYS)

// Timers::refill
inline refill() { old_wheel = wheel; wheel = 0; cursor = 0 }

// Housekeeper::run. It is process 0.
active proctype housekeeper() {
  byte time, planned_look, wake_at, filed, in_hand, inbox, left_in_unlisted;
  byte wheel, old_wheel, cursor = KEYS;
  bool more;

  do
  :: begin_wait();
     d_step { time = now; planned_look = time + 2 };
     next_look = planned_look;

     if  // Housekeeper::repair
     :: d_step { time >= next_repair && !REFILLING && missing_timers ->
          REACHED("a repair refills the wheel\n");
          next_repair = time + 1; missing_timers = false;
          refill()
        }
     :: time < next_repair || REFILLING || !missing_timers
     fi;

     file_posted();  // Timers::turn
     atomic {
       filed = 0;
       if
       :: refills < REFILLS && !REFILLING && wheel != 0 -> refills++; refill()
       :: skip
       fi
     };
     d_step {  // Timers::refill_some
       if
       :: REFILLING ->
          wheel = wheel | (deadlines[cursor] != 0 -> BIT(TIMER(cursor, deadlines[cursor])) : 0);
          cursor++;
          old_wheel = (REFILLING -> old_wheel : 0)
       :: else
       fi
     };
     advance(old_wheel);
     advance(wheel);

     if
     :: more || REFILLING
     :: d_step { !more && !REFILLING ->  // Housekeeper::next_due
          find_earliest(wheel);
          wake_at = (wheel != 0 -> DEADLINE_OF(earliest) : NEVER);
          wake_at = (missing_timers -> MIN(wake_at, next_repair) : wake_at);
          time = 0
        };
        next_look = wake_at;
        d_step { wake_at = (stack != 0 -> MIN(wake_at, planned_look) : wake_at); planned_look = 0 };
        sleep(now >= wake_at)
     fi;
     atomic { end_wait(); time = 0; planned_look = 0; wake_at = 0; more = false }
  od
}

// QueueState::post, with TimerInboxes::post and Wakeup::note_timer.
inline post() {
  if
  :: inboxes[_pid] ! TIMER(key, deadline);
     if
     :: d_step { !listed[_pid] -> listed[_pid] = true }; list(_pid)
     :: listed[_pid]
     fi;
     if
     :: deadline < next_look -> notify()
     :: d_step { deadline >= next_look -> REACHED("a post rings no bell\n") }
     fi
  :: d_step { failures < FAILURES -> failures++ };
     if  // RepairFlag::raise
     :: d_step { !missing_timers -> missing_timers = true }; notify()
     :: missing_timers
     fi
  fi
}

// A deadline may have passed already, since the call read the clock at some time before.
active [CALLERS] proctype caller() {
  byte calls, key, deadline, to_wake;

  do
  :: atomic { calls < CALLS ->
       calls++;
       select(key : 0 .. KEYS - 1);
       select(deadline : 0 .. TICKS);
       if
       :: deadline == 0 -> deadlines[key] = 0; wanted[key] = 0  // A cancel.
       :: deadline != 0 && (deadlines[key] == 0 || deadline < deadlines[key]) ->
          deadlines[key] = deadline;
          wanted[key] = (wanted[key] == 0 -> deadline : MIN(wanted[key], deadline))
       :: else -> deadline = 0
       fi
     };
     if
     :: deadline != 0 -> post()
     :: else
     fi;
     atomic { key = 0; deadline = 0 }
  :: calls = 0; break
  od
}

// Time may stop at any tick, so a timer that fires late counts as one that never does.
active proctype clock() {
  do
  :: d_step { now < TICKS -> now++ }
  :: break
  od
}

// Only the pause between two repairs may keep a key waiting past its deadline.
#define IS_DUE(key) (deadlines[key] != 0 && deadlines[key] <= now)
#define REPAIR_IS_PAUSED (missing_timers && now < next_repair)
ltl due_keys_become_ready { [] <> (!(IS_DUE(0) || IS_DUE(1)) || REPAIR_IS_PAUSED) }
