reconq_stress_objects(dispatcher_stress_objects ledger.cpp main.cpp round.cpp)
reconq_stress_program(reconq-dispatcher-stress dispatcher_stress_objects reconq::reconq)
