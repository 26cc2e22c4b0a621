cmake_minimum_required(VERSION 3.22)
project(fetched CXX)

include(FetchContent)
FetchContent_Declare(reconq GIT_REPOSITORY "${RECONQ_URL}" GIT_TAG main)
FetchContent_MakeAvailable(reconq)

if(NOT EXISTS "${reconq_TSAN_SUPPRESSIONS}")
  message(FATAL_ERROR "reconq_TSAN_SUPPRESSIONS names no file: '${reconq_TSAN_SUPPRESSIONS}'")
endif()

add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE reconq::reconq)
