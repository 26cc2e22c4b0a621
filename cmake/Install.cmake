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

reconq_install_component(queue reconq_queue)
if(TARGET reconq)
  reconq_install_component(reconq reconq)
endif()
if(TARGET reconq_prometheus)
  reconq_install_component(prometheus reconq_prometheus)
  install(FILES cmake/Findlibmicrohttpd.cmake DESTINATION ${config_dir})
endif()
if(TARGET reconq_kube)
  reconq_install_component(kube reconq_kube)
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
