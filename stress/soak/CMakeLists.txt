# It keeps the build type's optimization, since the long run is bound by CPU.
add_executable(reconq-soak
  churn.cpp life_cycles.cpp main.cpp memory_log.cpp ${PROJECT_SOURCE_DIR}/bench/process_memory.cpp)
reconq_own_target(reconq-soak)
target_include_directories(reconq-soak PRIVATE .. ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(reconq-soak PRIVATE reconq::queue reconq::jemalloc)
set_target_properties(reconq-soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
reconq_unity_build(reconq-soak)
