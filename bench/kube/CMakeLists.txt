add_library(reconq_kube_bench OBJECT main.cpp)
target_link_libraries(reconq_kube_bench PUBLIC reconq_bench_common reconq::kube)
reconq_own_target(reconq_kube_bench)

reconq_bench_program(reconq-kube-bench-glibc reconq_kube_bench)
reconq_bench_program(reconq-kube-bench reconq_kube_bench reconq::jemalloc)
