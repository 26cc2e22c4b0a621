function(reconq_example target source)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE reconq::reconq ${ARGN})
  reconq_own_target(${target})
endfunction()

reconq_example(reconq-quick-start quick_start.cpp)
reconq_example(reconq-coroutine coroutine.cpp)
if(RECONQ_BUILD_TESTS)
  add_test(NAME examples.coroutine COMMAND reconq-coroutine)
  set_tests_properties(examples.coroutine PROPERTIES
    TIMEOUT 120 LABELS contract
    ENVIRONMENT "TSAN_OPTIONS=halt_on_error=1 suppressions='${reconq_TSAN_SUPPRESSIONS}'")
endif()

foreach(example api_dispatcher federated_worker operated_controller periodic_sync)
  reconq_example(${example} ${example}.cpp)
endforeach()

if(RECONQ_ASIO_INCLUDE_DIR)
  reconq_example(route_controller route_controller.cpp)
  target_include_directories(route_controller SYSTEM PRIVATE ${RECONQ_ASIO_INCLUDE_DIR})
endif()

find_package(simdjson QUIET)
find_package(ZLIB QUIET)
if(simdjson_FOUND AND ZLIB_FOUND)
  reconq_example(pod_cache pod_cache.cpp simdjson::simdjson ZLIB::ZLIB)
  target_compile_definitions(pod_cache PRIVATE
    POD_CACHE_SAMPLE="${PROJECT_SOURCE_DIR}/bench/data/pods.jsonl.gz")
endif()

if(TARGET reconq::kube AND TARGET reconq::prometheus)
  set(operators widget_operator)
  reconq_example(widget_operator widget_operator.cpp reconq::kube reconq::prometheus)
  find_package(CLI11 QUIET)
  if(CLI11_FOUND)
    list(APPEND operators configmap_replicator)
    reconq_example(configmap_replicator configmap_replicator.cpp
      reconq::kube reconq::prometheus CLI11::CLI11)
  endif()
  if(TARGET kube-tests)
    add_dependencies(kube-tests ${operators})
  endif()
endif()
