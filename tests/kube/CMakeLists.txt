include(Cluster.cmake)

reconq_test_objects(kube_object_objects json/object_test.cpp)
target_include_directories(kube_object_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
reconq_test_program(kube-object-tests LABEL sanitize LINK kube_object_objects reconq::kube)

find_package(OpenSSL 3 REQUIRED)
add_library(kube_fake_server STATIC
  certificates.cpp
  fake_http.cpp
  fake_server.cpp
  relay.cpp
  scratch_directory.cpp)
reconq_own_target(kube_fake_server)
reconq_unity_build(kube_fake_server)
target_compile_options(kube_fake_server PRIVATE -O0)
target_include_directories(kube_fake_server PUBLIC ..)
target_link_libraries(kube_fake_server PRIVATE OpenSSL::SSL Threads::Threads)

find_package(simdjson CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
reconq_test_objects(kube_reader_objects watch/reader_test.cpp json/json_framer_test.cpp)
target_include_directories(kube_reader_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_compile_definitions(kube_reader_objects PRIVATE
  RECONQ_DATA_DIR="${PROJECT_SOURCE_DIR}/bench/data")
target_link_libraries(kube_reader_objects PUBLIC simdjson::simdjson ZLIB::ZLIB)
reconq_test_program(kube-reader-tests LABEL sanitize PREFIX kube.
  LINK kube_reader_objects reconq::kube)
reconq_cluster_test(kube-source-cluster-tests watch/source_cluster_test.cpp fixture_cluster_test.cpp
  PARTS RealSource.EndsEqual*)
reconq_test_objects(kube_source_objects
  watch/list_test.cpp
  watch/odd_object_test.cpp
  watch/restore_test.cpp
  watch/source_test.cpp)
reconq_test_program(kube-source-tests LABEL sanitize PREFIX kube.
  LINK kube_source_objects kube_fake_server reconq::kube)

reconq_test_objects(kube_client_objects
  client_test.cpp
  config/config_test.cpp
  http/libcurl_test.cpp
  config/credential_test.cpp
  config/plugin_cache_test.cpp
  config/plugin_test.cpp
  http/route_test.cpp
  config/secrecy_test.cpp
  http/transport_test.cpp)
target_include_directories(kube_client_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_link_libraries(kube_client_objects PUBLIC CURL::libcurl OpenSSL::Crypto ${CMAKE_DL_LIBS})
reconq_test_program(kube-client-tests LABEL sanitize
  LINK kube_client_objects kube_fake_server reconq::kube)
reconq_cluster_test(kube-client-cluster-tests client_cluster_test.cpp LINK kube_fake_server)

reconq_test_objects(kube_lease_objects
  lease/dropped_keys_test.cpp
  lease/lease_options_test.cpp
  lease/observed_lease_test.cpp)
target_include_directories(kube_lease_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
reconq_test_program(kube-lease-tests LABEL sanitize
  LINK kube_lease_objects kube_fake_server reconq::kube)
reconq_cluster_test(kube-lease-cluster-tests lease/leader_cluster_test.cpp lease/shards_cluster_test.cpp
  PARTS Sharding.* Leader.NeverLeadsTogetherWithClientGo)

reconq_test_objects(kube_operator_objects
  operator/conventions_test.cpp
  operator/events_test.cpp
  operator/own_writes_test.cpp
  operator/test_client_test.cpp)
target_link_libraries(kube_operator_objects PUBLIC reconq::kube)
reconq_test_program(kube-operator-tests LABEL sanitize PREFIX kube.
  LINK kube_operator_objects kube_fake_server reconq::kube)
reconq_cluster_test(kube-operator-cluster-tests operator/own_writes_cluster_test.cpp
  LINK kube_fake_server)

find_package(yaml-cpp CONFIG REQUIRED)
if(RECONQ_BUILD_EXAMPLES AND TARGET reconq::prometheus)
  reconq_cluster_test(kube-example-cluster-tests
    replicator_cluster_test.cpp operator/widget_cluster_test.cpp
    LINK CURL::libcurl $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>
    PARTS Replicator.* Widgets.AThousand*)
  target_compile_definitions(kube-example-cluster-tests-objects PRIVATE
    RECONQ_REPLICATOR="$<TARGET_FILE:configmap_replicator>"
    RECONQ_WIDGET_OPERATOR="$<TARGET_FILE:widget_operator>"
    RECONQ_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
endif()
