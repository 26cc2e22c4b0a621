reconq_bench_program(reconq-controller-bench reconq_bench_common reconq::jemalloc)
target_sources(reconq-controller-bench PRIVATE main.cpp)
