reconq_test_objects(asio_objects asio_test.cpp)
target_include_directories(asio_objects SYSTEM PRIVATE ${RECONQ_ASIO_INCLUDE_DIR})
reconq_test_program(asio-tests LABEL sanitize LINK asio_objects reconq::reconq)
reconq_test_program(asio-tests-tiny LABEL sanitize PREFIX tiny. LINK asio_objects reconq_tiny)

if(RECONQ_BUILD_EXAMPLES)
  reconq_test_objects(route_controller_objects route_controller_test.cpp)
  target_include_directories(route_controller_objects SYSTEM PRIVATE ${RECONQ_ASIO_INCLUDE_DIR})
  target_compile_definitions(route_controller_objects PRIVATE
    RECONQ_ROUTE_CONTROLLER="$<TARGET_FILE:route_controller>")
  reconq_test_program(route-controller-tests LABEL sanitize LINK route_controller_objects test_child)
  add_dependencies(route-controller-tests route_controller)
endif()
