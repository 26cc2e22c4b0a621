target_sources(reconq PRIVATE
  attempt.cpp call_types.cpp closing.cpp dispatcher_core.cpp intake.cpp object_table.cpp state.cpp
  waiting_calls.cpp)
