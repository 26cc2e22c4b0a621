reconq_stress_objects(informer_stress_objects main.cpp round.cpp)
reconq_stress_program(reconq-informer-stress informer_stress_objects reconq::reconq)
