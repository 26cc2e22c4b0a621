cmake_minimum_required(VERSION 3.22)
project(reconq VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "The work queue and worker pool of a controller")

option(RECONQ_BUILD_TESTS "Build the tests and the stress program" ${PROJECT_IS_TOP_LEVEL})
option(RECONQ_BUILD_REPLAY "Build reconq-replay" ${PROJECT_IS_TOP_LEVEL})
option(RECONQ_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(RECONQ_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(RECONQ_BUILD_FUZZERS "Build the fuzzers, and instrument what they test" OFF)
option(RECONQ_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(RECONQ_UNITY_BUILD "Compile each library as one translation unit" ON)
option(RECONQ_WERROR "Treat warnings in reconq's own code as errors" OFF)
set(RECONQ_BUILD_KUBE ON CACHE STRING
    "Build reconq::kube: ON if its dependencies are found, REQUIRED to fail without them, or OFF")
set(RECONQ_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as thread or address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/BuildOptions.cmake)
include(cmake/HeaderOnly.cmake)
add_subdirectory(engine)

if((RECONQ_BUILD_TESTS OR RECONQ_BUILD_REPLAY OR RECONQ_BUILD_BENCHMARKS)
   AND NOT (TARGET reconq::reconq AND TARGET reconq::jemalloc))
  message(FATAL_ERROR "reconq's own programs need oneTBB and jemalloc (libtbb-dev libjemalloc-dev). "
    "For the library alone, turn off RECONQ_BUILD_TESTS, RECONQ_BUILD_REPLAY and "
    "RECONQ_BUILD_BENCHMARKS.")
endif()

# For add_subdirectory and FetchContent. The package config sets the same variable.
set(reconq_TSAN_SUPPRESSIONS ${PROJECT_SOURCE_DIR}/engine/tsan.supp CACHE INTERNAL "")

if(RECONQ_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RECONQ_BUILD_REPLAY)
  add_subdirectory(bench/replay)
endif()
if(RECONQ_BUILD_TESTS AND RECONQ_BUILD_REPLAY)
  add_subdirectory(stress/fuzz)
endif()
if(RECONQ_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(RECONQ_BUILD_EXAMPLES AND TARGET reconq::reconq)
  add_subdirectory(examples)
endif()

if(RECONQ_INSTALL)
  include(cmake/Install.cmake)
  # An instrumented archive does not link into an ordinary program.
  if(RECONQ_BUILD_TESTS AND NOT RECONQ_SANITIZE)
    add_subdirectory(tests/packaging)
  endif()
endif()
