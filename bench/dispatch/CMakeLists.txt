reconq_bench_program(reconq-dispatcher-bench reconq_bench_common reconq::jemalloc)
target_sources(reconq-dispatcher-bench PRIVATE main.cpp)
