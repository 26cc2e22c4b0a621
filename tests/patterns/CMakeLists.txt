# The classes of the examples. The Manager's tests share their program and their helpers.
reconq_test_objects(pattern_objects
  ../controller/manager_start_test.cpp
  ../controller/manager_stop_test.cpp
  federated_worker_test.cpp
  from_go_test.cpp
  operated_controller_test.cpp
  periodic_sync_test.cpp
  signals_test.cpp)
target_include_directories(pattern_objects PRIVATE ${PROJECT_SOURCE_DIR}/examples)
reconq_test_program(pattern-tests LABEL sanitize PREFIX patterns.
  LINK pattern_objects reconq::reconq)

if(RECONQ_BUILD_EXAMPLES)
  reconq_test_objects(pattern_program_objects programs_test.cpp)
  target_compile_definitions(pattern_program_objects PRIVATE
    RECONQ_EXAMPLES_DIR="$<TARGET_FILE_DIR:operated_controller>")
  reconq_test_program(pattern-program-tests LABEL contract PREFIX patterns.
    LINK pattern_program_objects test_child GTest::gmock)
  add_dependencies(pattern-program-tests federated_worker operated_controller periodic_sync)
endif()
