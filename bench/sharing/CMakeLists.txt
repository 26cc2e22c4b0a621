# The shipped queue once more, over a seam that counts. Its speed is of no interest, hence -O1.
get_target_property(sources reconq_queue SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/engine/)
reconq_library(reconq_counted ${sources})
target_include_directories(reconq_counted PUBLIC
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine)
target_compile_definitions(reconq_counted PUBLIC RECONQ_SEAM_HEADER="counting_seam.hpp")
target_compile_options(reconq_counted PUBLIC -O1)

reconq_bench_program(reconq-sharing reconq_counted)
target_sources(reconq-sharing PRIVATE ledger.cpp main.cpp turns.cpp workload.cpp)
reconq_unity_build(reconq-sharing)
# turns.cpp stands in for the kernel's futexes.
target_link_options(reconq-sharing PRIVATE LINKER:--wrap=syscall)

if(RECONQ_BUILD_TESTS)
  add_test(NAME sharing.no_hot_line_when_busy COMMAND reconq-sharing --check)
  set_tests_properties(sharing.no_hot_line_when_busy PROPERTIES TIMEOUT 120)
endif()
