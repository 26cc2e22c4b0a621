add_executable(reconq-quick-start quick_start.cpp)
target_link_libraries(reconq-quick-start PRIVATE reconq::reconq)
reconq_own_target(reconq-quick-start)
