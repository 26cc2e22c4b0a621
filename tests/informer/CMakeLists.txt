reconq_test_objects(informer_objects
  deadlock_test.cpp
  enqueue_tenant_test.cpp
  enqueue_test.cpp
  error_test.cpp
  handler_test.cpp
  lifecycle_test.cpp
  model_test.cpp
  queued_test.cpp
  resync_test.cpp
  scan_test.cpp
  source_test.cpp
  store_test.cpp)
target_include_directories(informer_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
reconq_test_program(informer-tests LABEL sanitize PREFIX informer.
  LINK informer_objects reconq::reconq)

# It replaces operator new, which a sanitizer needs for itself.
if(NOT RECONQ_SANITIZE)
  reconq_test_objects(informer_resource_objects resource_test.cpp)
  reconq_test_program(informer-resource-tests LABEL resource PREFIX informer.
    LINK informer_resource_objects reconq::reconq)
endif()

# As in examples/, which is read after this folder.
find_package(simdjson QUIET)
find_package(ZLIB QUIET)
if(RECONQ_BUILD_EXAMPLES AND RECONQ_BUILD_REPLAY AND simdjson_FOUND AND ZLIB_FOUND)
  reconq_test_objects(pod_cache_objects pod_cache_test.cpp)
  target_link_libraries(pod_cache_objects PUBLIC replay_test_support)
  target_compile_definitions(pod_cache_objects PRIVATE RECONQ_EXAMPLE="$<TARGET_FILE:pod_cache>")
  reconq_test_program(pod-cache-tests LABEL contract PREFIX examples. LINK pod_cache_objects test_child)
  add_dependencies(pod-cache-tests pod_cache)
endif()
