# The tests that reach inside the engine, relative to this folder.

# These need the build with tiny constants and the test seam.
set(internals_sources
  base/fast_clock_test.cpp
  base/ticks_test.cpp
  memory/hazard_pointers_test.cpp
  memory/size_class_test.cpp
  memory/slab_allocator_test.cpp
  index/index_test.cpp
  index/key_state_test.cpp
  timer/backoff_policy_test.cpp
  timer/timer_inbox_test.cpp
  timer/wheel_test.cpp
  ready/lane_test.cpp
  ready/ready_lanes_test.cpp
  scheduler/race_test.cpp
  scheduler/weighted_round_robin_test.cpp
  queue/allocation_failure_test.cpp
  queue/closing_test.cpp
  queue/held_call_test.cpp
  queue/key_bound_test.cpp
  queue/progress_test.cpp
  queue/reading_test.cpp
  queue/reentrancy_test.cpp
  queue/relocation_test.cpp
  queue/timers_test.cpp
  queue/wake_test.cpp)

# The seam turns the vector search off, so these use the headers as shipped, and no library.
set(vector_sources base/bytes_test.cpp index/vector_search_test.cpp)
