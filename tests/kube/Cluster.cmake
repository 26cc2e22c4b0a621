# Tests against a real API server. Only `scripts/test kube` runs them.

find_package(CURL REQUIRED)

add_library(test_cluster STATIC EXCLUDE_FROM_ALL cluster.cpp process.cpp)
reconq_own_target(test_cluster)
reconq_unity_build(test_cluster)
target_include_directories(test_cluster PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_cluster PUBLIC GTest::gtest PRIVATE CURL::libcurl)
target_compile_options(test_cluster PRIVATE -O0)

# Builds just what `ctest -C kube -L kube` runs.
add_custom_target(kube-tests)

# reconq_cluster_test(PROGRAM SOURCE... [LINK LIBRARY...] [PARTS FILTER...]). Its sources are in
# PROGRAM-objects. Each program, or each part that a gtest filter selects, has servers of its own on
# free ports, so all of them may run side by side. A last part has the tests that no filter selects.
function(reconq_cluster_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;PARTS")
  reconq_test_objects(${target}-objects ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target}-objects PUBLIC test_cluster reconq::kube ${arg_LINK})
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE
    ${target}-objects ${arg_LINK} GTest::gtest_main Threads::Threads)
  add_dependencies(kube-tests ${target})
  list(JOIN arg_PARTS ":" selected)
  foreach(filter IN LISTS arg_PARTS ITEMS "-${selected}")
    set(name ${target})
    if(filter IN_LIST arg_PARTS)
      string(REGEX REPLACE "\\.?\\*$" "" name "${target}.${filter}")
    endif()
    # ctest leaves out a test of another configuration, so one that is not given `-C kube` skips it.
    add_test(NAME ${name} COMMAND ${target} --gtest_filter=${filter} CONFIGURATIONS kube)
    # The sanitizers' presets run only what is labelled `sanitize`.
    set_tests_properties(${name} PROPERTIES LABELS "kube;sanitize"
      TIMEOUT 900 ENVIRONMENT "${RECONQ_TEST_ENVIRONMENT}")
  endforeach()
endfunction()
