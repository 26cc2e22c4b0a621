reconq_stress_objects(oracle_objects coverage.cpp main.cpp)
target_include_directories(oracle_objects PRIVATE ${PROJECT_SOURCE_DIR}/tests)

function(reconq_oracle_program target library)
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE oracle_objects trace_player ${library} reconq::jemalloc)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

reconq_oracle_program(reconq-oracle reconq::queue)
reconq_oracle_program(reconq-oracle-tiny reconq_tiny)
