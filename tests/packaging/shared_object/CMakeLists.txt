cmake_minimum_required(VERSION 3.22)
project(shared_object CXX)

find_package(reconq REQUIRED COMPONENTS reconq)

add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE reconq::reconq)
target_link_options(plugin PRIVATE LINKER:--no-undefined)

find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
