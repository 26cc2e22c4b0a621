set(includes ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/stress ${PROJECT_SOURCE_DIR}/tests)

set(stand_ins ${CMAKE_CURRENT_BINARY_DIR}/stand_ins)
foreach(header global_control task_arena task_scheduler_observer)
  file(CONFIGURE OUTPUT ${stand_ins}/oneapi/tbb/${header}.h
    CONTENT "#include \"guest/tbb_stand_in.hpp\"\n")
endforeach()

# The guest: the engine's own source, and what calls it. The sanitizer only instruments it, and
# machine/ takes the place of the sanitizer's library.
get_target_property(engine_sources reconq_tiny SOURCES)
list(TRANSFORM engine_sources PREPEND ${PROJECT_SOURCE_DIR}/engine/)
add_library(explore_engine OBJECT ${engine_sources})
reconq_unity_build(explore_engine)
add_library(explore_subject OBJECT guest/subject.cpp)
foreach(target explore_engine explore_subject)
  reconq_own_target(${target})
  target_include_directories(${target} PRIVATE ${stand_ins} ${includes})
  target_include_directories(${target} SYSTEM PRIVATE
    ${RECONQ_CONCURRENTQUEUE_INCLUDE_DIR} ${RECONQ_XXHASH_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE RECONQ_TINY RECONQ_SEAM_HEADER="machine/seam.hpp")
  target_compile_options(${target} PRIVATE
    -fsanitize=thread -fno-builtin -U_FORTIFY_SOURCE -g1 $<$<NOT:$<CONFIG:Debug>>:-O1>
    $<$<CXX_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>)
endforeach()

add_library(explore_machine OBJECT
  machine/arena.cpp machine/atomics.cpp machine/compiler_hooks.cpp machine/descriptors.cpp
  machine/fiber.cpp machine/heap_hooks.cpp machine/kernel.cpp machine/machine.cpp
  machine/pthreads.cpp machine/report.cpp machine/shadow.cpp machine/threads.cpp)
add_library(explore_host OBJECT
  bounded_search.cpp cases.cpp generate.cpp hand_over.cpp history.cpp main.cpp parts.cpp play.cpp
  rest.cpp script.cpp stage.cpp trial.cpp)
foreach(target explore_machine explore_host)
  reconq_own_target(${target})
  target_include_directories(${target} PRIVATE ${includes})
  target_compile_definitions(${target} PRIVATE RECONQ_TINY)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
  reconq_unity_build(${target})
endforeach()

# The guest comes first, so that it gets the instrumented copy of each inline function.
add_executable(reconq-explore $<TARGET_OBJECTS:explore_engine> $<TARGET_OBJECTS:explore_subject>
  $<TARGET_OBJECTS:explore_machine> $<TARGET_OBJECTS:explore_host>)
set_target_properties(reconq-explore PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(wrapped
  clock_gettime close epoll_create1 epoll_ctl eventfd eventfd_read eventfd_write getrandom
  madvise memcmp memcpy memmove memset mmap munmap nanosleep
  pthread_cond_broadcast pthread_cond_clockwait pthread_cond_signal pthread_cond_wait
  pthread_create pthread_join pthread_key_create pthread_mutex_lock pthread_mutex_trylock
  pthread_mutex_unlock pthread_self pthread_setname_np pthread_setspecific sched_yield syscall
  timerfd_create timerfd_settime)
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=")
# --wrap reaches only static code, and a replay needs the same addresses in each run.
target_link_options(reconq-explore PRIVATE ${wrapped} -static-libstdc++ -no-pie)
