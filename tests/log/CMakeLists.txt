reconq_test_objects(log_objects controller_log_test.cpp stderr_test.cpp throttle_test.cpp)
# As in a program that sets nothing, where __int128 is an integral type.
set_target_properties(log_objects PROPERTIES CXX_EXTENSIONS ON)
target_include_directories(log_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
reconq_test_program(log-tests LABEL sanitize PREFIX log. LINK log_objects GTest::gmock reconq::reconq)
