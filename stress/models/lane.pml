// One Lane, from engine/ready/lane.hpp, with Starter::start_first as its consumer. An entry is a
// number. A freed block is the next to be used, whatever its size.
//
// Sizes: a block has CAPACITY slots, 1 or 2. One producer pushes FILLED entries before the other
// threads begin, and PUSHES after. A second pushes RIVALS. CONSUMERS threads make GETS gets each,
// and COMPACTORS threads each cancel an entry and compact, COMPACTIONS times. With VIEWS, a thread
// keeps its view of a block between calls, as it does in ReadyLanes.
#include "check.pml"

#if RIVALS
#define PRODUCERS 2
#else
#define PRODUCERS 1
#endif
#define BLOCKS 7
#define THREADS (PRODUCERS + CONSUMERS + COMPACTORS)

// A reference, a label and a hint each have a serial number above three bits of their own.
#define JOIN(serial, low) ((serial) * 8 + (low))
#define SERIAL(word) ((word) / 8)
#define HANDLE(ref) ((ref) % 8)
#define SEALED 4
#define CAPACITY_OF(label) ((label) % SEALED)
#define PLACE_IN(ref, hint) (SERIAL(hint) == SERIAL(ref) -> (hint) % 8 : 0)

#define LABEL(ref) labels[HANDLE(ref)]
#define NEXT(ref) nexts[HANDLE(ref)]
#define SLOT(ref, place) slots[HANDLE(ref) * CAPACITY + (place)]
#define EMPTY(ref) (16 + SERIAL(ref))
#define IS_ENTRY(slot) ((slot) != 0 && (slot) < 16)
byte labels[BLOCKS + 1], nexts[BLOCKS + 1], slots[(BLOCKS + 1) * CAPACITY];

byte head, taken, tail, filled, compacted, last_serial;
byte used_blocks, finished;
bool begun = FILLED == 0;

// The entries that have been pushed, and whose records are ready with their tickets.
short valid;
#define FIRST_OF_SECOND_PRODUCER (FILLED + PUSHES + 1)
#define OWN_PRODUCERS(entry) (entry < FIRST_OF_SECOND_PRODUCER -> 1 : BIT(FIRST_OF_SECOND_PRODUCER))

hidden short listed;
hidden byte i, walked, tail_seen;
hidden byte pool_is_large_enough, no_block_is_freed_twice, no_freed_block_is_linked;
hidden byte tail_is_in_the_lane, no_entry_is_lost, producers_order_holds, empty_lane_has_no_entry;

inline check_lane() {
  listed = 0; walked = head; tail_seen = tail == 0;
  do
  :: walked == 0 -> break
  :: else ->
     CHECK(no_freed_block_is_linked,
           HAS(used_blocks, HANDLE(walked)) && SERIAL(LABEL(walked)) == SERIAL(walked));
     tail_seen = tail_seen || walked == tail;
     for (i : PLACE_IN(walked, taken) .. CAPACITY_OF(LABEL(walked)) - 1) {
       listed = listed | (IS_ENTRY(SLOT(walked, i)) -> BIT(SLOT(walked, i)) : 0)
     }
     walked = NEXT(walked)
  od;
  CHECK(tail_is_in_the_lane, tail_seen);
  CHECK(no_entry_is_lost, (valid & ~listed) == 0)
}

inline free_block(ref) {
  CHECK(no_block_is_freed_twice, HAS(used_blocks, HANDLE(ref)));
  used_blocks = used_blocks & ~BIT(HANDLE(ref));
  check_lane()
}

inline swap_if(word, expected, desired) { word = (word == expected -> desired : word) }

// Lane::make_block, of `count` entries from `kept`.
inline make_block(capacity, next) {
  d_step {
    fresh = 1;
    do
    :: HAS(used_blocks, fresh) -> fresh++
    :: else -> break
    od;
    CHECK(pool_is_large_enough, fresh <= BLOCKS && last_serial < 31);
    used_blocks = used_blocks | BIT(fresh);
    last_serial++;
    fresh = JOIN(last_serial, fresh);
    LABEL(fresh) = JOIN(last_serial, capacity);
    place = 0
  };
  NEXT(fresh) = next;
  do
  :: d_step { place < capacity ->
       SLOT(fresh, place) = (place < count -> kept[place] : EMPTY(fresh)); place++
     }
  :: place == capacity -> break
  od
}

// Lane::seal. It leaves the next block in `next`.
inline seal(ref) {
  do
  :: label = LABEL(ref);
     d_step { next = (SERIAL(label) == SERIAL(ref) -> NEXT(ref) : 0); was_empty = valid == 0 };
     if
     :: d_step { next == 0 || label & SEALED -> label = 0 }; break
     :: d_step { next != 0 && !(label & SEALED) && LABEL(ref) == label && NEXT(ref) == next ->
          LABEL(ref) = label | SEALED; label = 0
        };
        break
     :: d_step { next != 0 && !(label & SEALED) && (LABEL(ref) != label || NEXT(ref) != next) ->
          label = 0; next = 0
        }
     fi
  od
}

// Lane::view_of, for the next call.
inline keep_view(end) {
#if VIEWS
  view = end;
  view_capacity = CAPACITY_OF(LABEL(view))
#else
  skip
#endif
}

// Sets `place` from a hint. It is past the end if the hint is for another block.
inline place_in_view(hint) {
  d_step { block = view; place = (SERIAL(hint) == SERIAL(view) -> hint % 8 : CAPACITY) }
}

// Lane::fill, if its slot is empty.
inline fill(capacity) {
  d_step { place < capacity && SLOT(block, place) == EMPTY(block) ->
    SLOT(block, place) = kept[0]; valid = valid | BIT(kept[0]); check_lane()
  };
  filled = JOIN(SERIAL(block), place + 1)
}

// Lane::try_push and push_further. A try with a new view is the same as the first of the latter.
inline push() {
  if
  :: view == 0
  :: view != 0 ->
     place_in_view(filled);
     if
     :: fill(view_capacity); atomic { REACHED("a push uses a kept view\n"); goto pushed }
     :: place >= view_capacity || SLOT(block, place) != EMPTY(block)
     fi
  fi;
  do
  :: d_step { block = tail; label = 0; next = 0; place = 0 };
     if
     :: d_step { block != 0 -> label = LABEL(block) };
        place = PLACE_IN(block, filled);
        do
        :: fill(CAPACITY_OF(label)); goto pushed_further
        :: d_step { place < CAPACITY_OF(label) && SLOT(block, place) != EMPTY(block) ->
             if
             :: SERIAL(LABEL(block)) != SERIAL(block) -> REACHED("a push meets a reused block\n")
             :: else
             fi;
             place++
           }
        :: d_step { place >= CAPACITY_OF(label) -> place = 0; label = LABEL(block) }; break
        od;
        next = NEXT(block)
     :: d_step { block == 0 -> next = head }
     fi;
     if
     :: tail != block
     :: tail == block && next != 0 ->
        d_step { REACHED("a push helps the tail on\n"); swap_if(tail, block, next); check_lane() }
     :: tail == block && next == 0 ->
        make_block(CAPACITY, 0);
        if
        :: d_step { (block == 0 -> head == 0 : LABEL(block) == label && NEXT(block) == 0) ->
             if
             :: block == 0 -> head = fresh
             :: else -> NEXT(block) = fresh
             fi;
             valid = valid | BIT(kept[0]); label = 0;
             check_lane()
           };
           filled = JOIN(SERIAL(fresh), 1);
           d_step { swap_if(tail, block, fresh); check_lane() };
           break
        :: d_step { (block == 0 -> head != 0 : LABEL(block) != label || NEXT(block) != 0) ->
             REACHED("two producers make a block\n");
             free_block(fresh); fresh = 0
           }
        fi
     fi
  od;
pushed_further:
  keep_view(tail);
pushed:
  atomic { block = 0; label = 0; place = 0; fresh = 0; kept[0]++; begun = kept[0] > FILLED }
}

active [PRODUCERS] proctype producer() {
  byte block, label, next, place, fresh, kept[CAPACITY], count = 1, view, view_capacity;

  d_step { _pid == 0 || begun -> kept[0] = (_pid == 0 -> 1 : FIRST_OF_SECOND_PRODUCER) };
  do
  :: kept[0] <= FILLED + PUSHES + _pid * RIVALS -> push()
  :: else -> break
  od;
  finished++
}

// The load of a slot in Lane::read. A check of the head follows.
inline read(capacity) {
  d_step { place < capacity ->
    entry = (IS_ENTRY(SLOT(block, place)) -> SLOT(block, place) : 0);
    was_empty = entry == 0 && valid == 0; label = 0;
    if
    :: SERIAL(LABEL(block)) != SERIAL(block) -> REACHED("a get reads a reused block\n")
    :: else
    fi
  }
}

// Lane::try_front, front_further and leave_block. `entry` is 0 if the lane is empty.
inline front() {
  if
  :: view == 0
  :: view != 0 ->
     place_in_view(taken);
     if
     :: read(view_capacity);
        if
        :: atomic { head == block && entry != 0 -> REACHED("a get uses a kept view\n"); goto found }
        :: else
        fi
     :: place >= view_capacity
     fi
  fi;
  do
  :: d_step { block = head; was_empty = block == 0 && valid == 0; place = 0; entry = 0; next = 0 };
     if
     :: block == 0 -> break
     :: d_step { block != 0 -> label = LABEL(block) }
     fi;
     place = PLACE_IN(block, taken);
     if
     :: read(CAPACITY_OF(label));
        if
        :: head == block -> break
        :: else
        fi
     :: place >= CAPACITY_OF(label) ->
        seal(block);
        if
        :: head != block
        :: head == block && next == 0 -> break
        :: head == block && next != 0 ->
           d_step { swap_if(tail, block, next); was_empty = false; check_lane() };
           if
           :: d_step { head == block -> head = next; check_lane() }; d_step { free_block(block) }
           :: head != block
           fi
        fi
     fi
  od;
  if
  :: entry != 0 -> keep_view(head)
  :: atomic { entry == 0 -> view = 0; view_capacity = 0 }
  fi;
found: skip
}

#if CONSUMERS
active [CONSUMERS] proctype consumer() {
  byte gets, block, label, next, place, entry, view, view_capacity;
  bool was_empty;

  begun;
  do
  :: gets < GETS ->
     front();
     if
     :: d_step { entry == 0 ->
          CHECK(empty_lane_has_no_entry, was_empty);
          gets++; block = 0; place = 0; was_empty = false
        }
     :: d_step { entry != 0 ->  // Starter::start
          if
          :: HAS(valid, entry) ->
             CHECK(producers_order_holds, (valid & (BIT(entry) - OWN_PRODUCERS(entry))) == 0);
             valid = valid & ~BIT(entry);
             gets++
          :: else -> REACHED("a stale entry is skipped\n")
          fi;
          entry = 0
        };
        d_step {  // Lane::pop
          if
          :: taken > JOIN(SERIAL(block), place + 1) -> REACHED("a late pop moves the hint back\n")
          :: else
          fi;
          taken = JOIN(SERIAL(block), place + 1); block = 0; place = 0;
          check_lane()
        }
     fi
  :: else -> break
  od;
  finished++
}
#endif

inline go_on_from(ref) { compacted = ref; goto compacted_one }

// Lane::compact. `before` is the label of the previous block, and `sealed` is of the target's.
inline compact() {
  previous = compacted;
  if
  :: previous == 0 || SERIAL(LABEL(previous)) != SERIAL(previous) -> previous = head
  :: else
  fi;
  before = LABEL(previous);
  target = NEXT(previous);
  if
  :: target == 0 || SERIAL(LABEL(previous)) != SERIAL(previous) -> go_on_from(0)
  :: target != 0 && SERIAL(LABEL(previous)) == SERIAL(previous) && before & SEALED ->
     go_on_from(target)
  :: else
  fi;
  d_step { capacity = CAPACITY_OF(LABEL(target)); sealed = (LABEL(target) & SEALED) != 0 };
  if
  :: NEXT(target) == 0 -> go_on_from(0)
  :: else
  fi;
  if
  :: tail == target -> go_on_from(0)
  :: else
  fi;
  do
  :: d_step { place < capacity -> kept[count] = SLOT(target, place); place++ };
     d_step {
       if
       :: IS_ENTRY(kept[count]) && HAS(valid, kept[count]) -> count++
       :: else -> kept[count] = 0
       fi
     }
  :: place == capacity && 2 * count > capacity && !sealed -> go_on_from(target)
  :: place == capacity && (2 * count <= capacity || sealed) -> break
  od;
  seal(target);
  if
  :: next == 0 -> goto compacted_one
  :: d_step { next != 0 && count == 0 -> fresh = next; was_empty = false }
  :: d_step { next != 0 && count != 0 -> was_empty = false }; make_block(count, next)
  fi;
  if
  :: d_step { LABEL(previous) == before && NEXT(previous) == target ->
       if
       :: count == 0 -> REACHED("a compaction drops a block\n")
       :: else -> REACHED("a compaction copies a block\n")
       fi;
       NEXT(previous) = fresh;
       check_lane()
     };
     d_step { free_block(target) };
     compacted = (count == 0 -> previous : fresh)
  :: d_step { LABEL(previous) != before || NEXT(previous) != target ->
       REACHED("a compaction loses its race\n");
       if
       :: count != 0 -> free_block(fresh)
       :: else
       fi
     }
  fi;
compacted_one:
  atomic {
    previous = 0; before = 0; target = 0; capacity = 0; next = 0; place = 0; fresh = 0; count = 0;
    sealed = false; was_empty = false;
    kept[0] = 0; kept[CAPACITY - 1] = 0
  }
}

#if COMPACTORS
// The entries that it cancels are the first of the second and third blocks.
active [COMPACTORS] proctype compactor() {
  byte calls, previous, before, target, capacity, label, next, place, fresh, count, kept[CAPACITY];
  bool sealed, was_empty;

  begun;
  do
  :: atomic { calls < COMPACTIONS ->
       calls++;
       if
       :: valid = valid & ~BIT(CAPACITY + 1)
       :: valid = valid & ~BIT(2 * CAPACITY + 1)
       fi
     };
     compact()
  :: else -> break
  od;
  finished++
}
#endif

// Searched with no fairness, so no call can be waiting for another thread.
ltl lock_free { <> (finished == THREADS) }
