cmake_minimum_required(VERSION 3.22)
project(queue_only CXX)

find_package(reconq REQUIRED)
# A second look, as another part of a large project might take.
find_package(reconq REQUIRED COMPONENTS queue OPTIONAL_COMPONENTS reconq jemalloc)
if(reconq_reconq_FOUND OR reconq_jemalloc_FOUND OR TARGET reconq::reconq OR TARGET reconq::jemalloc)
  message(FATAL_ERROR "A component was found without its dependency")
endif()

add_executable(queue_only queue_only.cpp)
target_link_libraries(queue_only PRIVATE reconq::queue)
