find_package(benchmark REQUIRED)
find_package(absl CONFIG REQUIRED)
if(NOT TARGET reconq::reconq)
  message(FATAL_ERROR "The benchmarks need oneTBB. Install it, or set RECONQ_BUILD_BENCHMARKS=OFF.")
endif()

include(common.cmake)

add_library(reconq_bench_rows OBJECT
  controller_rows.cpp cpu_rows.cpp dispatcher_rows.cpp informer_rows.cpp latency_rows.cpp main.cpp
  memory_rows.cpp speed_rows.cpp)
target_link_libraries(reconq_bench_rows PUBLIC reconq_bench_common)
reconq_own_target(reconq_bench_rows)
if(TARGET reconq::prometheus)
  target_sources(reconq_bench_rows PRIVATE metrics_rows.cpp)
  target_link_libraries(reconq_bench_rows PUBLIC reconq::prometheus)
  set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS RECONQ_BENCH_METRICS)
endif()

function(reconq_bench_program name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  reconq_own_target(${name})
endfunction()

# A library does not choose its host's allocator, so the same objects are linked with each.
reconq_bench_program(reconq-bench-glibc reconq_bench_rows)
reconq_bench_program(reconq-bench reconq_bench_rows reconq::jemalloc)

reconq_bench_program(baseline-bench reconq_bench_common absl::flat_hash_map reconq::jemalloc)
target_sources(baseline-bench PRIVATE baselines/main.cpp)
target_include_directories(baseline-bench SYSTEM PRIVATE ${RECONQ_CONCURRENTQUEUE_INCLUDE_DIR})

# The guard counts calls to malloc, which a sanitizer needs for itself.
if(NOT RECONQ_SANITIZE)
  add_subdirectory(guard)
endif()

add_subdirectory(settings)

if(TARGET reconq::prometheus)
  add_subdirectory(compare)
endif()
if(TARGET reconq::kube)
  add_subdirectory(kube)
endif()
