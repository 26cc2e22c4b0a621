// The light and the heavy fence under store buffers, in their three uses: a hazard pointer against
// a scan, a Pin against a borrower, and a Pin against shutdown. The light fence is no instruction.
//
// Sizes: CALLERS threads, 1 or 2, make CALLS calls each. One more thread does what USE names.
#include "check.pml"

#define SCAN 0
#define BORROW 1
#define SHUTDOWN 2

#define SEGMENT 0
#define CLOSING 1
#define BORROWED 2  // Of the first caller's pin.
#define COUNT(thread) (3 + (thread))
#define HAZARD(thread) (5 + (thread))
#define WORDS 7
#define BUFFERS (CALLERS + 1)
#include "store_buffers.pml"

#define IS_INSIDE(count) ((count) % 2 != 0)

// Only for the checks.
byte freed_segments, finished;
bool things_are_borrowed, closed;
hidden byte no_freed_segment_is_read, owner_is_kept_out, no_add_after_close;

active [CALLERS] proctype caller() {
  byte count, segment;

  do
  :: d_step { count < 2 * CALLS -> count++; store(COUNT(_pid), count) };  // Pin::try_enter
     if
     :: d_step { _pid == 0 && memory[BORROWED] -> REACHED("a borrowed pin refuses its owner\n") }
     :: USE == BORROW && (_pid != 0 || !memory[BORROWED]) ->
        d_step { CHECK(owner_is_kept_out, _pid != 0 || !things_are_borrowed) }
     :: USE == SHUTDOWN && memory[CLOSING]
     :: USE == SHUTDOWN && !memory[CLOSING] -> d_step { CHECK(no_add_after_close, !closed) }
     :: USE == SCAN ->
        do  // Index::protect_segment
        :: segment = memory[SEGMENT];
           store(HAZARD(_pid), segment + 1);
           if
           :: segment == memory[SEGMENT] -> break
           :: else
           fi
        od;
        atomic { CHECK(no_freed_segment_is_read, !HAS(freed_segments, segment)); segment = 0 }
     fi;
     d_step { count++; store(COUNT(_pid), count) }  // Pin::leave
  :: count == 2 * CALLS -> break
  od;
  finished++
}

// seam::heavy_fence. Each other thread is interrupted at a moment of its own, and makes a fence.
inline heavy_fence() {
  DRAINED;
  atomic { len(buffers[0]) == 0 -> thread = 0 };
  len(buffers[CALLERS - 1]) == 0
}

active proctype housekeeper() {
  byte thread, count;
  bool in_use;

  if
  :: USE == SCAN ->
     memory[SEGMENT] = 1;  // The CAS that unlinks segment 0.
     heavy_fence();  // HazardScan::begin
     for (thread : 0 .. CALLERS - 1) {
       if
       :: IS_INSIDE(memory[COUNT(thread)]) -> in_use = in_use || memory[HAZARD(thread)] == 1
       :: else
       fi
     }
     if
     :: d_step { !in_use -> REACHED("a scan frees a segment\n"); freed_segments = BIT(0) }
     :: in_use
     fi
  :: USE == BORROW ->
     store(BORROWED, true);  // Sweeper::empty_threads
     heavy_fence();
     things_are_borrowed = !IS_INSIDE(memory[COUNT(0)]);
     things_are_borrowed = false;
     store(BORROWED, false)
  :: USE == SHUTDOWN ->
     memory[CLOSING] = true;  // A seq_cst store is a locked instruction.
     heavy_fence();  // ThreadContexts::wait_for_calls
     for (thread : 0 .. CALLERS - 1) {
       count = memory[COUNT(thread)];
       !IS_INSIDE(count) || memory[COUNT(thread)] != count
     }
     closed = true
  fi;
  finished++
}

active proctype processors() { drain_buffers() }

ltl all_calls_end { <> (finished == CALLERS + 1) }
