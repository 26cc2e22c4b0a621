include(Cluster.cmake)
reconq_cluster_test(kube-fixture-cluster-tests fixture_cluster_test.cpp)

reconq_test_objects(kube_object_objects object_test.cpp)
reconq_test_program(kube-object-tests LABEL sanitize LINK kube_object_objects reconq::kube)

find_package(OpenSSL 3 REQUIRED)
add_library(kube_fake_server STATIC
  certificates.cpp
  fake_server.cpp)
reconq_own_target(kube_fake_server)
target_include_directories(kube_fake_server PUBLIC ..)
target_link_libraries(kube_fake_server PRIVATE OpenSSL::SSL Threads::Threads)
