add_library(stress_objects OBJECT
  controls.cpp ledger.cpp main.cpp plan.cpp producer.cpp round.cpp subject.cpp)
reconq_own_target(stress_objects)
target_include_directories(stress_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(stress_objects PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

function(reconq_stress_program target library)
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE stress_objects ${library} reconq::jemalloc)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(sanitize-tests ${target})
  add_test(NAME ${target} COMMAND ${target} --seconds 4)
  set_tests_properties(${target} PROPERTIES
    TIMEOUT 180 LABELS sanitize ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
endfunction()

reconq_stress_program(reconq-stress reconq::reconq)
reconq_stress_program(reconq-stress-tiny reconq_tiny)

add_subdirectory(dispatch)
