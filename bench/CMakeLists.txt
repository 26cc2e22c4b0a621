find_package(benchmark REQUIRED)
if(NOT TARGET reconq::reconq)
  message(FATAL_ERROR "The benchmarks need oneTBB. Install it, or set RECONQ_BUILD_BENCHMARKS=OFF.")
endif()

add_library(reconq_bench_rows OBJECT
  inputs.cpp main.cpp memory_rows.cpp process_memory.cpp rows.cpp speed_rows.cpp)
target_link_libraries(reconq_bench_rows PUBLIC reconq::reconq benchmark::benchmark)
reconq_own_target(reconq_bench_rows)

function(reconq_bench_program name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE reconq_bench_rows ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  reconq_own_target(${name})
endfunction()

# A library does not choose its host's allocator, so the same objects are linked with each.
reconq_bench_program(reconq-bench-glibc)
if(TARGET reconq::jemalloc)
  reconq_bench_program(reconq-bench reconq::jemalloc)
else()
  message(STATUS "jemalloc was not found: building reconq-bench-glibc, but not reconq-bench")
endif()
