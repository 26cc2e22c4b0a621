reconq_stress_objects(faults_objects
  check.cpp clock_jumps.cpp injector.cpp resources.cpp signals.cpp start_under_cap.cpp
  subject.cpp threaded_life.cpp time_warp.cpp)
target_include_directories(faults_objects PUBLIC ${PROJECT_SOURCE_DIR}/stress)
target_link_libraries(faults_objects PUBLIC test_child TBB::tbb ${CMAKE_DL_LIBS})
target_link_options(faults_objects INTERFACE
  LINKER:--wrap=mmap,--wrap=munmap,--wrap=getrandom,--wrap=syscall)

# On the system's allocator, which fails when the address space is spent.
function(reconq_faults_program target library)
  add_executable(${target} ${ARGN})
  reconq_own_target(${target})
  reconq_unity_build(${target})
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_link_libraries(${target} PRIVATE faults_objects ${library})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

reconq_faults_program(reconq-faults reconq_tiny broken_batch.cpp growth.cpp main_tiny.cpp
  merged_add.cpp scripted_life.cpp shadow.cpp slab_census.cpp)
reconq_faults_program(reconq-faults-release reconq::reconq address_space.cpp components.cpp
  main_release.cpp)
target_include_directories(reconq-faults-release PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_include_directories(reconq-faults-release SYSTEM PRIVATE ${RECONQ_XXHASH_INCLUDE_DIR})
