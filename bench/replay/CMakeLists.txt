find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

# Bytes in, keys out. It does not depend on the queue.
add_library(reconq_replay_reader STATIC
  reader/decoder.cpp
  reader/file_source.cpp
  reader/gzip_source.cpp
  reader/json_fields.cpp
  reader/json_records.cpp
  reader/json_scanner.cpp
  reader/key_lines.cpp
  reader/lookahead.cpp
  reader/meaning.cpp
  reader/reader.cpp
  reader/text.cpp)
reconq_own_target(reconq_replay_reader)
reconq_unity_build(reconq_replay_reader)
target_include_directories(reconq_replay_reader PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(reconq_replay_reader PRIVATE ZLIB_CONST)
target_link_libraries(reconq_replay_reader PRIVATE simdjson::simdjson ZLIB::ZLIB)

# Options, checks and reports. Nor does this, which keeps the checks apart from what they check.
add_library(reconq_replay_driver STATIC
  driver/console.cpp
  driver/failures.cpp
  driver/histogram.cpp
  driver/interrupt.cpp
  driver/key_table.cpp
  driver/ledger.cpp
  driver/namespace_summary.cpp
  driver/namespaces.cpp
  driver/options.cpp
  driver/process.cpp
  driver/summary.cpp
  driver/units.cpp
  driver/wait_log.cpp)
reconq_own_target(reconq_replay_driver)
reconq_unity_build(reconq_replay_driver)
target_include_directories(reconq_replay_driver PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_compile_definitions(reconq_replay_driver PRIVATE RECONQ_VERSION="${PROJECT_VERSION}")
target_link_libraries(reconq_replay_driver
  PUBLIC reconq_replay_reader Threads::Threads
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(reconq-replay main.cpp driver/replay.cpp)
reconq_own_target(reconq-replay)
reconq_unity_build(reconq-replay)
target_link_libraries(reconq-replay PRIVATE reconq_replay_driver reconq::reconq reconq::jemalloc)
set_target_properties(reconq-replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(RECONQ_INSTALL)
  install(TARGETS reconq-replay RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()

if(RECONQ_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/replay ${PROJECT_BINARY_DIR}/tests/replay)
endif()
