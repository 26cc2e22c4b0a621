add_executable(reconq-informer-stress main.cpp round.cpp)
reconq_own_target(reconq-informer-stress)
target_include_directories(reconq-informer-stress PRIVATE ${PROJECT_SOURCE_DIR}/stress)
target_link_libraries(reconq-informer-stress PRIVATE reconq::reconq reconq::jemalloc)
target_compile_options(reconq-informer-stress PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_target_properties(reconq-informer-stress PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(sanitize-tests reconq-informer-stress)
add_test(NAME reconq-informer-stress COMMAND reconq-informer-stress --seconds 4)
set_tests_properties(reconq-informer-stress PROPERTIES
  TIMEOUT 180 LABELS sanitize ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
