find_package(Threads REQUIRED)
find_package(TBB CONFIG QUIET)
find_package(prometheus-cpp CONFIG QUIET)
find_package(simdjson CONFIG QUIET)
list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(libmicrohttpd MODULE QUIET)

set(queue_sources
  base/clock.cpp base/loop_fd.cpp base/seam.cpp base/shared_text.cpp base/start_thread.cpp
  base/thread_index.cpp
  log/log.cpp log/log_line.cpp log/stderr_log.cpp log/throttled_log.cpp
  memory/slab_allocator.cpp
  memory/spare_region.cpp
  index/directory.cpp index/index.cpp index/index_client.cpp index/key_errors.cpp
  index/record_store.cpp index/segment.cpp
  timer/backoff.cpp timer/limiter.cpp timer/timer_inbox.cpp timer/wheel.cpp
  ready/lane.cpp ready/ready_lanes.cpp
  scheduler/fair_queue.cpp scheduler/scheduler.cpp scheduler/tenants.cpp
  queue/add.cpp queue/backlog.cpp queue/check_options.cpp queue/engine.cpp queue/finish.cpp
  queue/get.cpp queue/housekeeper.cpp queue/key_calls.cpp queue/key_info.cpp queue/queue_core.cpp
  queue/queue_state.cpp queue/quiescence.cpp queue/ready_ages.cpp queue/repair.cpp queue/sweeper.cpp
  queue/thread_context.cpp queue/timers.cpp)
set(worker_sources
  controller/active_runs.cpp controller/barriers.cpp controller/batch.cpp
  controller/controller_core.cpp controller/hand_over.cpp controller/loop_driver.cpp
  controller/manager.cpp controller/open_run.cpp controller/runner.cpp controller/runs.cpp
  controller/shutdown_coordinator.cpp controller/stop_notifier.cpp controller/worker_pool.cpp)

function(reconq_library target)
  add_library(${target} STATIC ${ARGN})
  reconq_own_target(${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE
    ${RECONQ_CONCURRENTQUEUE_INCLUDE_DIR} ${RECONQ_XXHASH_INCLUDE_DIR})
  target_link_libraries(${target} PUBLIC Threads::Threads)
  target_compile_options(${target} PRIVATE
    # At its default, g++ runs out of inlining budget and leaves one-line helpers as calls.
    $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=300>
    # g++ would copy small structs through vector registers. Reading a vector that was just written
    # in parts stalls the processor.
    $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize --param=sra-max-scalarization-size-Ospeed=128>)
  # Two shared objects may each hold a copy, and must not share half of each other's thread-locals.
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  reconq_unity_build(${target})  # It also lets the parts inline each other.
endfunction()

reconq_library(reconq_queue ${queue_sources})
set_target_properties(reconq_queue PROPERTIES EXPORT_NAME queue)
add_library(reconq::queue ALIAS reconq_queue)

if(TBB_FOUND)
  reconq_library(reconq ${worker_sources} controller/signals.cpp memory/malloc_trimmer.cpp)
  target_link_libraries(reconq PUBLIC reconq_queue TBB::tbb)
  add_library(reconq::reconq ALIAS reconq)
  add_subdirectory(dispatcher)
  add_subdirectory(informer)
else()
  message(STATUS "reconq: oneTBB (libtbb-dev) not found, so only reconq::queue is built")
endif()

if(TARGET prometheus-cpp::pull AND libmicrohttpd_FOUND AND simdjson_FOUND)
  reconq_library(reconq_prometheus
    metrics/endpoint.cpp metrics/families.cpp metrics/health_server.cpp metrics/http_server.cpp
    metrics/metrics.cpp metrics/process_series.cpp metrics/request_totals.cpp metrics/series.cpp)
  # pull has the Exposer that Metrics::collectable() is for.
  target_link_libraries(reconq_prometheus
    PUBLIC reconq_queue prometheus-cpp::pull
    PRIVATE libmicrohttpd::libmicrohttpd simdjson::simdjson)
  set_target_properties(reconq_prometheus PROPERTIES EXPORT_NAME prometheus)
  add_library(reconq::prometheus ALIAS reconq_prometheus)
else()
  message(STATUS "reconq: prometheus-cpp (prometheus-cpp-dev), libmicrohttpd (libmicrohttpd-dev) "
    "or simdjson (libsimdjson-dev) not found, so reconq::prometheus is not built")
endif()

if(RECONQ_BUILD_KUBE)
  find_package(CURL 7.77 QUIET)
  find_package(yaml-cpp CONFIG QUIET)
  find_package(absl CONFIG QUIET)
  find_package(nlohmann_json CONFIG QUIET)
  if(TBB_FOUND AND CURL_FOUND AND simdjson_FOUND AND yaml-cpp_FOUND AND absl_FOUND
     AND nlohmann_json_FOUND)
    add_subdirectory(kube)
  else()
    set(severity STATUS)
    if(RECONQ_BUILD_KUBE STREQUAL "REQUIRED")
      set(severity FATAL_ERROR)
    endif()
    message(${severity} "reconq: oneTBB, libcurl (libcurl4-openssl-dev), simdjson (libsimdjson-dev), "
      "yaml-cpp (libyaml-cpp-dev), Abseil (libabsl-dev) or nlohmann/json (nlohmann-json3-dev) "
      "not found, so reconq::kube is not built")
  endif()
endif()

# Sanitizers bring an allocator of their own, so the target is empty there.
find_library(RECONQ_JEMALLOC_LIBRARY NAMES jemalloc)
if(RECONQ_JEMALLOC_LIBRARY OR RECONQ_SANITIZE)
  add_library(reconq_jemalloc INTERFACE)
  set_target_properties(reconq_jemalloc PROPERTIES EXPORT_NAME jemalloc)
  add_library(reconq::jemalloc ALIAS reconq_jemalloc)
  if(NOT RECONQ_SANITIZE)
    # A program that names no symbol of jemalloc's would lose it to --as-needed.
    target_link_libraries(reconq_jemalloc INTERFACE
      "-Wl,--push-state,--no-as-needed,$<BUILD_INTERFACE:${RECONQ_JEMALLOC_LIBRARY}>$<INSTALL_INTERFACE:-ljemalloc>,--pop-state")
  endif()
endif()

# The same source with tiny constants and a seam that counts and fails, for tests.
if(RECONQ_BUILD_TESTS AND TBB_FOUND)
  reconq_library(reconq_tiny ${queue_sources} ${worker_sources})
  target_link_libraries(reconq_tiny PUBLIC TBB::tbb)
  target_compile_options(reconq_tiny PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_include_directories(reconq_tiny PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(reconq_tiny PUBLIC
    RECONQ_TINY RECONQ_SEAM_HEADER="base/test_seam.hpp")
endif()

# Builds just the libraries that users link.
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(libraries)
  foreach(library reconq_queue reconq reconq_prometheus reconq_kube)
    if(TARGET ${library})
      add_dependencies(libraries ${library})
    endif()
  endforeach()
endif()
