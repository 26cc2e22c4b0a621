reconq_stress_objects(dispatcher_stress_objects call_audit.cpp main.cpp round.cpp)
reconq_stress_program(reconq-dispatcher-stress dispatcher_stress_objects reconq::reconq)
