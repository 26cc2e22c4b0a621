if(NOT TARGET reconq::prometheus)
  return()
endif()
# scripts/test unpacks it there if the machine has none.
find_program(RECONQ_PROMTOOL promtool HINTS ${PROJECT_SOURCE_DIR}/build/tools)

reconq_test_objects(metrics_objects
  controller_series_test.cpp
  dispatcher_series_test.cpp
  more_series_test.cpp
  queue_series_test.cpp
  server_clients_test.cpp
  server_test.cpp
  subjects_test.cpp)
if(TARGET reconq::kube)
  target_sources(metrics_objects PRIVATE kube_series_test.cpp)
  target_link_libraries(metrics_objects PUBLIC kube_fake_server reconq::kube)
endif()
target_include_directories(metrics_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(metrics_objects PUBLIC reconq::prometheus)
target_compile_definitions(metrics_objects PRIVATE RECONQ_PROMTOOL="${RECONQ_PROMTOOL}")
reconq_test_program(metrics-tests LABEL sanitize LINK metrics_objects test_child reconq::reconq)
