# Defines libmicrohttpd::libmicrohttpd. The library comes with no CMake package of its own.
find_path(libmicrohttpd_INCLUDE_DIR microhttpd.h)
find_library(libmicrohttpd_LIBRARY microhttpd)
mark_as_advanced(libmicrohttpd_INCLUDE_DIR libmicrohttpd_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(libmicrohttpd
  REQUIRED_VARS libmicrohttpd_LIBRARY libmicrohttpd_INCLUDE_DIR)

if(libmicrohttpd_FOUND AND NOT TARGET libmicrohttpd::libmicrohttpd)
  add_library(libmicrohttpd::libmicrohttpd UNKNOWN IMPORTED)
  set_target_properties(libmicrohttpd::libmicrohttpd PROPERTIES
    IMPORTED_LOCATION "${libmicrohttpd_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${libmicrohttpd_INCLUDE_DIR}")
endif()
