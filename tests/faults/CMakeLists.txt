# Cases that need the injector of stress/faults.
reconq_test_objects(fault_objects recovery_test.cpp start_test.cpp)
target_link_libraries(fault_objects PUBLIC faults_objects reconq_tiny)
reconq_test_program(fault-tests LABEL resource LINK fault_objects faults_objects reconq_tiny)
