reconq_stress_objects(dispatcher_stress_objects ledger.cpp main.cpp round.cpp)
set_target_properties(dispatcher_stress_objects PROPERTIES UNITY_BUILD ${RECONQ_UNITY_BUILD})
reconq_stress_program(reconq-dispatcher-stress dispatcher_stress_objects reconq::reconq)
