include(Cluster.cmake)
reconq_cluster_test(kube-fixture-cluster-tests fixture_cluster_test.cpp)

reconq_test_objects(kube_object_objects object_test.cpp)
reconq_test_program(kube-object-tests LABEL sanitize LINK kube_object_objects reconq::kube)
