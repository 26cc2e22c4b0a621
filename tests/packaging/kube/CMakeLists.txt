cmake_minimum_required(VERSION 3.22)
project(kube CXX)

find_package(reconq REQUIRED COMPONENTS kube)

add_executable(kube kube.cpp)
target_link_libraries(kube PRIVATE reconq::kube)
