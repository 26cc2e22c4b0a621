# Install rules and the package config. No installed file holds a path of this machine.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/reconq)
set(RECONQ_INSTALL_DATADIR ${CMAKE_INSTALL_DATADIR}/reconq)
set(RECONQ_INSTALLED_COMPONENTS "")

# Each component has an export file of its own, so that the config can leave out one whose
# dependency the user's machine lacks.
macro(reconq_install_component component target)
  install(TARGETS ${target} EXPORT reconq-${component}-targets)
  install(EXPORT reconq-${component}-targets NAMESPACE reconq:: DESTINATION ${config_dir})
  list(APPEND RECONQ_INSTALLED_COMPONENTS ${component})
endmacro()

# The archives are static, so every dependency is in Requires and none needs `pkg-config --static`.
# Paths start from the file's own directory, so that the prefix can move.
function(reconq_install_pkg_config name target description)
  list(JOIN ARGN ", " requires)
  set(prefix ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${prefix} OUTPUT_VARIABLE libdir)
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY ${prefix} OUTPUT_VARIABLE includedir)
  cmake_path(RELATIVE_PATH prefix BASE_DIRECTORY ${libdir}/pkgconfig OUTPUT_VARIABLE pc_to_prefix)
  cmake_path(RELATIVE_PATH libdir BASE_DIRECTORY ${prefix} OUTPUT_VARIABLE pc_libdir)
  cmake_path(RELATIVE_PATH includedir BASE_DIRECTORY ${prefix} OUTPUT_VARIABLE pc_includedir)
  configure_file(cmake/reconq.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

reconq_install_component(queue reconq_queue)
reconq_install_pkg_config(reconq-queue reconq_queue "The work queue of a controller")
if(TARGET reconq)
  reconq_install_component(reconq reconq)
  reconq_install_pkg_config(reconq reconq "${PROJECT_DESCRIPTION}"
    "reconq-queue = ${PROJECT_VERSION}" tbb)
endif()
if(TARGET reconq_prometheus)
  reconq_install_component(prometheus reconq_prometheus)
  reconq_install_pkg_config(reconq-prometheus reconq_prometheus "Metrics and health probes for reconq"
    "reconq-queue = ${PROJECT_VERSION}" prometheus-cpp-pull libmicrohttpd simdjson)
  install(FILES cmake/Findlibmicrohttpd.cmake DESTINATION ${config_dir})
endif()
if(TARGET reconq_kube)
  reconq_install_component(kube reconq_kube)
  reconq_install_pkg_config(reconq-kube reconq_kube "A Kubernetes client for reconq"
    "reconq = ${PROJECT_VERSION}" "libcurl >= 7.77" simdjson yaml-cpp absl_strings absl_time
    nlohmann_json)
endif()
if(TARGET reconq_jemalloc AND NOT RECONQ_SANITIZE)
  list(APPEND RECONQ_INSTALLED_COMPONENTS jemalloc)  # It has no files: the config defines it.
endif()

install(DIRECTORY include/reconq TYPE INCLUDE)
install(FILES engine/tsan.supp DESTINATION ${RECONQ_INSTALL_DATADIR})
install(FILES LICENSE TYPE DOC)

configure_package_config_file(cmake/reconqConfig.cmake.in reconqConfig.cmake
  INSTALL_DESTINATION ${config_dir}
  PATH_VARS RECONQ_INSTALL_DATADIR
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(reconqConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/reconqConfig.cmake ${PROJECT_BINARY_DIR}/reconqConfigVersion.cmake
        DESTINATION ${config_dir})
