reconq_library(reconq_kube
  client.cpp
  error.cpp
  path.cpp
  text.cpp
  config/address.cpp
  config/config.cpp
  config/config_entry.cpp
  config/credential_source.cpp
  config/kubeconfig_node.cpp
  config/plugin.cpp
  config/plugin_cache.cpp
  http/connection.cpp
  http/test_server.cpp
  http/transport.cpp
  http/warning.cpp
  json/interned_strings.cpp
  json/json.cpp
  json/json_framer.cpp
  json/json_repair.cpp
  json/metadata_scanner.cpp
  json/object.cpp
  json/packer.cpp
  json/reply_parser.cpp
  lease/balancer.cpp
  lease/leader_election.cpp
  lease/lease_api.cpp
  lease/lease_renewer.cpp
  lease/membership.cpp
  lease/shards.cpp
  lease/term.cpp
  operator/conventions.cpp
  operator/edit.cpp
  operator/events.cpp
  watch/feeder.cpp
  watch/follower.cpp
  watch/list_reader.cpp
  watch/listing.cpp
  watch/own_writes.cpp
  watch/selector.cpp
  watch/source.cpp
  watch/watch_reader.cpp
  watch/write_merger.cpp)
target_include_directories(reconq_kube PRIVATE ..)
target_link_libraries(reconq_kube
  PUBLIC reconq nlohmann_json::nlohmann_json
  PRIVATE CURL::libcurl simdjson::simdjson absl::strings absl::time
          # yaml-cpp 0.8 renamed its target. An installed copy also chooses where it is used.
          $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
set_target_properties(reconq_kube PROPERTIES EXPORT_NAME kube)
add_library(reconq::kube ALIAS reconq_kube)
