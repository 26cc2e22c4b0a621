# Tests of the engine's parts, on the build with tiny constants and the test seam.
reconq_test_objects(internals_objects
  allocation_failure_test.cpp arithmetic_test.cpp closing_test.cpp fifo_test.cpp heap_test.cpp
  index_test.cpp key_plan_test.cpp key_state_test.cpp progress_test.cpp reading_test.cpp
  schedule_race_test.cpp short_cut_test.cpp wake_test.cpp wheel_test.cpp)
target_include_directories(internals_objects SYSTEM PRIVATE ${RECONQ_XXHASH_INCLUDE_DIR})
target_link_libraries(internals_objects PUBLIC reconq_tiny)
reconq_test_program(internals-tests LABEL sanitize LINK internals_objects reconq_tiny)

# The seam turns the vector search off, so these use the headers as shipped, and no library.
reconq_test_objects(vector_objects vector_test.cpp)
target_compile_options(vector_objects PRIVATE -O1)  # It is off in unoptimized code too.
target_include_directories(vector_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_include_directories(vector_objects SYSTEM PRIVATE ${RECONQ_XXHASH_INCLUDE_DIR})
reconq_test_program(vector-tests LABEL sanitize LINK vector_objects)
