// EventCount, from engine/base/event_count.hpp, over the kernel's futex. Only processes 0 to 2 may
// wait. A CAS loop is one step, since it changes nothing until it succeeds.

#define EVERYBODY 7

// The fields of the word. The epoch is only ever compared, so in its place is the set of threads
// whose copy of it is still right.
byte waiters, woken;
bool undelivered;
byte epoch_known_to;

byte asleep;  // The kernel's: the threads in futex_wait.
hidden byte waiters_are_counted;

// EventCount::Wait::Wait
inline begin_wait() { atomic { waiters++; epoch_known_to = epoch_known_to | BIT(_pid) } }

// EventCount::Wait::~Wait
inline end_wait() {
  atomic {
    if
    :: woken != 0 -> woken--
    :: else -> CHECK(waiters_are_counted, waiters != 0); waiters--
    fi;
    epoch_known_to = epoch_known_to & ~BIT(_pid)
  }
}

// EventCount::Wait::sleep. A spurious wake is a return at once: until then, nobody can tell that
// thread from one that has yet to call. Nothing forces one, so none can hide a lost wake.
inline sleep(past_deadline) {
  if
  :: atomic { HAS(epoch_known_to, _pid) -> asleep = asleep | BIT(_pid) };
     atomic { !HAS(asleep, _pid) || past_deadline -> asleep = asleep & ~BIT(_pid) }
  :: skip
  fi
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

// EventCount::wake
inline wake(count) {
  atomic {
    to_wake = MIN(waiters, count);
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
  atomic {
    undelivered = undelivered && !HAS(epoch_known_to, _pid);
    epoch_known_to = epoch_known_to & ~BIT(_pid)
  }
}

// EventCount::needs_notify
#define NEEDS_NOTIFY (waiters != 0 || undelivered)

// EventCount::notify
inline notify() {
  if
  :: NEEDS_NOTIFY -> wake(1)
  :: else
  fi
}

// EventCount::notify_all
inline notify_all() {
  if
  :: waiters != 0 || woken != 0 -> wake(EVERYBODY)
  :: else
  fi
}
