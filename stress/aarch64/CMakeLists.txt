# reconq::queue and its tests, for a cross compiler that has no library but the standard one. A
# project of its own, because the main one's tests need oneTBB and jemalloc.
cmake_minimum_required(VERSION 3.22)
project(reconq_aarch64 LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(tests ${root}tests)

# The host's copies of the header-only dependencies, without the C library that lies beside them.
set(headers ${PROJECT_BINARY_DIR}/host-headers)
file(MAKE_DIRECTORY ${headers})
foreach(name concurrentqueue xxhash.h)
  find_file(host_${name} ${name} PATHS /usr/local/include /usr/include
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${host_${name}} ${headers}/${name} SYMBOLIC)
endforeach()
set(RECONQ_CONCURRENTQUEUE_INCLUDE_DIR ${headers} CACHE PATH "")
set(RECONQ_XXHASH_INCLUDE_DIR ${headers} CACHE PATH "")

set(RECONQ_WERROR ON CACHE BOOL "")
add_subdirectory(${root} reconq)

# The queue's part of reconq_tiny.
get_target_property(sources reconq_queue SOURCES)
list(TRANSFORM sources PREPEND ${root}engine/)
add_library(queue_tiny STATIC ${sources})
reconq_own_target(queue_tiny)
target_include_directories(queue_tiny PUBLIC ${root}include ${root}engine)
target_include_directories(queue_tiny SYSTEM PUBLIC ${headers})
target_compile_definitions(queue_tiny PUBLIC RECONQ_TINY RECONQ_SEAM_HEADER="base/test_seam.hpp")
target_compile_options(queue_tiny PRIVATE -O1)
set_target_properties(queue_tiny PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Only the library that ships is worth the time that optimizing takes.
add_compile_options(-O0)

set(googletest /usr/src/googletest/googletest)
add_library(gtest STATIC ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_compile_features(gtest PUBLIC cxx_std_20)
target_include_directories(gtest SYSTEM PUBLIC ${googletest}/include PRIVATE ${googletest})

# Emulation slows threads down as a sanitizer does, so the tests' long loops are cut short alike.
# That would make the tests that count allocations skip, so those say IN_FULL.
function(test_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 arg IN_FULL "" "")
  add_library(${target} OBJECT ${arg_UNPARSED_ARGUMENTS})
  reconq_own_target(${target})
  target_include_directories(${target} PRIVATE ${root}include ${root}engine ${tests})
  target_include_directories(${target} SYSTEM PRIVATE ${headers})
  target_link_libraries(${target} PUBLIC gtest)
  target_compile_definitions(${target} PRIVATE
    RECONQ_SANITIZED=$<NOT:$<BOOL:${arg_IN_FULL}>> RECONQ_THREAD_SANITIZED=0
    RECONQ_TRACE_DIR="${tests}/traces")
endfunction()

function(test_program target)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

include(${tests}/internals.cmake)
list(TRANSFORM internals_sources PREPEND ${tests}/)
list(TRANSFORM vector_sources PREPEND ${tests}/)

# backlog_cost_test and memory_test are left out, since resident memory would include the
# emulator's, and bounded_work_test, which makes a Controller.
file(GLOB contract CONFIGURE_DEPENDS ${tests}/queue/*_test.cpp ${tests}/timer/*_test.cpp)
list(REMOVE_ITEM contract ${internals_sources})
list(FILTER contract EXCLUDE REGEX "/(backlog_cost|bounded_work|cost|memory|model)_test.cpp$")
test_objects(contract_objects ${contract} ${tests}/support/trace_player.cpp)
target_precompile_headers(contract_objects PRIVATE ${tests}/support/helpers.hpp)

# Its reference queue takes far longer to run unoptimized than to optimize.
test_objects(model_objects ${tests}/queue/model_test.cpp)
target_compile_options(model_objects PRIVATE -O1)
target_compile_definitions(model_objects PRIVATE RECONQ_QUEUE_ONLY)

# reading_test and wake_test make a Controller, which needs oneTBB.
list(FILTER internals_sources EXCLUDE REGEX "/(reading|wake)_test.cpp$")
test_objects(internals_objects ${internals_sources})
target_link_libraries(internals_objects PUBLIC queue_tiny)
set_target_properties(internals_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

set(cost ${tests}/queue/cost_test.cpp ${tests}/support/heap_count.cpp)
test_objects(cost_objects IN_FULL ${cost})
target_compile_definitions(cost_objects PRIVATE RECONQ_HAS_SEAM=0)
test_objects(seam_objects IN_FULL ${cost})
target_compile_definitions(seam_objects PRIVATE RECONQ_HAS_SEAM=1)
target_link_libraries(seam_objects PUBLIC queue_tiny)

# What they test is in headers, and takes vector instructions only when it is optimized.
test_objects(vector_objects ${vector_sources})
target_compile_options(vector_objects PRIVATE -O2)

test_program(queue-tests contract_objects model_objects cost_objects vector_objects reconq::queue)
test_program(queue-tests-tiny contract_objects model_objects seam_objects)
test_program(internals-tests internals_objects)
