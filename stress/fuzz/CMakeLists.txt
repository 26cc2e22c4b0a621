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

if(TARGET reconq::kube)
  find_package(simdjson CONFIG REQUIRED)
  reconq_stress_objects(fuzz_kube_objects kube_fuzzer.cpp)
  set_target_properties(fuzz_kube_objects PROPERTIES EXCLUDE_FROM_ALL ON)
  target_include_directories(fuzz_kube_objects PRIVATE
    ${PROJECT_SOURCE_DIR}/engine ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_kube_objects PUBLIC simdjson::simdjson)
endif()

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

if(TARGET reconq::kube)
  # The readers alone, which spares building the informer and the client.
  set(readers json/interned_strings json/json json/json_framer json/json_repair
    json/metadata_scanner json/object json/packer json/reply_parser text watch/list_reader
    watch/watch_reader)
  list(TRANSFORM readers REPLACE .+ ${PROJECT_SOURCE_DIR}/engine/kube/\\0.cpp)
  reconq_library(fuzz_kube_readers ${readers})
  target_include_directories(fuzz_kube_readers PRIVATE ${PROJECT_SOURCE_DIR}/engine)
  find_package(absl CONFIG REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
  target_link_libraries(fuzz_kube_readers PRIVATE
    simdjson::simdjson absl::strings absl::time nlohmann_json::nlohmann_json)
  reconq_fuzzer(reconq-fuzz-kube fuzz_kube_objects fuzz_kube_readers)
endif()
