# Tests of the engine's parts, on the build with tiny constants and the test seam.
add_executable(reconq-internals-test
  allocation_failure_test.cpp arithmetic_test.cpp heap_test.cpp key_state_test.cpp wheel_test.cpp)
reconq_own_target(reconq-internals-test)
target_link_libraries(reconq-internals-test PRIVATE reconq_tiny GTest::gtest_main)
target_compile_options(reconq-internals-test PRIVATE -O1)
set_target_properties(reconq-internals-test PROPERTIES UNITY_BUILD ${RECONQ_UNITY_BUILD})
gtest_discover_tests(reconq-internals-test PROPERTIES TIMEOUT 300 LABELS sanitize)
add_dependencies(sanitize-tests reconq-internals-test)
