reconq_bench_program(reconq-settings-bench reconq_bench_common)
target_sources(reconq-settings-bench PRIVATE main.cpp)
