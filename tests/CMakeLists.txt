find_package(GTest REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

set(RECONQ_TEST_ENVIRONMENT
    "TSAN_OPTIONS=halt_on_error=1 suppressions='${PROJECT_SOURCE_DIR}/engine/tsan.supp'")

set(sanitized 0)
set(thread_sanitized 0)
if(RECONQ_SANITIZE)
  set(sanitized 1)
endif()
if(RECONQ_SANITIZE MATCHES "thread")
  set(thread_sanitized 1)
endif()

# Builds just what `ctest -L sanitize` runs.
add_custom_target(sanitize-tests)

# Test code that is compiled once, as one unit, and can be linked to the normal and the tiny library.
function(reconq_test_objects target)
  add_library(${target} OBJECT ${ARGN})
  reconq_own_target(${target})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PUBLIC GTest::gtest)
  target_compile_definitions(${target} PRIVATE
    RECONQ_SANITIZED=${sanitized}
    RECONQ_THREAD_SANITIZED=${thread_sanitized})
  # Optimizing would take longer than it saves, since the time to run is spent in the library.
  target_compile_options(${target} PRIVATE -O0)
  reconq_unity_build(${target})
endfunction()

function(reconq_test_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX;LABEL" "LINK")
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE ${arg_LINK} GTest::gtest_main Threads::Threads)
  gtest_discover_tests(${target}
    TEST_PREFIX "${arg_PREFIX}" NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 120 LABELS ${arg_LABEL} ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
  if(arg_LABEL STREQUAL "sanitize")
    add_dependencies(sanitize-tests ${target})
  endif()
endfunction()

add_library(test_child STATIC support/child.cpp)
reconq_own_target(test_child)
target_include_directories(test_child PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

reconq_test_objects(trace_player support/trace_player.cpp)
reconq_test_objects(model_objects queue/model_test.cpp)
# The oracle and the reference queue spend their time in this code.
target_compile_options(trace_player PRIVATE -O1)
target_compile_options(model_objects PRIVATE -O1)

reconq_test_objects(contract_objects
  queue/during_backoff_test.cpp
  queue/inspect_test.cpp
  queue/limits_test.cpp
  queue/priority_test.cpp
  queue/queue_test.cpp
  queue/resync_test.cpp
  queue/tenant_test.cpp
  queue/timing_test.cpp
  queue/trace_test.cpp
  timer/delay_test.cpp
  controller/batch_test.cpp
  controller/controller_test.cpp
  controller/scheduling_test.cpp)
target_compile_definitions(contract_objects PRIVATE
  RECONQ_TRACE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/traces")
reconq_test_program(contract-tests LABEL contract
  LINK contract_objects model_objects trace_player reconq::reconq)
reconq_test_program(contract-tests-tiny LABEL contract PREFIX tiny.
  LINK contract_objects model_objects trace_player reconq_tiny)

# Threads, lifetimes and arithmetic at its limits: where a sanitizer sees more than an assertion.
reconq_test_objects(safety_objects
  queue/backlog_test.cpp
  queue/claim_test.cpp
  queue/concurrent_test.cpp
  queue/event_loop_test.cpp
  queue/held_back_test.cpp
  queue/last_error_test.cpp
  queue/outage_test.cpp
  queue/reasons_test.cpp
  queue/restore_test.cpp
  queue/waiting_time_test.cpp
  timer/backoff_test.cpp
  controller/async_test.cpp
  controller/barrier_test.cpp
  controller/batch_workers_test.cpp
  controller/concurrent_test.cpp
  controller/diagnosis_test.cpp
  controller/event_loop_test.cpp
  controller/interplay_test.cpp
  controller/operation_test.cpp
  controller/outage_test.cpp
  controller/restart_test.cpp
  controller/scheduling_options_test.cpp
  controller/shutdown_test.cpp
  controller/stop_test.cpp
  controller/unstarted_test.cpp)
reconq_test_program(safety-tests LABEL sanitize LINK safety_objects reconq::reconq)
reconq_test_program(safety-tests-tiny LABEL sanitize PREFIX tiny. LINK safety_objects reconq_tiny)

# It declares the C library's allocation functions itself.
set_source_files_properties(support/heap_count.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Memory, threads and allocations, on the system's allocator as in a user's program.
reconq_test_objects(resource_objects
  queue/backlog_cost_test.cpp
  queue/cost_test.cpp
  queue/memory_test.cpp
  support/heap_count.cpp
  controller/guest_test.cpp
  controller/loop_cost_test.cpp
  controller/memory_test.cpp)
target_compile_definitions(resource_objects PRIVATE RECONQ_HAS_SEAM=0)
target_link_libraries(resource_objects PUBLIC TBB::tbb)
reconq_test_program(resource-tests LABEL resource LINK resource_objects reconq::reconq)

reconq_test_objects(seam_objects
  queue/bounded_work_test.cpp queue/cost_test.cpp support/heap_count.cpp)
target_compile_definitions(seam_objects PRIVATE RECONQ_HAS_SEAM=1)
target_link_libraries(seam_objects PUBLIC reconq_tiny)
reconq_test_program(resource-tests-tiny LABEL resource PREFIX tiny. LINK seam_objects)

include(internals.cmake)
reconq_test_objects(internals_objects ${internals_sources})
target_include_directories(internals_objects SYSTEM PRIVATE ${RECONQ_XXHASH_INCLUDE_DIR})
target_link_libraries(internals_objects PUBLIC reconq_tiny)
reconq_test_program(internals-tests LABEL sanitize LINK internals_objects reconq_tiny)

reconq_test_objects(vector_objects ${vector_sources})
target_compile_options(vector_objects PRIVATE -O1)
target_include_directories(vector_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
reconq_test_program(vector-tests LABEL sanitize LINK vector_objects)

add_subdirectory(${PROJECT_SOURCE_DIR}/stress ${PROJECT_BINARY_DIR}/stress)
if(RECONQ_ASIO_INCLUDE_DIR)
  add_subdirectory(asio)
endif()
add_subdirectory(bench_driver)
add_subdirectory(dispatcher)
add_subdirectory(docs)
add_subdirectory(faults)
add_subdirectory(informer)
if(TARGET reconq::kube)
  add_subdirectory(kube)
endif()
add_subdirectory(log)
add_subdirectory(metrics)
add_subdirectory(patterns)
# Its threads take turns, which leaves a sanitizer nothing to find.
if(NOT RECONQ_SANITIZE)
  add_subdirectory(sharing)
endif()
