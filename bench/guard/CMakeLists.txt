# On the system allocator, which heap_count.cpp stands in front of.
reconq_bench_program(reconq-guard reconq_bench_common)
target_sources(reconq-guard PRIVATE
  main.cpp meter.cpp ${PROJECT_SOURCE_DIR}/tests/support/heap_count.cpp)
target_include_directories(reconq-guard PRIVATE ${PROJECT_SOURCE_DIR}/tests)
# Binding at start-up keeps the dynamic linker out of the counts.
target_link_options(reconq-guard PRIVATE LINKER:--wrap=mmap LINKER:-z,now)

# What instruction counts depend on. The project's own flags are left out: a change to them is one
# that the guard should judge.
string(STRIP "$<CONFIG> ${CMAKE_CXX_FLAGS}" configuration)
set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
target_compile_definitions(reconq-guard PRIVATE
  "RECONQ_TOOLCHAIN=R\"(${compiler}, ${CMAKE_SYSTEM_PROCESSOR}, ${configuration})\"")
