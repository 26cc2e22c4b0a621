// Epochs, as in engine/memory/memory.hpp and .cpp. A list of garbage is a set of segments, and
// every thread has joined. The model that includes this supplies THREADS and reclaim_one().

byte epoch = 1;
byte pins[THREADS];
byte incoming;
byte collector;  // Its holder's _pid plus 1. It owns the variables below.
byte waiting, waiting_epoch, safe;

// Memory::pin, for a thread that is `about_to`.
inline pin(about_to) {
  atomic { about_to -> seen = epoch };
  atomic { pins[_pid] = seen; seen = 0 }
}

// Guard::retire. The loop in Memory::retire changes nothing until its CAS succeeds.
inline retire(segment) {
  atomic { incoming = incoming | BIT(segment - 1); retired = true; segment = 0 }
}

#define COLLECTING (collector == _pid + 1)
#define NONE_WAITING (COLLECTING && safe == 0 && waiting == 0)
#define IN_GRACE (COLLECTING && safe == 0 && waiting != 0)
// Memory::began_before
#define BEGAN_BEFORE(thread) (pins[thread] != 0 && pins[thread] < waiting_epoch)

// Memory::collect, with budget to spare. A segment is freed at the unlock, the earliest that it
// can be.
inline collect() {
  do
  :: collector != 0 && !COLLECTING -> break
  :: atomic { collector == 0 -> collector = _pid + 1 }
  :: atomic { NONE_WAITING && incoming == 0 -> collector = 0 }; break
  :: atomic { NONE_WAITING && incoming != 0 -> waiting = incoming; incoming = 0 };
     atomic { epoch++; waiting_epoch = epoch }
  // Memory::grace_has_passed
  :: atomic { IN_GRACE && BEGAN_BEFORE(at) -> at = 0; collector = 0 }; break
  :: atomic { IN_GRACE && !BEGAN_BEFORE(at) ->
       at++;
       if
       :: at == THREADS -> at = 0; safe = waiting; waiting = 0; waiting_epoch = 0
       :: else
       fi
     }
  :: atomic { COLLECTING && safe != 0 -> collector = 0; reclaim_one() }
  od
}

// Guard::~Guard, with pay_for_garbage.
inline end_guard() {
  if
  :: atomic { retired -> retired = false };
     collect();
     pins[_pid] = 0
  :: atomic { !retired -> pins[_pid] = 0 }
  fi
}
