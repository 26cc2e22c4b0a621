cmake_minimum_required(VERSION 3.22)
project(shared_object CXX)

find_package(reconq REQUIRED COMPONENTS reconq)

add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE reconq::reconq)
target_link_options(plugin PRIVATE LINKER:--no-undefined)

find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Ubuntu links packages with this flag, which splits the copies' functions but not their data.
foreach(copy IN ITEMS first second)
  add_library(${copy} SHARED copy.cpp)
  target_compile_definitions(${copy} PRIVATE ADD_KEYS=add_with_${copy})
  target_link_libraries(${copy} PRIVATE reconq::queue)
  target_link_options(${copy} PRIVATE LINKER:-Bsymbolic-functions)
endforeach()
add_executable(two_copies two_copies.cpp)
target_link_libraries(two_copies PRIVATE first second reconq::queue)
