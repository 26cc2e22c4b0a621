cmake_minimum_required(VERSION 3.22)
project(installed CXX)

# WANTED holds further arguments, such as a version or components.
find_package(reconq ${WANTED} REQUIRED)

if(NOT EXISTS "${reconq_TSAN_SUPPRESSIONS}")
  message(FATAL_ERROR "reconq_TSAN_SUPPRESSIONS names no file: '${reconq_TSAN_SUPPRESSIONS}'")
endif()

add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE reconq::reconq)

if(TARGET reconq::jemalloc)
  add_executable(quick_start_jemalloc quick_start.cpp)
  target_link_libraries(quick_start_jemalloc PRIVATE reconq::reconq reconq::jemalloc)
endif()
