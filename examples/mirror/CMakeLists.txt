add_executable(mirror_directory ../mirror_directory.cpp)
target_link_libraries(mirror_directory PRIVATE reconq::reconq)
reconq_own_target(mirror_directory)
set_target_properties(mirror_directory PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
