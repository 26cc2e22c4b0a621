cmake_minimum_required(VERSION 3.22)
project(shared_object CXX)

find_package(reconq REQUIRED COMPONENTS reconq)

add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE reconq::reconq)
target_link_options(plugin PRIVATE LINKER:--no-undefined)

find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

function(two_copies program)
  foreach(copy IN ITEMS first second)
    add_library(${program}_${copy} SHARED $<TARGET_OBJECTS:${copy}>)
    target_link_libraries(${program}_${copy} PRIVATE reconq::queue ${ARGN})
  endforeach()
  add_executable(${program} two_copies.cpp)
  target_link_libraries(${program} PRIVATE ${program}_first ${program}_second)
endfunction()

foreach(copy IN ITEMS first second)
  add_library(${copy} OBJECT copy.cpp)
  set_target_properties(${copy} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${copy} PRIVATE COUNT_RUNS=count_${copy})
  target_link_libraries(${copy} PRIVATE reconq::queue)
endforeach()
target_compile_definitions(second PRIVATE ADD_MANY)

two_copies(two_copies)
# Ubuntu links packages with this flag, which splits the copies' functions but not their data.
two_copies(two_copies_symbolic -Wl,-Bsymbolic-functions)
