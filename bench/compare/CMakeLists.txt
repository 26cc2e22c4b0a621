# On the system allocator. scripts/compare builds it through project/, once for each side.
add_executable(reconq-compare main.cpp)
target_link_libraries(reconq-compare PRIVATE reconq_bench_common reconq::prometheus)
set_target_properties(reconq-compare PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
reconq_own_target(reconq-compare)
