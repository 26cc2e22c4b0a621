// An add that merges with a fence and a load, Record::confirm, under store buffers. Each caller
// writes a word of its own and then adds the key, and each run reads all of those words.
//
// Sizes: CALLERS threads, 2 or 3, add ADDS times each.
#include "check.pml"

#define WORDS CALLERS
#define BUFFERS CALLERS
#include "store_buffers.pml"

// The KeyState. Only swaps change it, so it is never in a buffer.
#define DIRTY 1
#define RUNNING 2
byte state;

// Only for the checks: what each caller wrote before its last add, and what the last run read.
byte added[CALLERS], seen[CALLERS];
hidden byte i, run_sees_the_callers_write;

inline check_if_idle() {
  for (i : 0 .. CALLERS - 1) {
    CHECK(run_sees_the_callers_write, state != 0 || seen[i] >= added[i])
  }
  skip
}

// add_key
active [CALLERS] proctype caller() {
  byte found;

  do
  :: added[_pid] < ADDS ->
     store(_pid, added[_pid] + 1);
     do
     :: found = state;
        if
        :: found & DIRTY ->
           DRAINED;  // Record::confirm
           if
           :: d_step { state == found ->
                REACHED("an add merges and writes nothing\n");
                added[_pid]++; found = 0
              };
              break
           :: d_step { state != found -> REACHED("a run starts before an add's second load\n") }
           fi
        :: d_step { !(found & DIRTY) && DRAINED && state == found ->
             state = found | DIRTY; added[_pid]++; found = 0
           };
           break
        :: !(found & DIRTY) && DRAINED && state != found
        fi
     od
  :: else -> break
  od
}

active proctype worker() {
  byte word;

  do
  :: d_step { state == DIRTY -> state = RUNNING };
     do
     :: d_step { word < CALLERS -> seen[word] = memory[word]; word++ }
     :: d_step { word == CALLERS -> word = 0; state = state & ~RUNNING; check_if_idle() }; break
     od
  od
}

active proctype processors() { drain_buffers() }

ltl last_write_is_seen { <> [] (seen[0] == ADDS && seen[1] == ADDS && seen[CALLERS - 1] == ADDS) }
