find_package(GTest REQUIRED)
include(GoogleTest)

add_library(replay_test_support STATIC support.cpp)
reconq_own_target(replay_test_support)
target_link_libraries(replay_test_support PUBLIC
  reconq_replay_driver simdjson::simdjson ZLIB::ZLIB GTest::gtest_main)
target_compile_definitions(replay_test_support PUBLIC
  ZLIB_CONST RECONQ_DATA_DIR="${PROJECT_SOURCE_DIR}/bench/data")
target_compile_options(replay_test_support PUBLIC -O0)

add_executable(replay_unit_tests
  chunking_test.cpp
  encoding_test.cpp
  json_error_test.cpp
  json_test.cpp
  keys_test.cpp
  ledger_test.cpp
  namespaces_test.cpp
  options_test.cpp
  report_test.cpp)

add_executable(replay_program_tests program_test.cpp scheduling_test.cpp)
target_link_libraries(replay_program_tests PRIVATE test_child)
target_compile_definitions(replay_program_tests PRIVATE
  RECONQ_REPLAY="$<TARGET_FILE:reconq-replay>" RECONQ_VERSION="${PROJECT_VERSION}")
add_dependencies(replay_program_tests reconq-replay)

foreach(target replay_unit_tests replay_program_tests)
  reconq_own_target(${target})
  reconq_unity_build(${target})
  target_link_libraries(${target} PRIVATE replay_test_support)
  gtest_discover_tests(${target}
    TEST_PREFIX replay. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 120 LABELS sanitize)
  add_dependencies(sanitize-tests ${target})
endforeach()
