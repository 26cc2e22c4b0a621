reconq_test_objects(dispatcher_objects
  async_test.cpp
  call_traits_test.cpp
  close_test.cpp
  exception_test.cpp
  hold_test.cpp
  log_test.cpp
  model_test.cpp
  options_test.cpp
  order_test.cpp
  retry_test.cpp
  rules_test.cpp
  stats_test.cpp)
reconq_test_program(dispatcher-tests LABEL sanitize LINK dispatcher_objects reconq::reconq)

# A program of its own, since it replaces operator new.
reconq_test_objects(dispatcher_memory_objects memory_test.cpp)
reconq_test_program(dispatcher-memory-tests LABEL resource
  LINK dispatcher_memory_objects reconq::reconq)

if(RECONQ_BUILD_EXAMPLES)
  reconq_test_objects(dispatcher_example_objects example_test.cpp)
  target_compile_definitions(dispatcher_example_objects PRIVATE
    RECONQ_EXAMPLE="$<TARGET_FILE:api_dispatcher>")
  reconq_test_program(dispatcher-example-tests LABEL contract
    LINK dispatcher_example_objects test_child)
  add_dependencies(dispatcher-example-tests api_dispatcher)
endif()
