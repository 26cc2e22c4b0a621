reconq_bench_program(reconq-metrics-bench reconq::prometheus reconq::reconq reconq::jemalloc
                     benchmark::benchmark_main)
target_sources(reconq-metrics-bench PRIVATE main.cpp)
