add_executable(reconq-quick-start quick_start.cpp)
target_link_libraries(reconq-quick-start PRIVATE reconq::reconq)
reconq_own_target(reconq-quick-start)

add_executable(reconq-coroutine coroutine.cpp)
target_link_libraries(reconq-coroutine PRIVATE reconq::reconq)
reconq_own_target(reconq-coroutine)
if(RECONQ_BUILD_TESTS)
  add_test(NAME examples.coroutine COMMAND reconq-coroutine)
  set_tests_properties(examples.coroutine PROPERTIES
    TIMEOUT 120 LABELS contract
    ENVIRONMENT "TSAN_OPTIONS=halt_on_error=1 suppressions='${reconq_TSAN_SUPPRESSIONS}'")
endif()

add_executable(api_dispatcher api_dispatcher.cpp)
target_link_libraries(api_dispatcher PRIVATE reconq::reconq)
reconq_own_target(api_dispatcher)
add_subdirectory(mirror)
find_package(simdjson QUIET)
find_package(ZLIB QUIET)
if(simdjson_FOUND AND ZLIB_FOUND)
  add_executable(pod_cache pod_cache.cpp)
  target_link_libraries(pod_cache PRIVATE reconq::reconq simdjson::simdjson ZLIB::ZLIB)
  target_compile_definitions(pod_cache PRIVATE
    POD_CACHE_SAMPLE="${PROJECT_SOURCE_DIR}/bench/data/pods.jsonl.gz")
  reconq_own_target(pod_cache)
endif()
