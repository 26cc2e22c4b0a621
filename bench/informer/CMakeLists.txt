reconq_bench_program(reconq-informer-bench reconq_bench_common reconq::jemalloc)
target_sources(reconq-informer-bench PRIVATE main.cpp)
