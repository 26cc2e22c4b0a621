find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)

# Without RECONQ_BUILD_FUZZERS nothing compiles these, but clang-tidy finds their commands.
reconq_stress_objects(fuzz_queue_objects queue_fuzzer.cpp)
reconq_stress_objects(fuzz_reader_objects
  reader_fuzzer.cpp ${PROJECT_SOURCE_DIR}/tests/replay/support.cpp)
foreach(objects fuzz_queue_objects fuzz_reader_objects)
  set_target_properties(${objects} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endforeach()
target_link_libraries(fuzz_reader_objects PUBLIC reconq_replay_reader GTest::gtest ZLIB::ZLIB)
target_compile_definitions(fuzz_reader_objects PRIVATE
  ZLIB_CONST RECONQ_DATA_DIR="${PROJECT_SOURCE_DIR}/bench/data")

if(NOT RECONQ_BUILD_FUZZERS)
  return()
endif()

add_custom_target(fuzzers)

function(reconq_fuzzer target objects library)
  # Only the library counts as coverage. Tracing comparisons and stack depths would slow each run,
  # and mostly feed libFuzzer addresses.
  target_compile_options(${library} PRIVATE
    -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE ${objects} ${library})
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers ${target})
endfunction()

reconq_fuzzer(reconq-fuzz-queue fuzz_queue_objects reconq_tiny)
target_link_options(reconq-fuzz-queue PRIVATE LINKER:--wrap=getrandom)
reconq_fuzzer(reconq-fuzz-reader fuzz_reader_objects reconq_replay_reader)
