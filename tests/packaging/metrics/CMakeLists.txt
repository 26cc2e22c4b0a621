cmake_minimum_required(VERSION 3.22)
project(metrics CXX)

find_package(reconq REQUIRED COMPONENTS prometheus)

add_executable(metrics metrics.cpp)
target_link_libraries(metrics PRIVATE reconq::prometheus)
