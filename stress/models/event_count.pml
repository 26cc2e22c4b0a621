// EventCount, from engine/base/event_count.hpp, over the kernel's futex. Only processes 0 to 2 may
// wait. A CAS loop is one step, since it changes nothing until it succeeds. The model that includes
// this defines MOST_WOKEN.

#define EVERYBODY 7

// The fields of the word. The epoch is only ever compared, so in its place is the set of threads
// whose copy of it is still right.
byte waiters, woken;
bool undelivered;
byte epoch_known_to;

byte asleep;  // The kernel's: the threads in futex_wait.
hidden byte waiters_are_counted;

// EventCount::Wait::Wait
inline begin_wait() { d_step { waiters++; epoch_known_to = epoch_known_to | BIT(_pid) } }

// EventCount::Wait::~Wait
inline end_wait() {
  d_step {
    if
    :: woken != 0 -> woken--
    :: else -> CHECK(waiters_are_counted, waiters != 0); waiters--
    fi;
    epoch_known_to = epoch_known_to & ~BIT(_pid)
  }
}

// EventCount::Wait::sleep
inline sleep(past_deadline) {
  asleep = asleep | (epoch_known_to & BIT(_pid));
  d_step { !HAS(asleep, _pid) || past_deadline -> asleep = asleep & ~BIT(_pid) }
}

// seam::futex_wake. The kernel chooses whom.
inline futex_wake() {
  atomic {
    do
    :: to_wake != 0 && HAS(asleep, 0) -> asleep = asleep & ~BIT(0); to_wake--
    :: to_wake != 0 && HAS(asleep, 1) -> asleep = asleep & ~BIT(1); to_wake--
    :: to_wake != 0 && HAS(asleep, 2) -> asleep = asleep & ~BIT(2); to_wake--
    :: else -> break
    od;
    to_wake = 0
  }
}

#define ROOM(most_woken) (most_woken - MIN(most_woken, woken))

// EventCount::wake
inline wake(count, most_woken) {
  if
  :: d_step { ROOM(most_woken) == 0 && !undelivered -> REACHED("a notify meets the limit\n") }
  :: d_step { ROOM(most_woken) != 0 || undelivered ->
       to_wake = MIN(MIN(waiters, count), ROOM(most_woken));
       waiters = waiters - to_wake;
       woken = woken + to_wake;
       epoch_known_to = (to_wake != 0 -> 0 : epoch_known_to) | BIT(_pid);
       if
       :: undelivered -> to_wake = woken; REACHED("a notify delivers the wake of another\n")
       :: else -> undelivered = to_wake != 0
       fi;
       to_wake = (count == EVERYBODY -> EVERYBODY : to_wake)
     };
     futex_wake();
     d_step {
       undelivered = undelivered && !HAS(epoch_known_to, _pid);
       epoch_known_to = epoch_known_to & ~BIT(_pid)
     }
  fi
}

// EventCount::has_waiters
#define HAS_WAITERS (waiters != 0 || undelivered)

// EventCount::notify
inline notify() {
  if
  :: HAS_WAITERS -> wake(1, MOST_WOKEN)
  :: else
  fi
}

// EventCount::notify_all
inline notify_all() {
  if
  :: waiters != 0 || woken != 0 -> wake(EVERYBODY, EVERYBODY)
  :: else
  fi
}
