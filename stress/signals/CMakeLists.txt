reconq_stress_objects(signals_objects freeze_debts.cpp freezer.cpp main.cpp round.cpp)

# With no jemalloc, whose own forms of operator new would pass by those of freezer.cpp.
function(reconq_signals_program target library)
  add_executable(${target})
  reconq_own_target(${target})
  target_link_libraries(${target} PRIVATE stress_driver signals_objects ${library})
  target_link_options(${target} PRIVATE LINKER:--wrap=syscall)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

reconq_signals_program(reconq-signals reconq::queue)
reconq_signals_program(reconq-signals-tiny reconq_tiny)
