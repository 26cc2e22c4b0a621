# The sanitizer presets build no examples.
if(NOT RECONQ_BUILD_EXAMPLES)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/mirror ${PROJECT_BINARY_DIR}/examples/mirror)
endif()

reconq_test_objects(mirror_support_objects program.cpp trees.cpp)
target_compile_definitions(mirror_support_objects PRIVATE
  RECONQ_MIRROR="$<TARGET_FILE:mirror_directory>")

reconq_test_objects(mirror_objects entries_test.cpp failure_test.cpp process_test.cpp)
reconq_test_program(mirror-tests LABEL contract PREFIX mirror.
  LINK mirror_objects mirror_support_objects)

reconq_test_objects(mirror_race_objects race_test.cpp)
reconq_test_program(mirror-race-tests LABEL sanitize PREFIX mirror.
  LINK mirror_race_objects mirror_support_objects)

add_dependencies(mirror-tests mirror_directory)
add_dependencies(mirror-race-tests mirror_directory)
