# The shipped queue once more, over a seam that counts. Its speed is of no interest, hence -O1.
get_target_property(sources reconq_queue SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/engine/)
reconq_library(reconq_counted ${sources})
target_include_directories(reconq_counted PUBLIC
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine)
target_compile_definitions(reconq_counted PUBLIC RECONQ_SEAM_HEADER="counting_seam.hpp")
target_compile_options(reconq_counted PUBLIC -O1)

reconq_test_objects(sharing_objects hot_line_test.cpp)
target_link_libraries(sharing_objects PUBLIC reconq_counted)
reconq_test_program(sharing-tests LABEL resource PREFIX sharing. LINK sharing_objects reconq_counted)
