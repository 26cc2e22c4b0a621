# Tests of the engine's parts, on the build with tiny constants and the test seam.
reconq_test_objects(internals_objects
  allocation_failure_test.cpp arithmetic_test.cpp heap_test.cpp key_state_test.cpp
  progress_test.cpp wheel_test.cpp)
target_link_libraries(internals_objects PUBLIC reconq_tiny)
set_target_properties(internals_objects PROPERTIES UNITY_BUILD ${RECONQ_UNITY_BUILD})
reconq_test_program(internals-tests LABEL sanitize LINK internals_objects reconq_tiny)
