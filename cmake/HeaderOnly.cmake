# Finds the dependencies that are only headers. They are needed to build reconq, and not to use it.

# A compiler with a sysroot of its own ignores /usr/include, and must not be sent there, where the
# host's C library lies too. For such a compiler, points `variable` to links to the named entries.
function(reconq_reach_headers variable)
  cmake_path(SET found NORMALIZE "${${variable}}/")
  if(NOT found STREQUAL "/usr/include/" OR "/usr/include" IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    return()
  endif()
  set(links ${PROJECT_BINARY_DIR}/host-headers/${ARGV1})
  file(MAKE_DIRECTORY ${links})
  foreach(name IN LISTS ARGN)
    file(CREATE_LINK /usr/include/${name} ${links}/${name} SYMBOLIC)
  endforeach()
  set(${variable} ${links} PARENT_SCOPE)
endfunction()

find_path(RECONQ_CONCURRENTQUEUE_INCLUDE_DIR
  NAMES concurrentqueue/concurrentqueue.h concurrentqueue/moodycamel/concurrentqueue.h)
find_path(RECONQ_XXHASH_INCLUDE_DIR NAMES xxhash.h)
if(NOT RECONQ_CONCURRENTQUEUE_INCLUDE_DIR OR NOT RECONQ_XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "Building reconq needs the headers of moodycamel ConcurrentQueue and xxHash. "
    "On Debian or Ubuntu: apt-get install libconcurrentqueue-dev libxxhash-dev")
endif()
reconq_reach_headers(RECONQ_CONCURRENTQUEUE_INCLUDE_DIR concurrentqueue)
reconq_reach_headers(RECONQ_XXHASH_INCLUDE_DIR xxhash.h)

# Optional: without it, one example and the tests on Asio are left out.
if(RECONQ_BUILD_TESTS OR RECONQ_BUILD_EXAMPLES)
  find_path(RECONQ_ASIO_INCLUDE_DIR asio.hpp)
  reconq_reach_headers(RECONQ_ASIO_INCLUDE_DIR asio asio.hpp)
endif()
