// The index of engine/index, with its hazard pointers, against adds and Sweeper::relocate. There is
// one directory entry, a segment is one line, and all keys have the same hash. A line is matched in
// one step, since its slots fill in order and are written once. Freed memory is used again at once.
//
// Sizes: CALLERS threads add up to CALLS times each, among KEYS keys. Key 0 begins in the state
// FIRST. The sweeper sweeps or relocates up to SWEEPS times, and up to RUNS runs make a key idle.
// Up to DETOURS adds find the segment crowded, or their idle key under another tenant.
#include "check.pml"

#define SLOTS 3
#define RECORDS 7
#define SEGMENTS 5
#define THREADS (CALLERS + 1)

// A KeyState. A relocated one has its link in the low bits.
#define ABSENT 0
#define IDLE 1
#define DELAYED 2
#define READY 3
#define RELOCATED 8
#define IN_INDEX(state) ((state) != ABSENT && (state) < RELOCATED)

// Segment 0 is Segment::empty().
#define FROZEN 15
#define SLOT(segment, place) slots[(segment) * SLOTS + (place)]
#define IS_HANDLE(slot) ((slot) != 0 && (slot) != FROZEN)
#if FIRST == ABSENT
byte slots[(SEGMENTS + 1) * SLOTS] = { FROZEN, 0 };
byte current, used_records, used_segments = 1;
#else
byte slots[(SEGMENTS + 1) * SLOTS] = { FROZEN, 0, 0, 1, 0 };
byte current = 1, used_records = 2, used_segments = 3;
#endif


byte states[RECORDS + 1] = { ABSENT, FIRST, ABSENT };
byte keys[RECORDS + 1];

byte record_hazards[THREADS], segment_hazards[THREADS];
byte detours, runs, finished;

// Only for the checks: the state that the calls so far have given each key.
byte expected[2] = { FIRST, ABSENT };
hidden byte i, k, n, handle, holder;
hidden byte pool_is_large_enough, no_freed_record_is_read, no_freed_segment_is_read;
hidden byte key_has_one_record, no_add_is_lost, nothing_is_freed_twice;

#define READ_RECORD(record) CHECK(no_freed_record_is_read, HAS(used_records, record))
#define READ_SEGMENT CHECK(no_freed_segment_is_read, HAS(used_segments, segment))

// Sets `holder` to the record that a lookup would find now, or 0.
inline find_holder(wanted) {
  holder = 0;
  for (i : 0 .. SLOTS - 1) {
    handle = SLOT(current, i);
    if
    :: IS_HANDLE(handle) ->
       READ_RECORD(handle);
       handle = (states[handle] >= RELOCATED -> states[handle] - RELOCATED : handle);
       READ_RECORD(handle);
       if
       :: IN_INDEX(states[handle]) && keys[handle] == wanted ->
          CHECK(key_has_one_record, holder == 0);
          holder = handle
       :: else
       fi
    :: else
    fi
  }
  skip
}

inline check_index() {
  for (k : 0 .. KEYS - 1) {
    find_holder(k);
    CHECK(no_add_is_lost, MAX(states[holder], IDLE) == MAX(expected[k], IDLE))
  }
  skip
}

// Sets `n` to the lowest free member.
inline allocate(used, last) {
  n = 1;
  do
  :: HAS(used, n) -> n++
  :: else -> break
  od;
  CHECK(pool_is_large_enough, n <= last);
  used = used | BIT(n)
}

// RecordStore::free
inline free_record(which) {
  CHECK(nothing_is_freed_twice, HAS(used_records, which));
  used_records = used_records & ~BIT(which);
  states[which] = ABSENT;
  keys[which] = 0
}

// The end of a call, after which its hazard pointers do not count.
inline unpin() {
  record_hazards[_pid] = 0; segment_hazards[_pid] = 0;
  segment = 0; record = 0; state = 0; place = 0; vacancy = 0
}

// IndexClient::free_unless
inline free_unless_held() {
  for (n : 1 .. RECORDS) {
    if
    :: HAS(retired_records & ~held_records, n) -> free_record(n)
    :: HAS(retired_records & held_records, n) -> REACHED("a hazard pointer keeps a record\n")
    :: else
    fi;
    if
    :: HAS(retired_segments & ~held_segments, n) ->
       used_segments = used_segments & ~BIT(n);
       for (i : 0 .. SLOTS - 1) { SLOT(n, i) = 0 }
    :: HAS(retired_segments & held_segments, n) -> REACHED("a hazard pointer keeps a segment\n")
    :: else
    fi
  }
  retired_records = retired_records & held_records;
  retired_segments = retired_segments & held_segments;
  held_records = 0; held_segments = 0; place = 0;
  check_index()
}

// IndexClient::step. The lists are sets, and `held` is the scan's filter.
inline reclaim() {
  d_step { unpin(); place = (_pid == 0) };
  do
  :: d_step { (retired_records | retired_segments) != 0 && place < THREADS ->
       held_segments = held_segments | BIT(segment_hazards[place])
     };
     d_step {
       held_records = held_records | BIT(record_hazards[place]);
       place = place + (place + 1 == _pid -> 2 : 1)
     }
  :: d_step { (retired_records | retired_segments) == 0 || place >= THREADS -> free_unless_held() };
     break
  od
}

// Index::protect_segment
inline protect_segment() {
  do
  :: segment = current;
     segment_hazards[_pid] = segment;
     if
     :: segment == current -> break
     :: else
     fi
  od
}

// SlotLine::match. `vacancy` is SLOTS in a full segment.
inline match() {
  READ_SEGMENT;
  vacancy = 0;
  do
  :: vacancy < SLOTS && IS_HANDLE(SLOT(segment, vacancy)) -> vacancy++
  :: else -> break
  od;
  skip
}

inline begin_probe() {
  protect_segment();
  atomic { record = 0; d_step { match(); place = 0 } }
}

// Index::probe, until no rebuild gets in the way. `record` is 0 if the key is absent.
inline find() {
  begin_probe();
  do
  :: place == vacancy -> break
  :: d_step { place != vacancy ->
       if
       :: record == 0 -> READ_SEGMENT; record = SLOT(segment, place)
       :: else
       fi;
       record_hazards[_pid] = record
     };
     if
     :: segment != current -> begin_probe()
     :: segment == current ->
        state = states[record];
        if
        :: d_step { state >= RELOCATED ->
             REACHED("a lookup follows a relocated record\n");
             record = state - RELOCATED; state = 0
           }
        :: d_step { IN_INDEX(state) && keys[record] == key -> READ_RECORD(record) }; break
        :: d_step { state == ABSENT || (IN_INDEX(state) && keys[record] != key) ->
             READ_RECORD(record);
             record = 0; state = 0; place++
           }
        fi
     fi
  od
}

// Rebuild::leave_out_evicted, which has no hazard pointer on the records.
inline leave_out_evicted() {
  do
  :: place == vacancy -> break
  :: d_step { place != vacancy ->
       record = kept[place];
       state = states[record];
       if
       :: record == 1 && FIRST != ABSENT && keys[record] != 0 ->
          REACHED("a late rebuild reads a record that another key has taken over\n")
       :: else
       fi
     };
     d_step {
       if
       :: state == IDLE && states[record] == IDLE ->
          states[record] = ABSENT; state = ABSENT; check_index()
       :: state == IDLE && states[record] != IDLE -> REACHED("an eviction loses its race\n")
       :: else
       fi;
       if
       :: IN_INDEX(state)
       :: else ->
          kept[place] = (state >= RELOCATED -> state - RELOCATED : 0);
          dropped = dropped | BIT(record)
       fi;
       record = 0; state = 0; place++
     }
  od
}

// Segment::make and Rebuild::publish
inline publish(sweeps) {
  if
  :: segment != current -> REACHED("a rebuild loses to a helper\n"); dropped = 0
  :: segment == current ->
     if
     :: sweeps && (kept[0] | kept[1] | kept[2]) == 0 ->
        REACHED("a sweep empties the index\n");
        n = 0
     :: else -> allocate(used_segments, SEGMENTS)
     fi;
     k = 0;
     for (i : 0 .. SLOTS - 1) {
       if
       :: kept[i] != 0 -> SLOT(n, k) = kept[i]; k++
       :: else
       fi
     }
     current = n;
     retired_segments = (retired_segments | BIT(segment)) & ~1;
     check_index()
  fi;
  kept[0] = 0; kept[1] = 0; kept[2] = 0; place = 0; vacancy = 0
}

// Rebuild::run. An add's rebuild may read no record, unless it needs the room.
inline rebuild(sweeps) {
  d_step {  // Segment::freeze
    match();
    if
    :: vacancy < SLOTS -> SLOT(segment, vacancy) = FROZEN
    :: else
    fi;
    place = 0; record = 0; state = 0
  };
  if
  :: d_step { segment != current -> READ_SEGMENT }
  :: d_step { segment == current ->
       for (i : 0 .. SLOTS - 1) { kept[i] = (i < vacancy -> SLOT(segment, i) : 0) }
       skip
     };
     if
     :: leave_out_evicted()
     :: !sweeps && vacancy < SLOTS
     fi;
     atomic { record = 0; d_step { publish(sweeps) } };
     d_step {  // IndexClient::retire, which overwrites a relocated record's link.
       for (n : 1 .. RECORDS) {
         states[n] = (HAS(dropped, n) -> states[n] & RELOCATED : states[n])
       }
       retired_records = retired_records | dropped;
       dropped = 0
     };
     reclaim()
  fi
}

#define THREAD_VARIABLES \
  byte key, segment, place, vacancy, record, state, fresh, kept[SLOTS], dropped; \
  byte retired_records, retired_segments, held_records, held_segments

#define HAS_SLOT \
  (SLOT(segment, 0) == record || SLOT(segment, 1) == record || SLOT(segment, 2) == record)

// Sweeper::sweep_keys, for key 0.
active proctype sweeper() {
  THREAD_VARIABLES;
  byte sweeps_made;

  do
  :: d_step { sweeps_made < SWEEPS -> sweeps_made++ };
     if
     :: FIRST == DELAYED ->
        find();
        if
        :: record != 0 && state == DELAYED -> protect_segment()  // Index::has_slot
        :: else
        fi;
        if
        :: d_step { record != 0 && state == DELAYED && HAS_SLOT ->
             READ_RECORD(record);
             allocate(used_records, RECORDS);
             fresh = n; keys[fresh] = keys[record]; states[fresh] = state
           };
           d_step {
             if
             :: states[record] == state -> states[record] = RELOCATED + fresh
             :: else -> REACHED("a relocation loses to an add\n"); free_record(fresh)
             fi;
             fresh = 0;
             check_index()
           }
        :: record == 0 || state != DELAYED || !HAS_SLOT
        fi
     :: else
     fi;
     protect_segment();
     if
     :: segment != 0 -> rebuild(true)
     :: else
     fi;
     atomic { unpin() }
  :: sweeps_made == SWEEPS -> break
  od;
  finished++
}

// add_key. Its commit reads the record after the swap.
active [CALLERS] proctype caller() {
  THREAD_VARIABLES;
  byte calls;

  do
  :: atomic { calls < CALLS -> calls++; if :: key = 0 :: key = KEYS - 1 fi };
     do
     :: find();
        if
        :: d_step { record != 0 && state == IDLE && detours < DETOURS ->
             REACHED("an add evicts the record of another tenant\n");
             detours++;
             states[record] = (states[record] == IDLE -> ABSENT : states[record])
           }
        :: d_step { record != 0 && states[record] == state ->
             states[record] = READY; expected[key] = READY; check_index()
           };
           break
        :: record != 0 && states[record] != state
        :: d_step { record == 0 ->  // Index::insert
             if
             :: fresh == 0 -> allocate(used_records, RECORDS); fresh = n; keys[fresh] = key
             :: else
             fi;
             states[fresh] = READY;
             record_hazards[_pid] = fresh
           };
           if
           :: d_step { vacancy < SLOTS && SLOT(segment, vacancy) == 0 ->
                READ_SEGMENT;
                SLOT(segment, vacancy) = fresh; expected[key] = READY; record = fresh; fresh = 0;
                check_index()
              };
              break
           :: d_step { vacancy < SLOTS && IS_HANDLE(SLOT(segment, vacancy)) ->
                READ_SEGMENT; REACHED("an insert loses its slot\n")
              }
           :: if
              :: d_step { vacancy < SLOTS && SLOT(segment, vacancy) == FROZEN ->
                   REACHED("an insert meets a frozen slot\n")
                 }
              :: vacancy == SLOTS
              :: d_step { detours < DETOURS -> detours++ }
              fi;
              if  // Index::make_room
              :: segment == current -> rebuild(false)
              :: else
              fi
           fi
        fi
     od;
     atomic {
       READ_RECORD(record);
       if
       :: fresh != 0 -> free_record(fresh)
       :: else
       fi;
       fresh = 0; key = 0;
       unpin()
     }
  :: calls == CALLS -> break
  od;
  finished++
}

// A run of key 0, from its start to its end. It needs no lookup.
active proctype runner() {
  do
  :: d_step { runs < RUNS && expected[0] == READY ->
       find_holder(0); states[holder] = IDLE; expected[0] = IDLE; runs++
     }
  od
}

// Searched with no fairness, so no call can be waiting for another thread.
ltl lock_free { <> (finished == THREADS) }
