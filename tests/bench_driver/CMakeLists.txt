find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(STATUS "Python 3.10 was not found: leaving out the tests of the benchmark driver")
  return()
endif()

foreach(part IN ITEMS judging running report kube)
  add_test(NAME bench_driver.${part}
           COMMAND Python3::Interpreter -B -m unittest --verbose test_${part}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(bench_driver.${part} PROPERTIES
    LABELS bench_driver TIMEOUT 120 ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts")
endforeach()
