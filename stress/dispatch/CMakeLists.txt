add_executable(reconq-dispatcher-stress ledger.cpp main.cpp round.cpp)
reconq_own_target(reconq-dispatcher-stress)
target_include_directories(reconq-dispatcher-stress PRIVATE ${PROJECT_SOURCE_DIR}/stress)
target_compile_options(reconq-dispatcher-stress PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_link_libraries(reconq-dispatcher-stress PRIVATE reconq::reconq reconq::jemalloc)
set_target_properties(reconq-dispatcher-stress PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  UNITY_BUILD ${RECONQ_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(sanitize-tests reconq-dispatcher-stress)
add_test(NAME reconq-dispatcher-stress COMMAND reconq-dispatcher-stress --seconds 4)
set_tests_properties(reconq-dispatcher-stress PROPERTIES
  TIMEOUT 180 LABELS sanitize ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
