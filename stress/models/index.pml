// The index of engine/index/index.hpp and index.cpp: one directory entry, whose keys all collide.
// Callers add keys and run them, and so grow the segment, while the housekeeper evicts and frees.
// Splitting into branches, calls that only read, the keys' storage and lack of memory are left out.
//
// Sizes: CALLERS threads make CALLS calls each on KEYS keys, beside SWEEPS sweeps. Without EPOCHS,
// nobody pins, and a segment goes once no thread reads it. That leaves room for more threads.
#include "check.pml"

#if SWEEPS
#define SWEEPERS 1
#else
#define SWEEPERS 0
#endif
#define THREADS (CALLERS + SWEEPERS)
#define SEGMENTS 8
// A segment grows by one slot, where the real one doubles. Index::size_bits_for leaves room too.
#define SIZE_FOR(survivors) ((survivors) + 1)
#define MAX_SLOTS (KEYS + 1)

// KeyState. READY stands for every state but idle.
#define IDLE 0
#define FROZEN 1
#define READY 2

mtype = { shrink, fit, enlarge };

// Segments count from 1, as keys do. One of size 0 is free, and is the next to be used again.
byte entry;
byte sizes[SEGMENTS];
byte slots[SEGMENTS * MAX_SLOTS];
#define SIZE(segment) sizes[(segment) - 1]
#define SLOT(segment, n) slots[((segment) - 1) * MAX_SLOTS + (n)]
#define ID(segment, n) (SLOT(segment, n) >> 2)
#define WORD(segment, n) (SLOT(segment, n) & 3)

// The segment that each thread is reading, or 0. Others look at it only for a check.
byte refs[THREADS];
#define ref refs[_pid]

// Only for the checks.
byte owed;                // The keys with an add that no run has followed.
byte must_find[THREADS];  // A key that has been owed a run since this thread's call began.
byte finished;
hidden byte i, j, count, made;
hidden byte key_has_one_slot, no_add_is_lost, no_freed_segment_is_read, copied_words_are_final,
            model_has_room;

// The published segment is the truth: it has each key once at most, and ready if it is owed a run.
inline check_published() {
  for (j : 1 .. KEYS) {
    count = 0;
    made = IDLE;
    for (i : 0 .. MAX_SLOTS - 1) {
      if
      :: entry != 0 && ID(entry, i) == j -> count++; made = WORD(entry, i) & READY
      :: else
      fi
    }
    CHECK(key_has_one_slot, count <= 1);
    CHECK(no_add_is_lost, (made == READY) == HAS(owed, j))
  }
}

inline count_readers(segment) {
  count = 0;
  for (i : 0 .. THREADS - 1) { count = count + (refs[i] == segment) }
}

inline free_segment(segment) {
  for (i : 0 .. MAX_SLOTS - 1) { SLOT(segment, i) = 0 }
  SIZE(segment) = 0
}

#if EPOCHS
// The Reclaim of Index::Segment, for the first that is safe.
inline reclaim_one() {
  d_step {
    j = 1;
    do
    :: HAS(safe, j - 1) -> break
    :: else -> j++
    od;
    REACHED("an epoch frees a segment\n");
    count_readers(j);
    CHECK(no_freed_segment_is_read, count == 0 && entry != j);
    safe = safe & ~BIT(j - 1);
    free_segment(j)
  }
}

#include "memory.pml"
#else
inline retire(segment) {
  d_step {
    segment = 0;
    for (j : 1 .. SEGMENTS) {
      count_readers(j);
      if
      :: count == 0 && entry != j -> free_segment(j)
      :: else
      fi
    }
    skip
  }
}
#endif

// Index::Successor::make_segment
inline make_segment(size) {
  made = 1;
  do
  :: made < SEGMENTS && SIZE(made) != 0 -> made++
  :: else -> break
  od;
  CHECK(model_has_room, SIZE(made) == 0 && size <= MAX_SLOTS);
  SIZE(made) = size
}

// The rest of Index::rebuild, with Successor::build_segment and publish. They are one step, since
// the successor is private until the CAS, and the words that it is copied from no longer change.
inline publish_successor() {
  d_step {
    count = 0;
    for (i : 0 .. SIZE(ref) - 1) {
      CHECK(copied_words_are_final, WORD(ref, i) & FROZEN);
      count = count + (WORD(ref, i) != FROZEN)
    }
    if
    :: purpose == shrink -> j = MIN(SIZE_FOR(count), SIZE(ref))
    :: else -> j = MAX(SIZE_FOR(count), SIZE(ref) + (purpose == enlarge))
    fi;
    if
    :: purpose == shrink && count == 0 -> made = 0; REACHED("a sweep empties the entry\n")
    :: else -> make_segment(j)
    fi;
    j = 0;
    for (i : 0 .. SIZE(ref) - 1) {
      if
      :: WORD(ref, i) != FROZEN -> SLOT(made, j) = SLOT(ref, i) & ~FROZEN; j++
      :: else
      fi
    }
    entry = made;
    purpose = 0;
    check_published();
    skip
  }
}

// Index::rebuild
inline rebuild() {
  do
  :: atomic { at < SIZE(ref) -> SLOT(ref, at) = SLOT(ref, at) | FROZEN; at++ }
  :: atomic { at == SIZE(ref) && entry != ref ->
       REACHED("a rebuilder loses the race\n");
       at = 0; ref = 0; purpose = 0
     };
     break
  :: atomic { at == SIZE(ref) && entry == ref -> at = 0; publish_successor() };
     retire(ref);
     break
  od
}

// Index::help. Slots fill in order, so the last one tells whether all are occupied.
inline help() {
  ref = entry;
  if
  :: atomic { ref == 0 || !(WORD(ref, 0) & FROZEN) -> ref = 0 }
  :: ref != 0 && (WORD(ref, 0) & FROZEN) ->
     atomic {
       if
       :: set_back && ID(ref, SIZE(ref) - 1) != 0 ->
          purpose = enlarge;
          REACHED("a call that was set back enlarges\n")
       :: else -> purpose = fit
       fi
     };
     rebuild()
  fi
}

// The next slot of a probe. Where a CAS follows a load, the step is the last of those: a CAS that
// fails is just another load.
#define IN_SEGMENT (ref != 0 && at < SIZE(ref))
#define AT_VACANCY (IN_SEGMENT && ID(ref, at) == 0)
#define AT_KEY (IN_SEGMENT && ID(ref, at) == key)
#define AT_OTHER_KEY (IN_SEGMENT && ID(ref, at) != 0 && ID(ref, at) != key)

// Slot::try_occupy
inline occupy() {
  d_step {
    SLOT(ref, at) = key << 2 | WORD(ref, at);
    if
    :: entry != ref -> REACHED("a key goes into a segment that was replaced\n")
    :: else
    fi;
    check_published();
    skip
  }
}

inline end_call() { key = 0; ref = 0; at = 0; adds = false; set_back = false; enlarges = false }

// The CAS on the word, which is where a call takes effect. A run starts and ends in one.
inline swap_word() {
  d_step {
    SLOT(ref, at) = (SLOT(ref, at) & ~READY) | (adds -> READY : IDLE);
    owed = (adds -> owed | BIT(key) : owed & ~BIT(key));
    for (i : 0 .. THREADS - 1) { must_find[i] = (HAS(owed, must_find[i]) -> must_find[i] : 0) }
    check_published();
    end_call()
  }
}

// Engine::add_quickly, after the pin. It may fall back at any step, and then leaves `key` alone.
inline add_quickly() {
  if
  :: atomic { entry != home -> home = 0 }  // Index::glance
  :: atomic { entry == home -> ref = home; home = 0 };
     do  // Index::scan
     :: atomic { AT_OTHER_KEY -> at++ }
     :: atomic { AT_VACANCY -> occupy() }
     :: atomic { AT_KEY && !(WORD(ref, at) & FROZEN) ->  // Slot::try_add
          REACHED("an add takes the short cut\n");
          swap_word()
        };
        break
     :: atomic { ref = 0; at = 0 }; break
     od
  fi;
  pins[_pid] = 0
}

// Index::apply, with find_by_probing, whose own set_back is `enlarges`. An add is an upsert, and a
// run an update. The scan in Index::find stands as a probe that is not crowded, though it reads a
// line's slots in no set order. A probe never wraps round here.
inline apply(about_to) {
  atomic { about_to -> ref = entry };
  do
  :: atomic { AT_OTHER_KEY -> at++ }
  :: atomic { AT_VACANCY && adds -> occupy() }
  :: atomic { AT_KEY && !(WORD(ref, at) & FROZEN) -> swap_word() }; break
  :: atomic { AT_KEY && (WORD(ref, at) & FROZEN) -> ref = 0; at = 0; enlarges = true };
     help();
     atomic { set_back = true; ref = entry }
  :: atomic { !adds && (!IN_SEGMENT || AT_VACANCY) ->
       CHECK(no_add_is_lost, must_find[_pid] == 0);
       end_call()
     };
     break

  // Index::make_room: for no segment, a full one, or one that Index::crowded objects to.
  :: d_step { adds && ref == 0 ->
       if
       :: entry == 0 -> make_segment(SIZE_FOR(0)); entry = made
       :: else
       fi;
       enlarges = true
     };
     ref = entry
  :: atomic { adds && ref != 0 && (!IN_SEGMENT || (AT_VACANCY && at > 0 && !enlarges)) ->
       at = 0; purpose = (enlarges -> enlarge : fit); enlarges = true
     };
     rebuild();
     ref = entry
  od
}

// What the threads find: nothing, or a segment that is full or nearly, with a key idle or ready.
inline choose_start() {
  if
  :: skip
  :: entry = 1;
     if
     :: SIZE(1) = 1
     :: SIZE(1) = 2
     fi;
     if
     :: SLOT(1, 0) = 1 << 2 | IDLE
     :: SLOT(1, 0) = 1 << 2 | READY; owed = BIT(1)
     fi
  fi
}

bool started;

active [CALLERS] proctype caller() {
  byte calls, key, home, at, seen;
  mtype purpose;
  bool adds, set_back, enlarges, retired;

  do
  :: atomic { key == 0 && calls < CALLS ->
       if
       :: !started -> choose_start(); started = true
       :: else
       fi;
       calls++;
       select (key : 1 .. KEYS);
       if
       :: adds = true
       :: EPOCHS -> adds = true; home = entry  // Index::prefetch, before the pin.
       :: must_find[_pid] = (HAS(owed, key) -> key : 0)
       fi
     }
#if EPOCHS
  :: pin(home != 0); add_quickly()
  :: pin(home == 0 && key != 0); apply(true); end_guard()
#else
  :: apply(key != 0)
#endif
  :: atomic { key == 0 && calls == CALLS -> finished = finished | BIT(_pid) }; break
  od
}

#if SWEEPERS
// Index::sweep. What it reads first only spares it some rebuilds.
inline sweep() {
  if
  :: atomic { sweeps < SWEEPS && entry == 0 -> sweeps++ }
  :: atomic { sweeps < SWEEPS && entry != 0 -> sweeps++; ref = entry; purpose = shrink }; rebuild()
  fi
}

// Tidier::sweep and Tidier::collect
active proctype housekeeper() {
  byte sweeps, at, seen;
  mtype purpose;
  bool retired;

  do
#if EPOCHS
  :: pin(sweeps < SWEEPS); sweep(); end_guard(); collect()
#else
  :: sweep()
#endif
  :: atomic { sweeps == SWEEPS -> finished = finished | BIT(_pid) }; break
  od
}
#endif

// Searched with no fairness, so any threads may stop for ever at any step. The others can always
// move, and run out of steps: their calls end.
#define MOVES(thread) (thread >= THREADS || HAS(finished, thread) || enabled(thread))
ltl lock_free { [] (MOVES(0) && MOVES(1) && MOVES(2)) && <> (finished == BIT(THREADS) - 1) }
