# Builds this tree's reconq-compare against the libraries of the tree in RECONQ_TREE.
cmake_minimum_required(VERSION 3.22)
project(reconq_compare LANGUAGES CXX)

find_package(benchmark REQUIRED)
set(RECONQ_BUILD_KUBE OFF CACHE STRING "")
add_subdirectory(${RECONQ_TREE} reconq EXCLUDE_FROM_ALL)

# This tree's options replace the other's, so that both programs are compiled alike.
include(../../../cmake/BuildOptions.cmake)
include(../../common.cmake)
add_subdirectory(.. compare)
