reconq_library(reconq_kube
  address.cpp
  client.cpp
  config.cpp
  config_entry.cpp
  connection.cpp
  credentials.cpp
  error.cpp
  feeder.cpp
  json.cpp
  json_repair.cpp
  lease/balancer.cpp
  lease/keeper.cpp
  lease/leader_election.cpp
  lease/lease_api.cpp
  lease/roll.cpp
  lease/shards.cpp
  lease/term.cpp
  list_reader.cpp
  listing.cpp
  metadata_scanner.cpp
  object.cpp
  packer.cpp
  path.cpp
  plugin.cpp
  plugin_cache.cpp
  reply_parser.cpp
  setting.cpp
  source.cpp
  text.cpp
  transport.cpp
  value_cutter.cpp
  warning.cpp
  watch_reader.cpp
  words.cpp)
target_include_directories(reconq_kube PRIVATE ..)
target_link_libraries(reconq_kube
  PUBLIC reconq
  PRIVATE CURL::libcurl simdjson::simdjson yaml-cpp)
set_target_properties(reconq_kube PROPERTIES EXPORT_NAME kube)
add_library(reconq::kube ALIAS reconq_kube)
