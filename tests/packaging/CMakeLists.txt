set(environment
    "CMAKE=${CMAKE_COMMAND}"
    "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    "CXX=${CMAKE_CXX_COMPILER}"
    "VERSION=${PROJECT_VERSION}"
    "WITH_JEMALLOC=$<TARGET_EXISTS:reconq::jemalloc>")

set(cases readme_example find_package no_leaked_paths version queue_only missing_component
          shared_object fetch_content own_sysroot make meson pkg_config_queue mistakes move_only)
if(TARGET reconq::prometheus)
  list(APPEND cases metrics pkg_config_metrics)
endif()
if(TARGET reconq::kube)
  list(APPEND cases kube pkg_config_kube)
endif()
foreach(case IN LISTS cases)
  add_test(NAME packaging.${case}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/packaging_test.sh
                   ${case} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(packaging.${case} PROPERTIES LABELS packaging ENVIRONMENT "${environment}")
endforeach()
