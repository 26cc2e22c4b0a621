# The inputs and gauges that every program here shares.
set(common_sources inputs.cpp placements.cpp process_memory.cpp rows.cpp streams.cpp)
list(TRANSFORM common_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_library(reconq_bench_common STATIC ${common_sources})
target_include_directories(reconq_bench_common PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(reconq_bench_common PUBLIC reconq::reconq PRIVATE benchmark::benchmark)
reconq_own_target(reconq_bench_common)
reconq_unity_build(reconq_bench_common)
