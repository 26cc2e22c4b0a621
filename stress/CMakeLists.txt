function(reconq_stress_objects target)
  add_library(${target} OBJECT ${ARGN})
  reconq_own_target(${target})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  reconq_unity_build(${target})
endfunction()

function(reconq_stress_program target objects library)
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE stress_driver ${objects} ${library} reconq::jemalloc)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(sanitize-tests ${target})
  add_test(NAME ${target} COMMAND ${target} --seconds 4)
  set_tests_properties(${target} PROPERTIES
    TIMEOUT 180 LABELS sanitize ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
endfunction()

reconq_stress_objects(stress_driver driver.cpp)
reconq_stress_objects(stress_objects
  controls.cpp ledger.cpp main.cpp parked_keys.cpp plan.cpp producer.cpp round.cpp subject.cpp)
reconq_stress_program(reconq-stress stress_objects reconq::reconq)
reconq_stress_program(reconq-stress-tiny stress_objects reconq_tiny)

add_subdirectory(dispatch)
add_subdirectory(faults)
add_subdirectory(informer)
add_subdirectory(oracle)

# These measure or replace the allocator, which a sanitizer needs for itself.
if(NOT RECONQ_SANITIZE)
  add_subdirectory(explore)
  add_subdirectory(signals)
  add_subdirectory(soak)
endif()
